"""Mapping a traceable function over any number of rows, with one compilation."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gausszoo.models.cost import Cost
from gausszoo.numerics.compilation import compiled
from gausszoo.runtime import parallel, stop_if_cancelled

Function = Callable[[Any], Any]

SIZE = 64


def concatenate(parts: list[Any]) -> Any:
    """Join arrays, or trees of them, along their first axis."""
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def vectorised(function: Function) -> Function:
    """Any function, one batch at a time: batches of LAPACK calls can deadlock (see `Cost`)."""
    batched, lock = compiled(jax.vmap(function)), Lock()

    def run(rows: Any, count: int) -> Any:
        with lock:
            return jax.block_until_ready(batched(rows))

    return partial(_in_batches, run, SIZE)


def mapped(function: Function, cost: Cost) -> Function:
    """A function of one array whose cost is known, in threads."""

    def loop(rows: Any, count: int) -> Any:
        def fill(i: int, results: Any) -> Any:
            return jax.tree.map(lambda all_, one: all_.at[i].set(one), results, function(rows[i]))

        shapes = jax.eval_shape(function, rows[0])
        empty = jax.tree.map(lambda one: jnp.zeros((len(rows), *one.shape), one.dtype), shapes)
        return jax.lax.fori_loop(0, count, fill, empty)

    if cost.vectorises(SIZE):
        return partial(_in_batches, compiled(lambda rows, count: jax.vmap(function)(rows)), SIZE)
    return partial(_in_batches, compiled(loop), cost.pick(SIZE, 16, 2))


def _in_batches(run: Callable[[Any, int], Any], size: int, rows: Any) -> Any:
    total = len(jax.tree.leaves(rows)[0])

    def batch(start: int) -> Any:
        stop_if_cancelled()
        index, count = np.minimum(np.arange(start, start + size), total - 1), min(size, total - start)
        result = run(jax.tree.map(lambda array: array[index], rows), count)
        return jax.tree.map(lambda array: np.asarray(array)[:count].copy(), result)

    return batch(0) if total <= size else concatenate(parallel(batch, range(0, total, size)))
