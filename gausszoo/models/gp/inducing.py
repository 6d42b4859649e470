"""Lower bounds on the likelihood of large tables, through inducing points."""

from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
import numpyro

from gausszoo.models.gp.covariance import Covariance, Theta
from gausszoo.models.gp.solver import Conditional, Solver
from gausszoo.numerics import Array, sparse
from gausszoo.numerics.compilation import compiled
from gausszoo.numerics.gaussian import Gram, whiten
from gausszoo.numerics.sparse import Belief, Rows, Sums

_CHUNK_ENTRIES = 6_000_000


class Collapsed(Solver):
    """The best bound for the (D, M) inducing points, in O(NM²) time. Rows pass through in chunks."""

    exact = False

    def __init__(self, covariance: Covariance, points: Array, vectors: Array, inducing: Array) -> None:
        super().__init__(covariance, points, vectors)
        self.inducing = inducing

    def _factor(self, theta: Theta) -> Array:
        return sparse.inducing_factor(self.covariance.cross(theta, self.inducing, self.inducing))

    def _rows(self, theta: Theta, factor: Array, points: Array) -> Rows:
        cross = self.covariance.cross(theta, points, self.inducing)
        return Rows.project(factor, cross, self.covariance.signal(theta, points, points))

    def _sums(self, theta: Theta, vectors: Array) -> Sums:
        factor, n = self._factor(theta), self.points.shape[1]

        def part(points: Array, vectors: Array, counted: Array) -> Sums:
            return Sums.of(self._rows(theta, factor, points), vectors, self.covariance.noise(theta, points), counted)

        chunks = -(-n * len(factor) // _CHUNK_ENTRIES)
        if chunks == 1:
            return part(self.points, vectors, 1.0)

        @jax.checkpoint  # the gradient computes each chunk again, and so keeps none
        def add(total: Sums, index: Array) -> tuple[Sums, None]:
            rows = jnp.minimum(index, n - 1)
            new = part(jnp.asarray(self.points)[:, rows], jnp.asarray(vectors)[rows], index < n)
            return jax.tree.map(jnp.add, total, new), None

        m, k = len(factor), vectors.shape[1]
        zero = Sums(jnp.zeros((m, m)), jnp.zeros((m, k)), jnp.zeros((k, k)), jnp.zeros(()))
        return jax.lax.scan(add, zero, jnp.arange(-(-n // chunks) * chunks).reshape(chunks, -1))[0]

    def _belief(self, theta: Theta) -> Belief:
        return self._sums(theta, self.vectors).collapse()[1]

    def gram(self, theta: Theta, vectors: Array) -> Gram:
        return self._sums(theta, vectors).collapse()[0]

    def conditional(self, theta: Theta) -> Conditional:
        factor, belief = self._factor(theta), self._belief(theta)

        def at(new: Array) -> tuple[Array, Array]:
            rows = self._rows(theta, factor, new)
            mean, variance = belief.at(rows.features)
            return mean, variance + rows.remainder

        return at

    def leave_one_out(self, theta: Theta, rows: Array) -> tuple[Array, Array]:
        """Takes each row's own pull out of the belief."""
        points, vectors = self.points[:, rows], self.vectors[rows]
        projected, noise = (self._rows(theta, self._factor(theta), points), self.covariance.noise(theta, points))
        mean, variance = self._belief(theta).at(projected.features)
        kept = 1 - variance / noise
        return vectors - (vectors - mean) / kept[:, None], noise / kept + projected.remainder

    @property
    def flops(self) -> float:
        return 5.0 * self.points.shape[1] * self.inducing.shape[1] ** 2

    def notes(self) -> list[str]:
        return [f"{self.inducing.shape[1]} inducing points stand for the rows, so the likelihood is a lower bound"]


class Minibatch(Collapsed):
    """An unbiased estimate of the uncollapsed bound from `batch` rows, at a cost that does not grow with N.

    One pass at the hyperparameters `anchor` sums the table up. At other values those sums, carried into the
    new basis, give the belief about the inducing values, which therefore follows the hyperparameters and does
    not pin them down. They also give a control variate: the batch estimates only what the change of basis misses.
    """

    def __init__(
        self, covariance: Covariance, points: Array, vectors: Array, inducing: Array, anchor: Theta, batch: int
    ) -> None:
        super().__init__(covariance, points, vectors, inducing)
        self.anchor, self.batch = anchor, batch

    @cached_property
    def _anchored(self) -> tuple[Array, Sums]:
        with jax.core.eval_context():
            return jax.device_get(compiled(lambda at: (self._factor(at), self._sums(at, self.vectors)))(self.anchor))

    def _carried(self, theta: Theta) -> tuple[Array, Array, Sums]:
        """The change of basis, the growth of the noise, and the sums under both."""
        factor, sums = self._anchored
        basis = whiten(factor, self._factor(theta))
        now, then = (jnp.mean(self.covariance.noise(at, self.inducing)) for at in (theta, self.anchor))
        growth = now / then
        features, cross = basis.T @ sums.features @ basis / growth, basis.T @ sums.cross / growth
        log_det = sums.log_det + len(self.vectors) * jnp.log(growth)
        return basis, growth, Sums(features, cross, sums.vectors / growth, log_det)

    def _belief(self, theta: Theta) -> Belief:
        return self._carried(theta)[2].collapse()[1]

    def gram(self, theta: Theta, vectors: Array) -> Gram:
        n = len(self.vectors)
        if vectors is not self.vectors:
            return super().gram(theta, vectors)
        key = numpyro.prng_key()
        if key is None:  # no seed handler, as under a sampler
            return super().gram(theta, vectors)
        index = jax.random.randint(key, (self.batch,), 0, n)
        points, vectors = jnp.asarray(self.points)[:, index], jnp.asarray(vectors)[index]
        basis, growth, sums = self._carried(theta)
        gram, belief = sums.collapse()
        old = self._rows(self.anchor, self._anchored[0], points)
        carried = Rows(old.features @ basis, growth * old.remainder)
        control = belief.misfit(carried, vectors, growth * self.covariance.noise(self.anchor, points))
        true = belief.misfit(
            self._rows(theta, self._factor(theta), points), vectors, self.covariance.noise(theta, points)
        )
        return jax.tree.map(lambda whole, a, b: whole + n / self.batch * (a - b), gram, true, control)

    @property
    def flops(self) -> float:
        m = self.inducing.shape[1]
        return 10.0 * m**3 + np.maximum(4000.0 * m**2, 1e9)

    def notes(self) -> list[str]:
        return [*super().notes(), f"svi estimates that bound from batches of {self.batch:,} rows"]
