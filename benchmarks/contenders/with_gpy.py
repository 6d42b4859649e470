"""GPy's marginal likelihood."""

from collections.abc import Callable

import GPy
import numpy as np
import problems


def gradient(x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    model = GPy.models.GPRegression(x, y[:, None], GPy.kern.RBF(x.shape[1], ARD=True))
    z, rng = model.optimizer_array.copy(), np.random.default_rng(0)
    return lambda: -model._objective_grads(z + 1e-9 * rng.random())[0]  # a new point, so that no cache answers


if __name__ == "__main__":
    problems.main(gradient=lambda: problems.time_gradients(gradient))
