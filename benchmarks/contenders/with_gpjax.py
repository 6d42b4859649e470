"""GPJax's marginal likelihood."""

from collections.abc import Callable

import jax
import numpy as np
import problems

jax.config.update("jax_enable_x64", True)


def gradient(x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    import equinox as eqx
    import gpjax as gpx
    import paramax

    kernel = gpx.kernels.RBF(lengthscale=jax.numpy.ones(x.shape[1]))
    prior = gpx.gps.Prior(mean_function=gpx.mean_functions.Zero(), kernel=kernel)
    model, data = (prior * gpx.likelihoods.Gaussian(), gpx.Dataset(jax.numpy.asarray(x), jax.numpy.asarray(y[:, None])))
    function = eqx.filter_jit(
        eqx.filter_value_and_grad(lambda m: gpx.objectives.conjugate_mll(paramax.unwrap(m), data))
    )
    return lambda: jax.block_until_ready(function(model))[0]


if __name__ == "__main__":
    problems.main(gradient=lambda: problems.time_gradients(gradient))
