"""Kernels and priors as text. The text is parsed into a tree and walked; nothing in it is ever executed."""

import ast
import inspect
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import constraints, transforms

from gausszoo.data.durations import DURATION
from gausszoo.errors import InputError, unknown

_LONGEST = 100_000
_OPERATORS = {ast.Add: operator.add, ast.Mult: operator.mul, ast.Div: operator.truediv}
_QUOTED_OR_DURATION = re.compile(rf"""("[^"]*"|'[^']*')|(?<![\w.]){DURATION.pattern}""", re.IGNORECASE)


class Unsaved(dist.Distribution):
    """Stands in a loaded run for a prior that text cannot describe. Predictions do not need the prior."""

    support = constraints.positive

    def __init__(self, name: str) -> None:
        self.name = name
        super().__init__()

    def log_prob(self, value: Any) -> Any:
        raise InputError(f"the prior {self.name} was not saved with the run; build the model again to refit it")


def _classes(module: Any, base: type) -> dict[str, Callable[..., Any]]:
    return {k: v for k, v in vars(module).items() if isinstance(v, type) and issubclass(v, base)}


DISTRIBUTIONS = (
    _classes(dist, dist.Distribution)
    | _classes(transforms, transforms.Transform)
    | {name: getattr(dist, name) for name in ("TruncatedNormal", "TruncatedCauchy", "TruncatedDistribution")}
    | {"Unsaved": Unsaved}
)


def parse(text: str, names: Mapping[str, Callable[..., Any]], kind: str) -> Any:
    """Build what `text` describes out of `names`, numbers, lists, spans of time, `+`, `*` and `/`.

    A bare name is a call without arguments; as an argument it is a string, such as a column's name. Arguments
    may also be NumPyro distributions. Letter case does not matter.
    """
    if len(text) > _LONGEST:
        raise InputError(f"the {kind} is longer than {_LONGEST:,} characters")

    def find(name: str, among: Mapping[str, Callable[..., Any]], kind: str) -> Callable[..., Any]:
        for known, function in among.items():
            if known.lower() == name.lower():
                return function
        raise unknown(kind, name, among)

    def walk(node: ast.expr, argument: bool) -> Any:
        match node:
            case ast.Constant(value=int() | float() | str() | None):
                return node.value
            case ast.Name(id=name) if argument:
                return {"true": True, "false": False, "inf": np.inf}.get(name.lower(), name)
            case ast.Name(id=name):
                return find(name, names, kind)()
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [walk(item, True) for item in items]
            case ast.UnaryOp(op=ast.USub()):
                return -walk(node.operand, argument)
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                sides = walk(node.left, argument), walk(node.right, argument)
                if not any(isinstance(side, str | list) for side in sides):
                    return _OPERATORS[type(op)](*sides)
            case ast.Call(func=ast.Name(id=name)):
                function = find(name, DISTRIBUTIONS, "distribution") if argument else find(name, names, kind)
                convert = _numeric if function in DISTRIBUTIONS.values() else lambda value: value
                arguments = [convert(walk(item, True)) for item in node.args]
                return function(*arguments, **{str(k.arg): convert(walk(k.value, True)) for k in node.keywords})
        raise InputError(f"cannot read the {kind} {text!r}: {ast.unparse(node)!r} is not allowed there")

    quoted = _QUOTED_OR_DURATION.sub(lambda match: match[1] or repr(match[0]), " ".join(text.splitlines()))
    try:
        return walk(ast.parse(quoted.strip(), mode="eval").body, False)
    except InputError:
        raise
    except (SyntaxError, TypeError, ValueError, AssertionError, ArithmeticError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else " ".join(str(error).split())
        raise InputError(f"cannot read the {kind} {text[:200]!r}: {reason}") from None


def _numeric(value: Any) -> Any:
    """An argument as a distribution wants it."""
    if isinstance(value, str) and DURATION.fullmatch(value):
        raise InputError(f"a distribution takes plain numbers, not {value!r}; for dates they are days")
    if isinstance(value, list) and all(isinstance(item, int | float | np.ndarray) for item in value):
        return np.asarray(value, dtype=float)
    return value


def to_text(value: Any, digits: int = 17) -> str:
    """Text that `parse` turns back into `value`; rounded for reading with fewer `digits`."""
    if isinstance(value, dist.ExpandedDistribution | dist.Independent):
        return to_text(value.base_dist, digits)
    if isinstance(value, dist.Distribution | transforms.Transform):
        return _call_text(value, digits)
    if value is None or isinstance(value, str | bool | int):
        return repr(value)
    if isinstance(value, list | tuple) or np.ndim(value):
        return f"[{', '.join(to_text(item, digits) for item in value)}]"
    return repr(float(value)) if digits == 17 else f"{float(value):.{digits}g}"


def _call_text(value: Any, digits: int) -> str:
    """Read each constructor argument back from the attribute of the same name."""
    name = type(value).__name__
    parameters = inspect.signature(type(value).__init__).parameters
    # Of the three ways to give a covariance, keep one.
    skipped = ("self", "validate_args", "domain", "covariance_matrix", "precision_matrix")
    wanted = [parameter for parameter in parameters if parameter not in skipped]
    if DISTRIBUTIONS.get(name) is type(value) and all(hasattr(value, parameter) for parameter in wanted):
        try:
            text = f"{name}({', '.join(f'{k}={to_text(getattr(value, k), digits)}' for k in wanted)})"
            if digits == 17:
                parse(text, DISTRIBUTIONS, "prior")
            return text
        except (TypeError, ValueError):
            pass
    return f"Unsaved({name!r})" if digits == 17 else name
