"""A proposal for dynesty that moves its whole queue of points at once.

dynesty calls the likelihood one point at a time, which for a compiled likelihood is mostly overhead.
"""

from typing import Any

import numpy as np
from dynesty.internal_samplers import RWalkSampler, SamplerReturn

from gausszoo.numerics import Array


class BatchedWalk(RWalkSampler):
    """Random walks above the likelihood threshold.

    Half the steps are dynesty's own, within a bounding ellipsoid. The others follow the difference of two live
    points (ter Braak, 2006), which adapts to curved ridges and, at full length, jumps between modes.

    Args:
        likelihood: takes (B, D) points of the unit cube to their log likelihoods.
    """

    def prepare_sampler(
        self, *, loglstar: float, points: Array, axes: Array, nested_sampler: Any, **_: Any
    ) -> list[SamplerReturn]:
        rng, live, walks = nested_sampler.rstate, nested_sampler.live_u, self.sampler_kwargs["walks"]
        u, likelihood = np.array(points), self.input_kwargs["likelihood"]
        count, dim = u.shape

        ball = rng.normal(size=(walks, count, dim))
        ball *= rng.random((walks, count, 1)) ** (1 / dim) / np.linalg.norm(ball, axis=-1, keepdims=True)
        local = self.scale * np.einsum("bij,wbj->wbi", np.array(axes), ball)
        first = rng.integers(len(live), size=(walks, count))
        second = (first + rng.integers(1, len(live), size=first.shape)) % len(live)
        length = np.minimum(np.exp(rng.uniform(np.log(0.2 / np.sqrt(dim)), 0.5, (walks, count, 1))), 1.0)
        is_local = rng.random((walks, count)) < 0.5
        steps = np.where(is_local[..., None], local, length * (live[first] - live[second]))

        log_l, accepted = np.full(count, np.nan), np.zeros((walks, count), dtype=bool)
        for step, moved in zip(steps, accepted, strict=True):
            proposal, trial = u + step, np.full(count, -np.inf)
            inside = np.all((proposal > 0) & (proposal < 1), axis=1)
            if inside.any():
                trial[inside] = likelihood(proposal[inside])
            moved[:] = trial > loglstar
            u[moved], log_l[moved] = proposal[moved], trial[moved]
        if (stuck := np.isnan(log_l)).any():
            log_l[stuck] = likelihood(u[stuck])

        good, bad = (accepted & is_local).sum(axis=0), (~accepted & is_local).sum(axis=0)
        tuning = [{"scale": self.scale, "accept": a, "reject": r} for a, r in zip(good, bad, strict=True)]
        return [SamplerReturn(u[i], u[i].copy(), log_l[i], walks, [], tuning[i], None) for i in range(count)]

    @staticmethod
    def sample(args: SamplerReturn) -> SamplerReturn:
        return args
