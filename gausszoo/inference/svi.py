"""Stochastic variational inference with a Gaussian in unconstrained space."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from gausszoo.inference import natural
from gausszoo.inference.checks import covers_modes, enough_draws
from gausszoo.inference.method import Evidence, Method, Problem, Result, graded
from gausszoo.inference.modes import Mode, find_modes, shares
from gausszoo.inference.target import Target
from gausszoo.models.tracing import Structure
from gausszoo.numerics import Array, weights
from gausszoo.numerics.compilation import compiled
from gausszoo.runtime import progress

_WINDOW = 100
_MOST_FULL_RANK = 300


class _Guide(NamedTuple):
    """A Gaussian over the latents and a point for the params, in the units of a `_Frame`."""

    loc: Array
    log_sd: Array
    lower: Array | None


class _Frame(NamedTuple):
    """Where the guide starts, and its starting shape: a lower-triangular root, or just sds."""

    centre: Array
    step: Array
    """Scales moves of the centre: a matrix or its diagonal."""
    root: Array

    def draw(self, guide: _Guide, noise: Array) -> Array:
        spread = _times(self.root, _times(_factor(guide), noise))
        return self.centre + _times(self.step, guide.loc) + jnp.pad(spread, (0, len(self.centre) - len(spread)))

    def log_density(self, guide: _Guide, z: Array) -> Array:
        shift = (z - self.centre - _times(self.step, guide.loc))[: len(self.root)]
        white = _divide(_factor(guide), _divide(self.root, shift))
        log_det = jnp.sum(guide.log_sd + jnp.log(self.root if self.root.ndim == 1 else jnp.diag(self.root)))
        return -0.5 * jnp.sum(white**2 + jnp.log(2 * jnp.pi)) - log_det


def _factor(guide: _Guide) -> Array:
    sd = jnp.exp(guide.log_sd)
    return sd if guide.lower is None else sd[:, None] * (jnp.eye(len(sd)) + jnp.tril(guide.lower, -1))


def _times(matrix: Array, vector: Array) -> Array:
    return matrix @ vector if matrix.ndim == 2 else matrix * vector


def _divide(matrix: Array, vector: Array) -> Array:
    return solve_triangular(matrix, vector, lower=True) if matrix.ndim == 2 else vector / matrix


@dataclass(frozen=True, kw_only=True)
class SVI(Method):
    """Fits a Gaussian by maximising the ELBO, and checks it by importance sampling.

    Attributes:
        mean_field: ignore correlations. Above 600 dimensions (300 with params or minibatches) the guide always does.
        rounds: of natural gradients, which replace Adam for a full-rank guide above 25 dimensions.
        tolerance: stop when the guide, averaged over 100 steps, moves by less than this many sds.
    """

    name = "svi"
    learns_params = True
    minibatches = True
    least: ClassVar = {"draws": 30}
    mean_field: bool = False
    learning_rate: float = 0.05
    tolerance: float = 0.02
    max_steps: int = 20_000
    rounds: int | None = None
    draws: int | None = None

    def refuse(self, structure: Structure) -> str | None:
        return super().refuse(structure) or (None if structure.dim else "the model has no latent variables")

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        dim, draws = target.structure.dim, self.draws or target.cost.pick(4000, 1000, 400)
        by_rounds = natural.suits(target.structure) and not self.mean_field
        full = by_rounds or (not self.mean_field and dim <= _MOST_FULL_RANK)
        target.warm_up()
        modes = [] if by_rounds and target.model.searched else find_modes(target, rng)
        guide = _Guide(np.zeros(target.dim), np.zeros(dim), np.zeros((dim, dim)) if full else None)
        if by_rounds:
            start, rounds = natural.start_from(target, modes), self.rounds or target.cost.pick(30, 14, 12)
            centre, root, trace, converged = natural.fit_gaussian(target, start, rng, rounds)
            frame, effort, more = _Frame(centre, root, _triangular(root)), f"{len(trace)} rounds", "Raise svi.rounds."
        else:
            frame = _frame(target, modes, full)
            guide, windows, converged = self._optimise(target, frame, guide, rng)
            trace = [window.mean() for window in windows]
            effort, more = f"{len(trace) * _WINDOW:,} steps", "Raise svi.max_steps."

        draw = compiled(jax.vmap(lambda noise: (z := frame.draw(guide, noise), frame.log_density(guide, z))))
        noise = rng.normal(size=(draws, dim))
        z, log_q = jax.device_get(draw(noise))
        points = target.evaluate(z)
        log_ratio = terms = points.log_density - log_q
        if target.structure.minibatch:
            # One batch tilts the density, and at the optimum the true ratio has no tilt. Its level is in the ELBO.
            log_ratio = log_ratio - noise @ np.linalg.lstsq(noise, log_ratio - log_ratio.mean())[0]
            terms = windows[-1]
        problems, ess, k = _check(target, z[:, :dim], log_ratio, full)
        problems += covers_modes(target, modes, points, "Use nested.")
        if not converged:
            problems.append(Problem("fail", "The optimiser was still moving when it stopped.", more))
        elbo = Evidence(float(terms.mean()), float(terms.std() / np.sqrt(len(terms))), "lower bound")
        summary = f"A {'full-rank' if full else 'mean-field'} Gaussian, after {effort}."
        evidence, details = elbo if np.isfinite(elbo.value) else None, {"pareto_k": k, "elbo": trace}
        return Result(points, "variational", summary, ess, problems, evidence, details=details)

    def _optimise(
        self, target: Target, frame: _Frame, guide: _Guide, rng: np.random.Generator
    ) -> tuple[_Guide, list[Array], bool]:
        """Halve the step whenever a window brings no clear gain, and stop once its average stands still."""
        particles, rate = 8 if target.cost.vectorises(8) else target.cost.pick(4, 2, 1), self.learning_rate
        state, window = _window(target, frame, guide)
        trace: list[Array] = []
        with progress(self.name, None, "steps") as bar:
            while len(trace) * _WINDOW < self.max_steps:
                previous = guide
                noises = rng.normal(size=(_WINDOW, particles, len(guide.log_sd)))
                state, elbos, guide = window(state, rate, noises, rng.integers(2**62, size=_WINDOW))
                elbos, guide = np.asarray(elbos)[np.isfinite(elbos)], jax.device_get(guide)
                trace.append(elbos if len(elbos) else np.array([-np.inf]))
                bar.update(_WINDOW)
                if len(trace) > 1 and not trace[-1].mean() - trace[-2].mean() > 2 * elbos.std() / np.sqrt(_WINDOW / 2):
                    moves = np.append(
                        guide.log_sd - previous.log_sd,
                        (guide.loc - previous.loc)[: len(guide.log_sd)] / np.exp(guide.log_sd),
                    )
                    if np.sqrt(np.mean(moves**2)) < self.tolerance:
                        return guide, trace, True
                    rate /= 2
        return guide, trace, False


def _check(target: Target, z: Array, log_ratio: Array, full: bool) -> tuple[list[Problem], float, float]:
    """Weigh the draws by the posterior (Yao, Vehtari, Simpson and Gelman, 2018). Gives problems, ESS and k."""
    smoothed, k = weights.pareto_smooth(log_ratio)
    corrected = weights.normalise(smoothed)
    ess, (mean, sd) = weights.kish(corrected), weights.moments(z, corrected)
    error = np.maximum(np.abs(mean - z.mean(axis=0)), np.abs(sd - z.std(axis=0))) / z.std(axis=0)
    advice = "Use nuts." if full else "Set svi.mean_field=false, or use nuts."
    advice = "Set batch=0." if target.structure.minibatch else advice
    tail = f"The approximation is too thin where the posterior has mass (Pareto k {k:.2f}; it should be below 0.7)."
    moved = f"The approximation's mean or sd of {target.labels[error.argmax()]} is off by about {error.max():.2f} sds."
    # Small errors in many dimensions add up to useless weights. Half their variance estimates the KL divergence.
    if z.shape[1] > 25 and ess < 400 and (each := np.var(log_ratio) / 2 / z.shape[1]) < 0.25:
        message = f"The approximation looks close ({each:.2g} nats a variable), but is unverified with so many."
        return [Problem("warn", f"{message} Its error bars may be too narrow.", advice)], ess, k
    # Where nearly all weights are alike, the shape of their tail moves no estimate.
    problems = graded(k if ess < 0.9 * len(z) else 0, 0.7, 0.7 + 1e-9 if ess < len(z) / 2 else np.inf, tail, advice)
    return problems + graded(error.max(), 0.1, 0.25, moved, advice) + enough_draws(ess, advice), ess, k


def _window(target: Target, frame: _Frame, start: _Guide) -> tuple[Any, Callable[..., Any]]:
    """The optimiser's state, and a function that takes a window of steps and averages them."""
    import optax

    adam = optax.chain(optax.zero_nans(), optax.clip(100.0), optax.scale_by_adam(b2=0.99))

    def elbo(guide: _Guide, noises: Array, seed: Array) -> Array:
        def one(noise: Array) -> Array:
            # Without the score term the gradient has no noise at an exact fit (Roeder, Wu and Duvenaud, 2017).
            z = frame.draw(guide, noise)
            return target.log_density(z, seed=seed) - frame.log_density(jax.lax.stop_gradient(guide), z)

        return (jax.vmap(one)(noises) if target.cost.vectorises(len(noises)) else jax.lax.map(one, noises)).mean()

    @compiled
    def window(state: Any, rate: float, noises: Array, seeds: Array) -> tuple[Any, Array, _Guide]:
        def step(carry: Any, chance: tuple[Array, Array]) -> tuple[Any, Array]:
            (guide, moments), total = carry
            value, gradient = jax.value_and_grad(elbo)(guide, *chance)
            direction, moments = adam.update(gradient, moments)
            guide = jax.tree.map(lambda now, move: now + rate * move, guide, direction)
            return ((guide, moments), jax.tree.map(lambda sum_, now: sum_ + now / _WINDOW, total, guide)), value

        (state, average), values = jax.lax.scan(step, (state, jax.tree.map(jnp.zeros_like, start)), (noises, seeds))
        return state, values, average

    return (start, jax.jit(adam.init)(start)), window


def _frame(target: Target, modes: list[Mode], full: bool) -> _Frame:
    peaks, dim = shares(modes), target.structure.dim
    if not (peaks and modes[0].peaked):
        centre, width = target.prior_frame
        return _Frame(centre, width, 0.1 * width[:dim])
    mode = peaks[0][0]
    if not full:
        return _Frame(mode.z, mode.root, 1 / np.linalg.norm(np.linalg.inv(mode.root), axis=0)[:dim])
    return _Frame(mode.z, mode.root, _triangular(mode.root[:dim]))


def _triangular(root: Array) -> Array:
    """The Cholesky factor of root·rootᵀ."""
    lower = np.transpose(np.linalg.qr(root.T, mode="r"))
    return lower * np.sign(np.diag(lower))
