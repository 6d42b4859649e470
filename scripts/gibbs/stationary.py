"""What the fields cost when the data come from a stationary GP."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scoring import Split, arguments, study

import gausszoo as gz


def simulate(inputs: int, seed: int) -> Split:
    rng = np.random.default_rng(seed)
    x = rng.random((1000, inputs))
    covariance = np.exp(-0.5 * cdist(x, x, "sqeuclidean") / (0.1 * inputs) ** 2) + 0.04 * np.eye(len(x))
    table = (
        pd.DataFrame(x)
        .add_prefix("x")
        .assign(y=rng.multivariate_normal(np.zeros(len(x)), covariance, method="cholesky"))
    )
    return table[: 80 * inputs], table[80 * inputs :]


options = arguments(__doc__, data=False)
# Default kernels: gp's is the one that made the data.
models = {kind.name: kind.from_table for kind in (gz.models.GP, gz.models.GibbsGP)}
for d in (1, 2):
    study(f"stationary-{d}d", (simulate(d, seed) for seed in range(options.splits)), models, options.method)
