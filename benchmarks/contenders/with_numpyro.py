"""Plain NumPyro on the benchmark's problems, and dynesty on the same jitted likelihood."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import problems
from scipy.special import ndtri

numpyro.set_host_device_count(4)
numpyro.enable_x64()


def likelihood(name: str, x: np.ndarray, z: Any) -> dist.Distribution:
    return dist.MultivariateNormal(
        jnp.zeros(len(x)), problems.covariance(jnp, name, x, jnp.exp(z)), validate_args=False
    )


def gradient(x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    function, z = (jax.jit(jax.value_and_grad(lambda z: likelihood("", x, z).log_prob(y))), np.zeros(x.shape[1] + 2))
    return lambda: jax.block_until_ready(function(z))[0]


def plain_gradient(x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    """The kernel as it is usually written, through an N x N x D array."""

    def log_likelihood(z: Any) -> Any:
        scaled, (sd, noise) = x / jnp.exp(z[:-2]), jnp.exp(z[-2:])
        signal = sd**2 * jnp.exp(-0.5 * jnp.sum((scaled[:, None] - scaled) ** 2, axis=-1))
        return dist.MultivariateNormal(0.0, signal + noise**2 * jnp.eye(len(x))).log_prob(y)

    function, z = jax.jit(jax.value_and_grad(log_likelihood)), np.zeros(x.shape[1] + 2)
    return lambda: jax.block_until_ready(function(z))[0]


def posterior(name: str, draws: str) -> dict[str, Any]:
    x, y = problems.load(name)

    def model() -> None:
        z = numpyro.sample("z", dist.Normal(0, problems.PRIOR_SD).expand([problems.dimension(name, x)]))
        numpyro.sample("y", likelihood(name, x, z), obs=y)

    mcmc = numpyro.infer.MCMC(
        numpyro.infer.NUTS(model), num_warmup=int(draws), num_samples=int(draws), num_chains=4, progress_bar=False
    )
    mcmc.run(jax.random.key(0))
    return {"chains": mcmc.get_samples(group_by_chain=True)["z"]}


def nested(name: str) -> dict[str, Any]:
    import dynesty

    x, y = problems.load(name)
    function = jax.jit(lambda z: jnp.nan_to_num(likelihood(name, x, z).log_prob(y), nan=-1e300))
    options = {"nlive": 400, "sample": "rwalk", "rstate": np.random.default_rng(0)}
    sampler = dynesty.NestedSampler(
        lambda z: float(function(z)), lambda u: problems.PRIOR_SD * ndtri(u), problems.dimension(name, x), **options
    )
    sampler.run_nested(dlogz=0.1, print_progress=False)
    run = sampler.results
    weights = run.importance_weights()
    return {"ess": 1 / np.sum(weights**2), "mean": weights @ run.samples, "evidence": (run.logz[-1], run.logzerr[-1])}


if __name__ == "__main__":
    problems.main(
        plain=lambda: problems.time_gradients(plain_gradient),
        gradient=lambda: problems.time_gradients(gradient),
        posterior=posterior,
        nested=nested,
    )
