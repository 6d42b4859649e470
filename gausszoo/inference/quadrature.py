"""Trapezoid quadrature on a lattice that spreads out from the modes.

The lattice lies along the axes of the main mode and is stretched by sinh, which reaches heavy tails with
few nodes. Only nodes next to some mass are evaluated, so ridges and distant modes cost no more than they
hold. The rule converges exponentially for smooth densities. Its error is read from the 2^d lattices of twice
the spacing that it contains, and so overstates the truth.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import logsumexp

from gausszoo.inference.modes import Mode, shares
from gausszoo.inference.target import Points, Target
from gausszoo.numerics import Array, weights
from gausszoo.runtime import progress

_STRETCH = 2.5
"""The spacing starts to grow this many sds from the main mode."""
_DEPTH = 14.0
"""The lattice stops spreading this many nats below its heaviest node."""


@dataclass
class Grid:
    """Integer `nodes`, each `spacing` apart, and the log density with respect to the lattice's coordinates."""

    target: Target
    frame: Mode
    spacing: float
    nodes: Array
    log_density: Array
    finished: bool = True

    def evaluate(self, nodes: Array) -> tuple[Points, Array]:
        points = self.target.evaluate(self.position(nodes))
        stretch = np.log(np.cosh(nodes * self.spacing / _STRETCH)).sum(axis=1)
        return points, points.log_density + stretch

    def position(self, nodes: Array) -> Array:
        assert self.frame.root is not None
        return self.frame.z + _STRETCH * np.sinh(nodes * self.spacing / _STRETCH) @ self.frame.root.T

    def spread(self, seeds: list[Mode], most: int) -> None:
        """Add the neighbours of every node that has mass, until none is new or there are `most`."""
        stencil = np.array(list(product((-1, 0, 1), repeat=self.target.dim)))
        near = _STRETCH * np.arcsinh(self.frame.whiten(np.array([seed.z for seed in seeds])) / _STRETCH)
        heavy = self.nodes[self.log_density > self.log_density.max(initial=-np.inf) - _DEPTH]
        frontier = np.vstack([np.round(near / self.spacing).astype(int), heavy])
        seen = set(map(tuple, self.nodes.tolist()))
        with progress("quadrature", None, "nodes") as bar:
            while new := sorted(
                set(map(tuple, (frontier[:, None] + stencil).reshape(-1, len(stencil.T)).tolist())) - seen
            ):
                if len(seen) + len(new) > most and len(self.nodes):
                    self.finished = False
                    return
                seen.update(new)
                nodes = np.array(new)
                log_density = self.evaluate(nodes)[1]
                self.nodes, self.log_density = (
                    np.vstack([self.nodes, nodes]),
                    np.append(self.log_density, log_density),
                )
                frontier = nodes[log_density > self.log_density.max() - _DEPTH]
                bar.update(len(new))

    @property
    def log_evidence(self) -> float:
        assert self.frame.root is not None
        cell = self.target.dim * np.log(self.spacing) + np.linalg.slogdet(self.frame.root)[1]
        return float(logsumexp(self.log_density) + cell)

    @property
    def error(self) -> float:
        """The largest error of a coarser lattice in mass, mean or sd, and the mass beyond the edge."""
        if not self.finished:
            return 1.0
        mass, z = weights.normalise(self.log_density), self.position(self.nodes)
        mean, sd = weights.moments(z, mass)
        parity, count = self.nodes % 2 @ 2 ** np.arange(self.target.dim), 2**self.target.dim
        errors = []
        for part in (parity == k for k in range(count)):
            total = mass[part].sum() + 1e-300
            coarse = weights.moments(z[part], mass[part] / total)
            errors += [abs(total * count - 1), *np.abs(coarse[0] - mean) / sd, *np.abs(coarse[1] - sd) / sd]
        edge = mass[self.log_density < self.log_density.max() - _DEPTH + 2].sum()
        return float(min(np.max(errors) + edge, 1.0))

    def sample(self, rng: np.random.Generator, n: int) -> Points:
        """Draw cells, then a point in each, and correct for the density's slope across its cell."""
        cells = weights.resample(weights.normalise(self.log_density), 2 * n, rng)
        points, log_density = self.evaluate(self.nodes[cells] + rng.uniform(-0.5, 0.5, (2 * n, self.target.dim)))
        return points.take(weights.resample(weights.normalise(log_density - self.log_density[cells]), n, rng))


def integrate(target: Target, modes: list[Mode], tolerance: float, most: int) -> Grid:
    """Halve the spacing until the error is below `tolerance`, or a finer grid would pass `most` nodes."""
    peaks = shares(modes)
    grid = Grid(target, peaks[0][0] if peaks else modes[0], 0.5, np.zeros((0, target.dim), dtype=int), np.zeros(0))
    seeds = [mode for mode in modes if mode.log_mass > grid.frame.log_mass - _DEPTH]
    grid.spread(seeds, most)

    def too_coarse() -> bool:
        """A narrow mode far from the main one could fall between the nodes, and show in no error."""
        for mode, share in peaks:
            assert grid.frame.root is not None and mode.root is not None
            steps = grid.frame.root * grid.spacing * np.hypot(1, grid.frame.whiten(mode.z) / _STRETCH)
            if share > tolerance and np.linalg.norm(np.linalg.solve(mode.root, steps), axis=0).max() > 2:
                return True
        return False

    while grid.finished and (grid.error > tolerance or too_coarse()):
        finer = Grid(target, grid.frame, grid.spacing / 2, grid.nodes * 2, grid.log_density)
        if affordable := len(grid.nodes) * 2**target.dim < 2 * most:
            finer.spread(seeds, most)
        if not (affordable and finer.finished):
            grid.finished = not too_coarse()
            break
        grid = finer
    return grid
