"""posteriordb's gp_regr beside Stan's reference draws.

python scripts/stan_reference.py FOLDER      which holds gp_pois_regr.csv and gp_regr_reference_draws.csv.gz
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

import gausszoo as gz

folder = Path(sys.argv[1])
stan = gz.read_table(folder / "gp_regr_reference_draws.csv.gz").frame()
# Stan's program adds sigma to the diagonal unsquared, so it is the noise variance.
priors = {"se.lengthscale": "Gamma(25, 4)", "se.sd": "HalfNormal(2)", "noise.variance": "HalfNormal(1)"}
model = gz.models.GP.from_table(gz.read_table(folder / "gp_pois_regr.csv"), "x", "y", priors=priors | {"mean": 0})

for method in ("exact", "nuts", "nested", "importance"):
    fit = gz.fit(model, method)
    print(fit)
    for name, column in zip(priors, ("rho", "alpha", "sigma"), strict=True):
        ours, theirs = fit.draws()[name], stan[column]
        errors = (ours.mean() - theirs.mean()) / theirs.std() / np.sqrt(1 / fit.ess + 1 / len(theirs))
        print(
            f"  {column:5} mean {ours.mean():.3f} (Stan {theirs.mean():.3f}, {errors:+.1f} Monte Carlo errors), "
            f"sd {ours.std():.3f} (Stan {theirs.std():.3f}), distance {stats.ks_2samp(ours, theirs)[0]:.3f}"
        )
