import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gausszoo.numerics import sparse

X = np.random.default_rng(0).uniform(0, 10, 40)
V, NOISE = np.column_stack([np.sin(X), np.ones(40)]), np.linspace(0.05, 0.2, 40)


def kernel(a, b):
    return np.exp(-np.abs(np.subtract.outer(a, b)))


def project(z):
    return sparse.Rows.project(sparse.inducing_factor(kernel(z, z)), kernel(X, z), np.ones(40))


def deviance(gram):
    return gram.matrix[0, 0] + gram.log_det


EXACT = V[:, 0] @ np.linalg.solve(kernel(X, X) + np.diag(NOISE), V[:, 0])
EXACT += np.linalg.slogdet(kernel(X, X) + np.diag(NOISE))[1]


@given(st.lists(st.floats(-1, 11), min_size=8, max_size=8))
def test_bound_lies_between_the_classical_bound_and_the_truth(z):
    rows = project(np.array(z))
    q = rows.features @ rows.features.T + np.diag(NOISE)
    classical = V[:, 0] @ np.linalg.solve(q, V[:, 0]) + np.linalg.slogdet(q)[1] + np.sum(rows.remainder / NOISE)
    assert EXACT <= deviance(sparse.Sums.of(rows, V, NOISE).collapse()[0]) <= classical


def test_bound_is_exact_with_every_row_inducing():
    assert_allclose(deviance(sparse.Sums.of(project(X), V, NOISE).collapse()[0]), EXACT, atol=1e-5)


def test_uncollapsed_bound_meets_the_collapsed_one_at_the_best_belief():
    rows = project(X[:9])
    gram, belief = sparse.Sums.of(rows, V, NOISE).collapse()
    misfit, covariance = belief.misfit(rows, V, NOISE), np.linalg.inv(belief.factor @ belief.factor.T)
    assert_allclose(misfit.matrix + belief.mean.T @ belief.mean, gram.matrix)
    assert_allclose(misfit.log_det + np.trace(covariance) - 9 - np.linalg.slogdet(covariance)[1], gram.log_det)


def test_choice_stops_at_the_rank_and_never_repeats_a_point(rng):
    x = np.repeat([0.0, 1.0, 2.5], 20)
    rows = sparse.choose_inducing(lambda i: kernel(x, x[i]), np.ones(60), np.ones(60), 30, 0.0, rng)
    assert sorted(x[rows]) == [0.0, 1.0, 2.5]
