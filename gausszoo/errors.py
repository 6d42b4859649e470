"""The errors that gausszoo raises on purpose. Each message is one line that names its cause."""

from collections.abc import Iterable
from difflib import get_close_matches


class GausszooError(Exception):
    """Base of every error that the command line shows without a traceback."""


class InputError(GausszooError, ValueError):
    """A table, a setting or a saved run cannot be used as given."""


class NotApplicableError(GausszooError, ValueError):
    """The method cannot serve the model."""


class InferenceError(GausszooError, RuntimeError):
    """The method started and could not produce a result."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest match or the choices."""
    choices = list(known)
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    close = get_close_matches(str(name), choices, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    return InputError(f"unknown {kind} {name!r}; {hint}choices: {listed or 'none'}")
