"""scikit-learn's type-II maximum likelihood, with ten restarts."""

from typing import Any

import numpy as np
import problems
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel


def point(name: str) -> dict[str, Any]:
    x, y = problems.load(name)
    kernel = 1.0 * RBF(np.ones(x.shape[1])) + WhiteKernel()
    fit = GaussianProcessRegressor(kernel, n_restarts_optimizer=10, random_state=0).fit(x, y)
    return {"log_likelihood": fit.log_marginal_likelihood_value_}


if __name__ == "__main__":
    problems.main(point=point)
