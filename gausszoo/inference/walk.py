"""A proposal for dynesty that moves its whole queue of points at once.

dynesty calls the likelihood one point at a time, which for a compiled likelihood is mostly overhead.
"""

from typing import Any

import numpy as np
from dynesty.internal_samplers import RWalkSampler, SamplerReturn
from scipy.special import ndtr, ndtri

from gausszoo.numerics import Array

_CYCLE = ("gaussian", "local", "gaussian", "difference", "gaussian")


class BatchedWalk(RWalkSampler):
    """Markov chains above the likelihood threshold, which take three kinds of step in turn.

    A `gaussian` step is a Crank-Nicolson move (Cotter et al., 2013) about a Gaussian fitted to the live points. It
    can cross the whole region at once, where plain random walks stay correlated and overstate the evidence.
    A `local` step is dynesty's own, within a bounding ellipsoid. A `difference` step follows two live points
    (ter Braak, 2006), which suits curved ridges and, at full length, jumps between peaks.

    Args:
        likelihood: takes (B, D) points of the unit cube to their log likelihoods.
    """

    def prepare_sampler(
        self, *, loglstar: float, points: Array, axes: Array, nested_sampler: Any, **_: Any
    ) -> list[SamplerReturn]:
        rng, walks, likelihood = nested_sampler.rstate, self.sampler_kwargs["walks"], self.input_kwargs["likelihood"]
        u, axes = np.array(points), np.array(axes)
        # A proposal that was shaped by a chain's own start would favour it.
        others = nested_sampler.live_u[~np.isin(nested_sampler.live_u[:, 0], u[:, 0])]
        moves = _Moves(others if len(others) > 2 else nested_sampler.live_u, self.scale * axes, rng)

        log_l, local = np.full(len(u), np.nan), np.zeros(len(u), dtype=int)
        kinds = [_CYCLE[i % len(_CYCLE)] for i in range(walks)]
        for kind in kinds:
            proposal, allowed = getattr(moves, kind)(u)
            allowed, trial = allowed & np.all((proposal > 0) & (proposal < 1), axis=1), np.full(len(u), -np.inf)
            if allowed.any():
                trial[allowed] = likelihood(proposal[allowed])
            moved = trial > loglstar
            u[moved], log_l[moved] = proposal[moved], trial[moved]
            local += moved & (kind == "local")
        if (stuck := np.isnan(log_l)).any():
            log_l[stuck] = likelihood(u[stuck])

        tuning = [{"scale": self.scale, "accept": good, "reject": kinds.count("local") - good} for good in local]
        return [SamplerReturn(u[i], u[i].copy(), log_l[i], walks, [], tuning[i], None) for i in range(len(u))]

    @staticmethod
    def sample(args: SamplerReturn) -> SamplerReturn:
        return args


class _Moves:
    """Each takes points of the cube to proposals, and says whether each passed its Metropolis test."""

    def __init__(self, live: Array, axes: Array, rng: np.random.Generator) -> None:
        self.live, self.axes, self.rng = live, axes, rng
        scores = ndtri(live)  # in which the prior is a standard normal
        self.centre, covariance = scores.mean(axis=0), np.atleast_2d(np.cov(scores, rowvar=False))
        self.root = np.linalg.cholesky(covariance + np.diag(1e-10 * np.diag(covariance) + 1e-300))
        self.inverse = np.linalg.inv(self.root)

    def _lengths(self, u: Array, least: float) -> Array:
        return np.minimum(np.exp(self.rng.uniform(np.log(least / np.sqrt(u.shape[1])), 0.5, (len(u), 1))), 1.0)

    def gaussian(self, u: Array) -> tuple[Array, Array]:
        before, length = ndtri(u), self._lengths(u, 1.0)
        white = (before - self.centre) @ self.inverse.T
        moved = np.sqrt(1 - length**2) * white + length * self.rng.normal(size=u.shape)
        after = self.centre + moved @ self.root.T
        log_ratio = np.sum(before**2 - after**2 + moved**2 - white**2, axis=1) / 2
        return ndtr(after), self.rng.exponential(size=len(u)) > -log_ratio

    def local(self, u: Array) -> tuple[Array, bool]:
        ball = self.rng.normal(size=u.shape)
        ball *= self.rng.random((len(u), 1)) ** (1 / u.shape[1]) / np.linalg.norm(ball, axis=1, keepdims=True)
        return u + np.einsum("bij,bj->bi", self.axes, ball), True

    def difference(self, u: Array) -> tuple[Array, bool]:
        first = self.rng.integers(len(self.live), size=len(u))
        second = (first + self.rng.integers(1, len(self.live), size=len(u))) % len(self.live)
        return u + self._lengths(u, 0.3) * (self.live[first] - self.live[second]), True
