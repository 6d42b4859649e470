"""Log monthly precipitation in the Upper Indus Basin, in space and time. DATA is upper_indus_monthly.csv.

Each split trains on 300 random cell-months of 2000-2002 and tests on 1,000 others.
"""

import numpy as np
from scoring import arguments, random_splits, rivals, study

import gausszoo as gz

options = arguments(__doc__)
cells = gz.read_table(options.data).frame().query("time < 2003")
table = cells[["lon", "lat", "time"]].assign(log_precip=np.log(cells["precip_mm_per_day"]))
kernel = "matern32(lon, lat) * (periodic(time, period=1) * se(time) + matern12(time))"
study("indus", random_splits(table, 300, 1000, options.splits), rivals(kernel), options.method)
