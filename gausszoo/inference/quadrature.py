"""Trapezoid quadrature on lattices that spread out from the peaks.

Smooth shares split the density among its peaks. Each part has a lattice along its peak's axes, stretched by sinh, which
reaches heavy tails with few nodes. Only nodes next to some mass are evaluated, so a ridge costs no more than it holds.
The rule converges exponentially for smooth densities. Its error is read from the 2^d lattices of twice the spacing
that each contains, and so overstates the truth.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import log_softmax, logsumexp

from gausszoo.inference.batches import concatenate
from gausszoo.inference.modes import Mode, shares
from gausszoo.inference.target import Points, Target
from gausszoo.numerics import Array, weights
from gausszoo.runtime import progress

_STRETCH = 2.5
"""The spacing starts to grow this many sds from a peak."""
_DEPTH = 14.0
"""A lattice stops spreading this many nats below the heaviest node."""


@dataclass
class _Lattice:
    """Integer `nodes`, each `spacing` apart, and the log mass that each holds of the part of `peaks[own]`."""

    target: Target
    peaks: list[Mode]
    own: int
    spacing: float
    nodes: Array
    log_mass: Array

    def position(self, nodes: Array) -> Array:
        peak = self.peaks[self.own]
        return peak.z + _STRETCH * np.sinh(nodes * self.spacing / _STRETCH) @ peak.root.T

    def evaluate(self, nodes: Array) -> tuple[Points, Array]:
        points = self.target.evaluate(self.position(nodes))
        heights = [peak.value - 8 * np.log1p(np.sum(peak.whiten(points.z) ** 2, axis=1) / 12) for peak in self.peaks]
        cell = np.log(self.spacing * np.cosh(nodes * self.spacing / _STRETCH)).sum(axis=1)
        cell += np.linalg.slogdet(self.peaks[self.own].root)[1]
        return points, points.log_density + log_softmax(heights, axis=0)[self.own] + cell

    def spread(self, seeds: Array, most: int) -> bool:
        """Add the neighbours of every node that has mass until none is new. False if that would pass `most`."""
        dim, peak = self.target.dim, self.peaks[self.own]
        stencil = np.array(list(product((-1, 0, 1), repeat=dim)))
        near = np.round(_STRETCH * np.arcsinh(peak.whiten(seeds) / _STRETCH) / self.spacing).astype(int)
        depth = max(_DEPTH + peak.log_mass - self.peaks[0].log_mass, 6.0)
        frontier = np.vstack([near, self.nodes[self.log_mass > self.log_mass.max(initial=-np.inf) - depth]])
        seen = set(map(tuple, self.nodes.tolist()))
        with progress("quadrature", None, "nodes") as bar:
            while new := sorted(set(map(tuple, (frontier[:, None] + stencil).reshape(-1, dim).tolist())) - seen):
                if len(seen) + len(new) > most and len(self.nodes):
                    return False
                seen.update(new)
                nodes = np.array(new)
                log_mass = self.evaluate(nodes)[1]
                self.nodes, self.log_mass = np.vstack([self.nodes, nodes]), np.append(self.log_mass, log_mass)
                frontier = nodes[log_mass > self.log_mass.max() - depth]
                bar.update(len(new))
        return True

    def finer(self) -> "_Lattice":
        log_mass = self.log_mass - self.target.dim * np.log(2)
        return replace(self, spacing=self.spacing / 2, nodes=self.nodes * 2, log_mass=log_mass)


@dataclass
class Quadrature:
    lattices: list[_Lattice]
    finished: bool

    @property
    def nodes(self) -> int:
        return sum(len(lattice.nodes) for lattice in self.lattices)

    @property
    def log_evidence(self) -> float:
        return float(logsumexp(self._log_mass))

    @property
    def _log_mass(self) -> Array:
        return np.concatenate([lattice.log_mass for lattice in self.lattices])

    def errors(self) -> list[float]:
        """For each lattice, the most that a coarser one would move the total mass, a mean or an sd."""
        positions = [lattice.position(lattice.nodes) for lattice in self.lattices]
        mean, sd = weights.moments(np.vstack(positions), weights.normalise(self._log_mass))
        found, dim = [], len(mean)
        for lattice, z in zip(self.lattices, positions, strict=True):
            mass, white = np.exp(lattice.log_mass - self.log_evidence), (z - mean) / sd
            terms = mass[:, None] * np.column_stack([np.ones(len(z)), white, (white**2 - 1) / 2])
            parity = lattice.nodes % 2 @ 2 ** np.arange(dim)
            coarse = np.array([2**dim * terms[parity == k].sum(axis=0) for k in range(2**dim)])
            found.append(np.abs(coarse - terms.sum(axis=0)).max())
        return found

    @property
    def error(self) -> float:
        """With the mass near the edge, which stands for that beyond it."""
        edge = weights.normalise(self._log_mass)[self._log_mass < self._log_mass.max() - _DEPTH + 2].sum()
        return float(min(sum(self.errors()) + edge, 1.0)) if self.finished else 1.0

    def sample(self, rng: np.random.Generator, n: int) -> Points:
        """Draw cells, then a point in each, and correct for the density's slope across its cell."""
        chosen, start, parts = weights.resample(weights.normalise(self._log_mass), 2 * n, rng), 0, []
        for lattice in self.lattices:
            cells = chosen[(chosen >= start) & (chosen < start + len(lattice.nodes))] - start
            start += len(lattice.nodes)
            if len(cells):
                nodes = lattice.nodes[cells]
                points, log_mass = lattice.evaluate(nodes + rng.uniform(-0.5, 0.5, nodes.shape))
                parts.append((points, log_mass - lattice.log_mass[cells]))
        points, log_ratio = concatenate(parts)
        return points.take(weights.resample(weights.normalise(log_ratio), n, rng))


def integrate(target: Target, modes: list[Mode], tolerance: float, most: int) -> Quadrature:
    """Halve the worst lattice's spacing until the error is below `tolerance`, or there would be `most` nodes."""
    peaks = [mode for mode, share in shares(modes) if share > 1e-6] or modes[:1]
    plateaus = [mode.z for mode in modes if not (mode.peaked and mode.converged)]
    lattices = [_Lattice(target, peaks, i, 0.5, np.zeros((0, target.dim), int), np.zeros(0)) for i in range(len(peaks))]
    seeds = [np.array([peak.z, *plateaus]) for peak in peaks]
    spread = [lattice.spread(own, most) for lattice, own in zip(lattices, seeds, strict=True)]
    result = Quadrature(lattices, all(spread))
    while result.finished and sum(errors := result.errors()) > tolerance:
        worst = int(np.argmax(errors))
        finer, room = lattices[worst].finer(), most - result.nodes + len(lattices[worst].nodes)
        if len(finer.nodes) * 2**target.dim > 1.3 * room or not finer.spread(seeds[worst], room):
            break
        lattices[worst] = finer
    return result
