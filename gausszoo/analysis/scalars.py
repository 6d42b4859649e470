"""The variables of a fit as separate numbers, each with a label such as `coefficients[age]`."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd

from gausszoo.inference import Fit
from gausszoo.numerics import Array

Scalars = dict[str, Array]
"""(chain, draw) arrays by label."""

_MOST_ENTRIES = 200
"""Of each array variable."""


def scalars(fit: Fit) -> Scalars:
    """Every entry of every variable; of a symmetric matrix, the lower triangle."""
    found = {}
    variables = dict(fit.posterior.drop_vars(fit.model.hidden, errors="ignore").items())
    if "params" in fit.datatree:  # learned values, the same in every draw
        sizes = {axis: fit.posterior.sizes[axis] for axis in ("chain", "draw")}
        variables |= fit.datatree["params"].to_dataset().expand_dims(sizes).items()
    for name, variable in variables.items():
        values = variable.to_numpy().astype(float)
        shape, labels = values.shape[2:], [variable[axis].to_numpy() for axis in variable.dims[2:]]
        symmetric = len(shape) == 2 and shape[0] == shape[1] and np.allclose(values, values.mT, atol=0)
        indices = (index for index in np.ndindex(shape) if not symmetric or index[0] >= index[1])
        for index in islice(indices, _MOST_ENTRIES):
            where = ", ".join(str(axis[i]) for axis, i in zip(labels, index, strict=True))
            found[f"{name}[{where}]" if index else str(name)] = values[(..., *index)]
    return found


def varying(values: Scalars) -> list[str]:
    """The labels of the entries that are finite and differ between draws."""
    return [k for k, v in values.items() if np.isfinite(v).all() and np.ptp(v) > 1e-12 * np.abs(v).max()]


def wants_log(samples: Iterable[Array]) -> bool:
    """Whether a variable is positive, and so skewed in the first sample that its sd is a matter of luck."""
    first, *rest = samples
    if min(sample.min() for sample in (first, *rest)) <= 0:
        return False
    low, middle, high = np.quantile(first, [0.025, 0.5, 0.975])
    return bool(high > 2 * low and high - middle > 1.4 * (middle - low))


def describe(fit: Fit) -> pd.DataFrame:
    """The mean, sd and quantiles of each variable. A point estimate has a value only."""
    values = scalars(fit)
    if fit.kind == "point":
        return pd.DataFrame({"value": [v.item() for v in values.values()]}, index=list(values))
    rows = [(v.mean(), v.std(), *np.quantile(v, [0.05, 0.5, 0.95])) for v in values.values()]
    return pd.DataFrame(rows, index=list(values), columns=["mean", "sd", "q05", "q50", "q95"])
