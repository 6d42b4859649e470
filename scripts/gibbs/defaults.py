"""Which form and which fields should be the default? DATA is the folder of the study data.

It scores each choice on small samples of five tables. None of them is the US precipitation of precipitation.py.
"""

from functools import partial

import numpy as np
import pandas as pd
from scoring import arguments, random_splits, study

import gausszoo as gz

options = arguments(__doc__, splits=1)


def rain(name: str) -> pd.DataFrame:
    stations = gz.read_table(options.data / f"precipitation/{name}.csv").frame()
    return stations[["lon", "lat"]].assign(y=np.log(stations["precip_mm"]))


tables = {
    "interest": (gz.example("interest"), 100),
    "solar": (gz.read_table(options.data / "timeseries/02-solar.csv").frame(), 150),
    "wheat": (gz.read_table(options.data / "timeseries/04-wheat.csv").frame(), 150),
    "colorado": (rain("colorado_1981"), 120),
    "summer": (rain("north_america_summer"), 200),
}
choices = {form: {"kernel": form} for form in ("se", "matern52", "matern32")}
choices |= {vary: {"kernel": "matern32", "vary": vary} for vary in ("lengthscale", "none")}
models = {label: partial(gz.models.GibbsGP.from_table, **settings) for label, settings in choices.items()}
for name, (table, train) in tables.items():
    study(f"default-{name}", random_splits(table, train, 1000, options.splits), models, options.method)
