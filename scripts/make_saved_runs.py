"""Writes small runs in the current format, with their predictions, for the tests. Run it once for each new format."""

from pathlib import Path

import gausszoo as gz
from gausszoo.inference.storage import FORMAT

folder, models = Path(f"tests/inference/saved/format-{FORMAT}"), gz.models
folder.mkdir(parents=True)
nile, co2, iris, stackloss = (gz.example(name)[:24] for name in ("nile", "co2", "iris", "stackloss"))
runs = {
    "gauss-gamma": (models.GaussGamma, nile, {}, gz.inference.Exact(draws=20)),
    "gauss-inverse-wishart": (models.GaussInverseWishart, iris, {}, gz.inference.Exact(draws=20)),
    "linear-gaussian": (models.LinearGaussian, stackloss, {}, gz.inference.NUTS(draws=8)),
    "gp": (models.GP, co2, {"kernel": "se * periodic(period=1y)", "transform": "log"}, gz.inference.SVI(draws=30)),
    "gp-inducing": (models.GP, nile, {"kernel": "matern32", "inducing": 6}, gz.inference.MAP()),
    "gibbs-gp": (models.GibbsGP, nile, {"basis": 3}, gz.inference.MAP(restarts=2)),
}
for name, (kind, table, settings, method) in runs.items():
    fit = gz.fit(kind.from_table(table, **settings), method)
    fit.save(folder / f"{name}.nc")
    table[:3].join(fit.predict(table[:3])).to_csv(folder / f"{name}.csv", index=False)
