"""Checks on settings, with messages that name the setting."""

from numbers import Real

import numpy as np

from gausszoo.errors import InputError


def number(name: str, value: object, above: float = -np.inf) -> float:
    """A finite number greater than `above`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < np.inf:
        bound = f" above {above:g}" if np.isfinite(above) else ""
        raise InputError(f"{name} must be a finite number{bound}, not {value!r}")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def count(name: str, value: object, most: int) -> int | None:
    """A setting that is "auto", which gives None, or a whole number."""
    if isinstance(value, str) and value == "auto":
        return None
    if value is True or not isinstance(value, int | np.integer) or not 0 <= value <= most:
        raise InputError(f"{name} must be auto, 0 for none, or a whole number up to {most:,}, not {value!r}")
    return int(value)


def _array(name: str, value: object) -> np.ndarray:
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, not {value!r}") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite")
    return array


def array(name: str, value: object, shape: tuple[int, ...]) -> np.ndarray:
    """Finite numbers of this shape; a single number stands for all of them."""
    found = _array(name, value)
    if found.shape not in ((), shape):
        raise InputError(f"{name} must be one number or {' x '.join(map(str, shape))}, and has shape {found.shape}")
    return np.broadcast_to(found, shape).copy()


def vector(name: str, value: object, size: int) -> np.ndarray:
    return array(name, value, (size,))


def covariance_root(name: str, value: object, size: int) -> np.ndarray:
    """The Cholesky factor of a covariance given as a matrix, as its diagonal or as one variance."""
    array = _array(name, value)
    matrix = array if array.ndim == 2 else np.diag(vector(name, array, size))
    if matrix.shape != (size, size):
        raise InputError(f"{name} must be {size} x {size}, and has shape {matrix.shape}")
    scale = np.sqrt(np.abs(np.outer(np.diag(matrix), np.diag(matrix))))
    if np.any(np.abs(matrix - matrix.T) > 1e-8 * scale):
        raise InputError(f"{name} must be symmetric")
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise InputError(f"{name} must be positive definite") from None
