"""PyMC's own GP classes, sampled by nutpie, on the benchmark's problems."""

from collections.abc import Callable
from typing import Any

import numpy as np
import problems
import pymc as pm


def build(name: str, x: np.ndarray, y: np.ndarray) -> pm.Model:
    with pm.Model() as model:
        theta = pm.math.exp(pm.Normal("z", 0, problems.PRIOR_SD, shape=problems.dimension(name, x)))
        if name == "airline":
            # PyMC's periodic lengthscale is half of the usual one.
            seasonal = pm.gp.cov.ExpQuad(1, ls=theta[0]) * pm.gp.cov.Periodic(1, period=1, ls=theta[1] / 2)
            kernel = theta[3] ** 2 * seasonal + theta[4] ** 2 * pm.gp.cov.ExpQuad(1, ls=theta[2])
        else:
            kernel = theta[-2] ** 2 * pm.gp.cov.ExpQuad(x.shape[1], ls=theta[:-2])
        pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", X=x, y=y, sigma=theta[-1], jitter=1e-10)
    return model


def gradient(x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    function, z = build("", x, y).logp_dlogp_function(ravel_inputs=True), np.zeros(x.shape[1] + 2)
    function.set_extra_values({})
    prior = -len(z) * np.log(problems.PRIOR_SD * np.sqrt(2 * np.pi))
    return lambda: function(z)[0] - prior


def posterior(name: str, draws: str) -> dict[str, Any]:
    import nutpie

    model = nutpie.compile_pymc_model(build(name, *problems.load(name)))
    trace = nutpie.sample(model, draws=int(draws), chains=4, seed=0, progress_bar=False)
    return {"chains": trace.posterior["z"].to_numpy()}


if __name__ == "__main__":
    problems.main(gradient=lambda: problems.time_gradients(gradient), posterior=posterior)
