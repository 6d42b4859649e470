"""What one evaluation of a program costs, counted from its trace.

Defaults that depend on cost use this count and no clock, so that a seed gives the same run every time.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import TypeVar

from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

T = TypeVar("T")

_LAPACK = ("cholesky", "triangular_solve", "lu", "qr", "eigh", "svd")
_FREE = ("broadcast_in_dim", "reshape", "squeeze", "convert_element_type", "iota")
_SECONDS_PER_ENTRY, _SECONDS_PER_FLOP = 2e-10, 3e-11
_THREADED_FLOPS = 1e5
"""jaxlib deals out a larger batch of LAPACK calls among its own threads, and waits for them in one of those
threads. As many such batches at once as there are cores never finish."""


@dataclass(frozen=True)
class Cost:
    """Attributes:
    seconds: a rough time on one core.
    entries: the size of the largest array.
    lapack_flops: the work of the largest LAPACK call.
    thread_safe: whether several evaluations may run at once.
    """

    seconds: float
    entries: int
    lapack_flops: float
    thread_safe: bool

    @classmethod
    def of(cls, jaxpr: Jaxpr) -> "Cost":
        seconds, most, largest, safe = 0.0, 0, 0.0, True
        for equation, repeats in _equations(jaxpr, 1):
            name, entries = equation.primitive.name, max(map(prod, _shapes(equation.outvars)), default=0)
            most = max(most, entries)
            if name in _LAPACK:
                *batch, _, side = _shapes(equation.invars)[0]
                flops = entries * side / (3 if name == "cholesky" else 1)
                largest, safe = max(largest, flops), safe and (prod(batch) == 1 or flops < _THREADED_FLOPS)
            elif name == "dot_general":
                summed = equation.params["dimension_numbers"][0][0]
                flops = 2 * entries * prod(_shapes(equation.invars)[0][axis] for axis in summed)
            else:
                flops = 0
            seconds += repeats * (flops * _SECONDS_PER_FLOP + (name not in _FREE) * entries * _SECONDS_PER_ENTRY)
        return cls(seconds, most, largest, safe)

    def vectorises(self, batch: int) -> bool:
        """Whether a batch is faster, and safe, as one vectorised evaluation than as a loop."""
        return self.entries <= 2048 and self.lapack_flops * batch < _THREADED_FLOPS

    def pick(self, cheap: T, dear: T, very_dear: T) -> T:
        """The classes end near dense GPs of 350 and 1,200 rows."""
        return cheap if self.seconds < 1e-3 else dear if self.seconds < 2.5e-2 else very_dear


def _shapes(variables: list) -> list[tuple[int, ...]]:
    return [getattr(variable.aval, "shape", ()) for variable in variables]


def _equations(jaxpr: Jaxpr, repeats: int) -> Iterator[tuple[JaxprEqn, int]]:
    """The primitive operations, each with the number of times that it runs."""
    for equation in jaxpr.eqns:
        inner = list(jaxprs_in_params(equation.params))
        if not inner:
            yield equation, repeats
        for child in inner:
            yield from _equations(child, repeats * equation.params.get("length", 1))
