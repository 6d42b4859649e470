"""Threads and progress bars.

Compiled JAX functions release the interpreter lock, so chains, repeats and restarts run in plain
threads. That needs one compilation, no fork (JAX hangs after one) and no device count fixed at start-up.
"""

import ctypes
import os
import platform
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads the BLAS that JAX calls, so that the controller finds it)
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")

_worker = threading.local()


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def threads(allowed: bool) -> Iterator[None]:
    """Within this block `parallel` runs in series unless threads are allowed."""
    before, _worker.serial = getattr(_worker, "serial", False), not allowed
    try:
        yield
    finally:
        _worker.serial = before


def parallel(function: Callable[[T], R], items: Iterable[T], most: int = 16) -> list[R]:
    """Map over `items` in at most `most` threads, in order. Inside another such map it runs in series."""
    jobs = list(items)
    workers = min(len(jobs), cores(), most)
    if workers <= 1 or hasattr(_worker, "stop") or getattr(_worker, "serial", False):
        return [function(job) for job in jobs]
    stop = threading.Event()

    def work(job: T) -> R:
        _worker.stop = stop
        stop_if_cancelled()
        return function(job)

    # BLAS threads would fight the workers for the same cores.
    with _libraries().limit(limits=cores() // workers, user_api="blas"), ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(work, job) for job in jobs]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
            return [future.result() for future in futures]
        finally:
            stop.set()


def stop_if_cancelled() -> None:
    """End this worker if a sibling failed or the user pressed Ctrl-C. Long loops call it now and then."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise CancelledError


def keep_freed_memory() -> None:
    """Ask glibc to reuse freed blocks of up to 256 MB, where it would hand those above 32 MB back at once.

    XLA allocates its scratch space afresh for every call. Faulting those pages in again takes a third of the time
    of a large Gaussian likelihood. Other threads than the main one keep blocks of at most 64 MB.
    """
    mmap_threshold, trim_threshold = -3, -1
    if platform.libc_ver()[0] == "glibc" and (mallopt := ctypes.CDLL(None).mallopt)(mmap_threshold, 1 << 28):
        mallopt(trim_threshold, 1 << 28)


def progress(label: str, total: int | None, unit: str) -> tqdm:
    """A bar on standard error, shown on a terminal once the work has taken a second."""
    return tqdm(total=total, desc=label, unit=f" {unit}", delay=1, leave=False, disable=None)
