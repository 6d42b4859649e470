"""Compiling with the data as arguments, and keeping what was compiled on disk."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun
from platformdirs import user_cache_path

_CACHE_BYTES = 500_000_000


@cache
def _use_cache() -> None:
    """JAX's own settings win. With no writable cache folder everything is just compiled again."""
    settings = jax.config.values
    if settings["jax_compilation_cache_dir"] is None and settings["jax_enable_compilation_cache"]:
        with suppress(OSError):
            folder = user_cache_path("gausszoo")
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.15)


def _trace(function: Callable[..., Any], *arguments: Any) -> tuple[Callable[..., Any], list[Any]]:
    """`function` with the arrays that it closes over as a new first argument, and those arrays."""
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
    jaxpr, tree = closed.jaxpr, jax.tree.structure(shapes)

    def opened(constants: list[Any], *arguments: Any) -> Any:
        return jax.tree.unflatten(tree, jaxpr_as_fun(ClosedJaxpr(jaxpr, constants))(*jax.tree.leaves(arguments)))

    return opened, list(closed.consts)


def traced(function: Callable[..., Any], *example: Any) -> Callable[..., Any]:
    """`function` for arguments shaped like `example`, without running its Python again."""
    opened, constants = _trace(function, *example)
    return lambda *arguments: opened(constants, *arguments)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `jax.jit`, for arguments whose shapes never change.

    The arrays that the function closes over stay out of the compiled code. So the compiler does not fold
    N x N constants, and the cache on disk holds no copy of the user's table. Threads share one compilation.
    """
    ready: list[Any] = []
    lock = Lock()

    def call(*arguments: Any) -> Any:
        if not ready:
            with lock:
                if not ready:
                    _use_cache()
                    opened, constants = _trace(function, *arguments)
                    constants = jax.device_put([c if isinstance(c, jax.Array) else np.asarray(c) for c in constants])
                    jitted = jax.jit(opened)
                    result = jitted(constants, *arguments)
                    ready.extend((jitted, constants))
                    return result
        return ready[0](ready[1], *arguments)

    return call
