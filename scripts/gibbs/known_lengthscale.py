"""Draws from a Gibbs GP whose lengthscale is known: does NUTS recover it?"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scoring import OUT, Split, arguments, rivals, study

import gausszoo as gz


def lengthscale(x: np.ndarray) -> np.ndarray:
    return 0.6 * np.exp(0.9 * np.sin(0.6 * x))


def kernel(x: np.ndarray) -> np.ndarray:
    own = lengthscale(x)
    total = np.add.outer(own**2, own**2)
    return np.sqrt(2 * np.outer(own, own) / total) * np.exp(-(np.subtract.outer(x, x) ** 2) / total)


def simulate(seed: int) -> Split:
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, 600)
    table = pd.DataFrame(
        {"x": x, "y": rng.multivariate_normal(0 * x, kernel(x) + 0.01 * np.eye(600), method="cholesky")}
    )
    return table[:100], table[100:]


options = arguments(__doc__, data=False)
study("known", map(simulate, range(options.splits)), rivals("se"), options.method)

grid = np.linspace(0, 10, 101)
fits = [gz.load(OUT / f"known-{options.method}-gibbs-gp-{i}.nc") for i in range(options.splits)]
bands = [fit.fields(grid).iloc[:, :3].to_numpy().T for fit in fits]
for fit, (low, _, high) in zip(fits, bands, strict=True):
    print(
        f"{fit}\n  the band holds the truth over {np.mean((low < lengthscale(grid)) & (lengthscale(grid) < high)):.0%}"
    )

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(10, 3), layout="constrained")
left.fill_between(grid, bands[0][0], bands[0][2], alpha=0.25, label="90% band")
left.semilogy(grid, lengthscale(grid), "k", label="truth")
left.set(title="lengthscale", xlabel="x")
left.legend(frameon=False)
learned = fits[0].model.kernel_matrix(fits[0].draws(200), grid[:, None])
sds = np.sqrt(np.diagonal(learned, axis1=1, axis2=2))
learned = np.mean(learned / (sds[:, :, None] * sds[:, None, :]), axis=0)
for axes, title, matrix in ((middle, "true correlation", kernel(grid)), (right, "learned correlation", learned)):
    axes.imshow(matrix, extent=(0, 10, 10, 0), vmin=0, vmax=1)
    axes.set(title=title, xlabel="x")
figure.savefig(OUT / "known-lengthscale.png", dpi=80)
