"""GPy's marginal likelihood."""

from collections.abc import Callable

import GPy
import numpy as np
import problems


def gradient(x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    model = GPy.models.GPRegression(x, y[:, None], GPy.kern.RBF(x.shape[1], ARD=True))
    z = model.optimizer_array.copy()
    return lambda: -model._objective_grads(z)[0]


if __name__ == "__main__":
    problems.main(gradient=lambda: problems.time_gradients(gradient))
