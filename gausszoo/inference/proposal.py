"""A proposal for importance sampling that starts on the modes and learns from its own draws."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from gausszoo.inference.batches import concatenate
from gausszoo.inference.mixture import Mixture
from gausszoo.inference.modes import Mode, extend_modes
from gausszoo.inference.target import Points, Target
from gausszoo.numerics import Array, weights

_PRIOR_SHARE, _WIDENED_SHARE = 0.03, 0.12
"""The defensive draws, which bound the weights: as wide as the prior, and from a heavier copy of the mixture."""
_GOOD_ENOUGH = 0.5
"""The ratio of effective to actual draws."""
_MOST_COMPONENTS = 20


@dataclass(frozen=True, eq=False)
class _Density:
    """A mixture and its defences. The mixture works in units of the prior's width."""

    mixture: Mixture
    centre: Array
    width: Array

    @property
    def _parts(self) -> list[tuple[float, Mixture]]:
        dim = len(self.centre)
        return [
            (1 - _PRIOR_SHARE - _WIDENED_SHARE, self.mixture),
            (_WIDENED_SHARE, replace(self.mixture, roots=1.6 * self.mixture.roots, df=3.0)),
            (_PRIOR_SHARE, Mixture(np.ones(1), np.zeros((1, dim)), np.eye(dim)[None], df=4.0)),
        ]

    def scaled(self, z: Array) -> Array:
        return (z - self.centre) / self.width

    def log_density(self, z: Array) -> Array:
        parts = [np.log(share) + part.log_density(self.scaled(z)) for share, part in self._parts]
        return np.logaddexp.reduce(parts) - np.log(self.width).sum()

    def sample(self, rng: np.random.Generator, n: int) -> Array:
        fractions, parts = zip(*self._parts, strict=True)
        counts = rng.multinomial(n, fractions)
        return self.centre + self.width * np.vstack(
            [part.sample(rng, k) for part, k in zip(parts, counts, strict=True)]
        )


class Batch(NamedTuple):
    """Draws, the density that they came from, and their normalised weights under it alone."""

    points: Points
    density: _Density
    mass: Array
    known: dict[_Density, Array]
    """The log of other densities at these draws, once computed."""

    @property
    def efficiency(self) -> float:
        return weights.kish(self.mass) / len(self.mass)

    def under(self, density: _Density) -> Array:
        if density not in self.known:
            self.known[density] = density.log_density(self.points.z)
        return self.known[density]


def pool(batches: list[Batch]) -> tuple[Points, Array]:
    """All draws, with log weights against the average of the proposals (Cornuet, Marin, Mira and Robert, 2012).

    So old draws stay useful, and a peak that only one proposal knew still gets its due.
    """
    points = concatenate([batch.points for batch in batches])
    average = np.full(len(points.z), -np.inf)
    for density in dict.fromkeys(batch.density for batch in batches):
        share = sum(len(batch.mass) for batch in batches if batch.density is density) / len(average)
        average = np.logaddexp(average, np.log(share) + np.concatenate([batch.under(density) for batch in batches]))
    return points, points.log_density - average


class Proposal:
    def __init__(self, target: Target, modes: list[Mode], rng: np.random.Generator, bar: Any) -> None:
        self.target, self.modes, self.rng, self.bar = target, modes, rng, bar
        self.density = self._on_modes()
        self.batches: list[Batch] = []
        self.refits = self.discarded = 0

    @property
    def kept(self) -> list[Batch]:
        return self.batches[self.discarded :]

    def learn(self, n: int, rounds: int) -> None:
        """Draw batches of n and refit while that helps. Only the last batch is kept."""
        self._draw(n)
        for _ in range(rounds):
            *earlier, last = (batch.efficiency for batch in self.batches)
            if last > _GOOD_ENOUGH and len(earlier) >= self.target.cost.pick(2, 1, 0):
                break
            if len(earlier) > 2 and min(earlier[-1], last) > 0.15 and last < 1.1 * max(earlier):
                break
            self._refit()
            self._draw(n)
        self.discarded = len(self.batches) - 1

    def extend(self, n: int) -> None:
        """Keep n more draws, from a refitted proposal if the last ones were poor."""
        if self.batches[-1].efficiency < _GOOD_ENOUGH and n > 20 * self.target.dim:
            self._refit()
        self._draw(n)

    def _draw(self, n: int) -> None:
        points = self.target.evaluate(self.density.sample(self.rng, n))
        own = self.density.log_density(points.z)
        self.batches.append(
            Batch(points, self.density, weights.normalise(points.log_density - own), {self.density: own})
        )
        self.bar.update(n)

    def _refit(self) -> None:
        """To all draws so far, with new components where the mixture is thinnest."""
        self.refits += 1
        last, dim = self.batches[-1], self.target.dim
        # A draw that outweighs many others may lie on a peak that the search missed.
        if last.mass.max() > 0.1 and extend_modes(self.target, self.modes, last.points.z[last.mass.argmax()]):
            self.density = self._on_modes()
            return
        points, log_weights = pool(self.batches)
        mass = _tempered(log_weights, min(20 * dim, len(self.batches[0].mass) / 8))
        rows, counts = np.unique(weights.resample(mass**0.5, 6000, self.rng), return_counts=True)
        w, mass = self.density.scaled(points.z[rows]), weights.normalise(np.log(counts * mass[rows] ** 0.5))
        mixture = self.density.mixture
        if (room := min(_MOST_COMPONENTS - len(mixture.shares), int(weights.kish(mass) / (8 * dim)), 2)) > 0:
            starved = np.log(mass) + points.log_density[rows] - self.density.log_density(points.z[rows])
            mixture = mixture.grown(w[np.argsort(-starved - self.rng.gumbel(size=len(w)))[:room]], 0.08 * room)
        self.density = replace(self.density, mixture=mixture.refitted(w, mass))

    def _on_modes(self) -> _Density:
        """Laplace approximations, cut to the prior where flat. Small ones get more than their share at first."""
        centre, width = self.target.prior_frame
        roots, masses = [], []
        for mode in self.modes:
            axes, sds, _ = np.linalg.svd(mode.root / width[:, None])
            sds = np.minimum(sds, 100.0 if mode.peaked else 2.0)
            roots.append(axes * sds)
            masses.append(mode.value + np.log(sds).sum())
        mass = np.sqrt(weights.normalise(np.array(masses)))
        keep, centres = mass > 3e-3, np.array([(mode.z - centre) / width for mode in self.modes])
        return _Density(Mixture(mass[keep] / mass[keep].sum(), centres[keep], np.array(roots)[keep]), centre, width)


def _tempered(log_weights: Array, least: float) -> Array:
    """Normalised weights, flattened until they are worth `least` draws, so that a refit moves in small steps."""

    def excess(power: float) -> float:
        return weights.kish(weights.normalise(power * log_weights)) - least

    if excess(1.0) >= 0 or excess(1e-6) <= 0:
        return weights.normalise(log_weights * (1.0 if excess(1.0) >= 0 else 1e-6))
    return weights.normalise(optimize.brentq(excess, 1e-6, 1.0, rtol=0.01) * log_weights)
