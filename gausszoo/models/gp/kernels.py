"""Kernels as objects that compose with `+` and `*`.

    SE("lon", "lat") * Periodic("time", period="1y") + Matern32(lengthscale=dist.Gamma(2, 1))

A kernel describes a covariance and holds no data. Positional arguments select input columns, by name or
position (default: all). A keyword fixes a hyperparameter at a number or gives it a NumPyro prior.
"""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from gausszoo.data.durations import in_days
from gausszoo.errors import InputError, unknown
from gausszoo.models import expressions
from gausszoo.models.checks import flag
from gausszoo.numerics import Array, kernels

AMPLITUDES = ("snr", "sd", "variance")
"""The ways to give the size of a term: relative to the noise sd, or in the units of y."""
_MOST_TERMS = 64


class Kernel:
    """A covariance function."""

    def __add__(self, other: "Kernel") -> "Kernel":
        return Sum(self, other)

    def __mul__(self, other: "Kernel") -> "Kernel":
        return Product(self, other)

    def expand(self, leaves: list["Primitive"]) -> list[tuple[int, ...]]:
        """Append the primitives to `leaves`, and return the kernel as a sum of products of their positions."""
        raise NotImplementedError

    def text(self, digits: int = 17) -> str:
        """The expression for this kernel."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.text(digits=6)


class _Pair(Kernel):
    def __init__(self, left: Kernel, right: Kernel) -> None:
        if not isinstance(right, Kernel):
            raise InputError(f"a kernel combines only with kernels, not with {right!r}; give a term's size as sd=")
        self.left, self.right = left, right


class Sum(_Pair):
    def expand(self, leaves: list["Primitive"]) -> list[tuple[int, ...]]:
        return _limited(self.left.expand(leaves) + self.right.expand(leaves))

    def text(self, digits: int = 17) -> str:
        return f"{self.left.text(digits)} + {self.right.text(digits)}"


class Product(_Pair):
    def expand(self, leaves: list["Primitive"]) -> list[tuple[int, ...]]:
        left, right = self.left.expand(leaves), self.right.expand(leaves)
        return _limited([a + b for a in left for b in right])

    def text(self, digits: int = 17) -> str:
        sides = (self.left, self.right)
        return " * ".join(f"({side.text(digits)})" if isinstance(side, Sum) else side.text(digits) for side in sides)


def _limited(terms: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
    if len(terms) > _MOST_TERMS:
        raise InputError(f"the kernel multiplies out to more than {_MOST_TERMS} terms")
    return terms


class Primitive(Kernel):
    """One named correlation function.

    Args:
        columns: the inputs that it reads.
        name: the prefix of its variables. Default: its kind, numbered where the kind repeats.
        isotropic: one value of each hyperparameter for all its columns, in place of one each.
        given: hyperparameters, and the size of its term as one of `AMPLITUDES`.
    """

    kind: ClassVar[str]
    correlation: ClassVar[Callable[..., Array]]
    roles: ClassVar[Mapping[str, str]] = {"lengthscale": "length"}
    """Each hyperparameter's role, which sets its unit and its default prior."""
    stationary: ClassVar[bool] = True

    def __init__(self, *columns: str | int, name: str | None = None, isotropic: bool = False, **given: Any) -> None:
        for key in given:
            if key not in (*self.roles, *AMPLITUDES):
                raise unknown(f"{self.kind} argument", key, (*self.roles, *AMPLITUDES, "name", "isotropic"))
        if not all(isinstance(column, str | int) and in_days(column) is None for column in columns):
            raise InputError(
                f"{self.kind} takes columns by position and hyperparameters by name, as in se(x, lengthscale=2)"
            )
        if name is not None and not (isinstance(name, str) and name.isidentifier() and name[0] != "_"):
            raise InputError(f"a kernel's name must be one word that starts with a letter, not {name!r}")
        self.columns, self.name, self.isotropic = columns, name, flag("isotropic", isotropic)
        self.given = {key: spans_as_text(value) for key, value in given.items() if value is not None}

    def expand(self, leaves: list["Primitive"]) -> list[tuple[int, ...]]:
        leaves.append(self)
        return [(len(leaves) - 1,)]

    def text(self, digits: int = 17) -> str:
        keywords = self.given | {key: value for key, value in self._options().items() if value}
        arguments = [*map(repr, self.columns), *(f"{k}={expressions.to_text(v, digits)}" for k, v in keywords.items())]
        return f"{self.kind}({', '.join(arguments)})" if arguments else self.kind

    def _options(self) -> dict[str, Any]:
        return {"name": self.name, "isotropic": self.isotropic}


def spans_as_text(value: Any) -> Any:
    """Write timedeltas as days, so that they can be saved."""
    if isinstance(value, list | tuple):
        return [spans_as_text(item) for item in value]
    return value if isinstance(value, str) or in_days(value) is None else f"{in_days(value)!r}d"


class SE(Primitive):
    """Squared exponential: infinitely smooth."""

    kind, correlation = "se", staticmethod(kernels.se)


class Matern12(Primitive):
    """Continuous and nowhere differentiable."""

    kind, correlation = "matern12", staticmethod(kernels.matern12)


class Matern32(Primitive):
    """Once differentiable."""

    kind, correlation = "matern32", staticmethod(kernels.matern32)


class Matern52(Primitive):
    """Twice differentiable."""

    kind, correlation = "matern52", staticmethod(kernels.matern52)


class Gibbs(Primitive):
    """For gibbs-gp: the kernel `form`, with lengthscales and an amplitude that vary over its columns."""

    kind = "gibbs"

    def __init__(self, *columns: str | int, form: str = "matern32", **given: Any) -> None:
        if str(form).lower() not in kernels.PROFILES:
            raise unknown("form", form, kernels.PROFILES)
        super().__init__(*columns, **given)
        self.form = form.lower()

    def _options(self) -> dict[str, Any]:
        return {"form": self.form} | super()._options()


class RQ(Primitive):
    """Rational quadratic: a mixture of lengthscales, wider for smaller `alpha`."""

    kind, correlation = "rq", staticmethod(kernels.rq)
    roles: ClassVar = {"lengthscale": "length", "alpha": "tail"}


class Periodic(Primitive):
    """Any repeating shape. Its lengthscale has no unit: smaller values allow more harmonics."""

    kind, correlation = "periodic", staticmethod(kernels.periodic)
    roles: ClassVar = {"lengthscale": "shape", "period": "period"}


class Cosine(Primitive):
    """One sinusoid."""

    kind, correlation = "cosine", staticmethod(kernels.cosine)
    roles: ClassVar = {"period": "period"}


class Linear(Primitive):
    """A slope about the centre of the inputs. Its lengthscales are fixed at their spread unless given."""

    kind, correlation, stationary = "linear", staticmethod(kernels.linear), False
    roles: ClassVar = {"lengthscale": "spread"}


class Constant(Primitive):
    """A shared offset."""

    kind, correlation = "constant", staticmethod(kernels.constant)
    roles: ClassVar = {}


class Noise(Primitive):
    """Independent noise on each row, also where inputs repeat. Every GP has one such term."""

    kind, correlation = "noise", staticmethod(kernels.constant)
    roles: ClassVar = {}


PRIMITIVES = {
    k.kind: k for k in (SE, Matern12, Matern32, Matern52, Gibbs, RQ, Periodic, Cosine, Linear, Constant, Noise)
}


def with_gibbs(kernel: Kernel) -> tuple[Kernel, Gibbs]:
    """The kernel and its one Gibbs part. If it has none, its first se or Matérn becomes one of that form."""
    leaves: list[Primitive] = []
    kernel.expand(leaves)
    found = [leaf for leaf in leaves if isinstance(leaf, Gibbs)]
    if len(found) == 1:
        return kernel, found[0]
    plain = next((leaf for leaf in leaves if leaf.kind in kernels.PROFILES), None)
    if found or plain is None:
        raise InputError(f"gibbs-gp needs exactly one gibbs in its kernel, as in 'gibbs + linear', and got {kernel}")
    gibbs = Gibbs(*plain.columns, form=plain.kind, name=plain.name, isotropic=plain.isotropic, **plain.given)
    waiting = [plain]  # the same object may stand in several places

    def swap(node: Kernel) -> Kernel:
        if isinstance(node, _Pair):
            return type(node)(swap(node.left), swap(node.right))
        return gibbs if node in waiting and waiting.pop() else node

    return swap(kernel), gibbs


def parse(text: str) -> Kernel:
    """The kernel that an expression such as "se * periodic(period=1y) + matern32" describes."""
    kernel = expressions.parse(text, PRIMITIVES, "kernel")
    if not isinstance(kernel, Kernel):
        raise InputError(f"{text!r} is not a kernel; write one such as 'se + periodic(period=1)'")
    return kernel
