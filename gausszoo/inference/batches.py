"""Mapping a traceable function over any number of rows, with one compilation."""

from collections.abc import Callable
from threading import Lock
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gausszoo.models.cost import Cost
from gausszoo.runtime import parallel, stop_if_cancelled

Function = Callable[[Any], Any]

_SIZE = 64


def concatenate(parts: list[Any]) -> Any:
    """Join arrays, or trees of them, along their first axis."""
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def vectorised(function: Function) -> Function:
    """Any function, one batch at a time: batches of LAPACK calls can deadlock (see `Cost`)."""
    compiled, lock = jax.jit(jax.vmap(function)), Lock()

    def run(rows: Any, count: int) -> Any:
        with lock:
            return jax.block_until_ready(compiled(rows))

    return _in_batches(run, _SIZE)


def mapped(function: Function, cost: Cost) -> Function:
    """A function of one array whose cost is known, in threads."""
    if cost.vectorises(_SIZE):
        return _in_batches(jax.jit(lambda rows, count: jax.vmap(function)(rows)), _SIZE)
    once = jax.jit(function)  # traced one time for both its uses below

    @jax.jit
    def loop(rows: Any, count: int) -> Any:
        def fill(i: int, results: Any) -> Any:
            return jax.tree.map(lambda all_, one: all_.at[i].set(one), results, once(rows[i]))

        empty = jax.tree.map(lambda one: jnp.zeros((len(rows), *one.shape), one.dtype), once.eval_shape(rows[0]))
        return jax.lax.fori_loop(0, count, fill, empty)

    return _in_batches(loop, cost.pick(_SIZE, 16, 2))


def _in_batches(run: Callable[[Any, int], Any], size: int) -> Function:
    compiled = False

    def apply(rows: Any) -> Any:
        nonlocal compiled
        total = len(jax.tree.leaves(rows)[0])

        def batch(start: int) -> Any:
            stop_if_cancelled()
            index, count = np.minimum(np.arange(start, start + size), total - 1), min(size, total - start)
            result = run(jax.tree.map(lambda array: array[index], rows), count)
            return jax.tree.map(lambda array: np.asarray(array)[:count], result)

        if total <= size:
            return batch(0)
        first = [] if compiled else [batch(0)]  # alone, so that one thread compiles
        compiled = True
        return concatenate(first + parallel(batch, range(size * len(first), total, size)))

    return apply
