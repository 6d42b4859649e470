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
    problems.main(gradient=lambda: problems.time_gradients(gradient), posterior=posterior, nested=nested)
