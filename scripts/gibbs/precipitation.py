"""Log precipitation over the contiguous US in 2018 (NOAA GHCN-Daily). DATA is conus_2018.csv.

Split k trains on rows k, k + 3, k + 6, ... and tests on the rest.
"""

import numpy as np
from scoring import arguments, rivals, study

import gausszoo as gz

options = arguments(__doc__)
stations = gz.read_table(options.data).frame()
table = stations[["lon", "lat"]].assign(log_precip=np.log(stations["precip_mm_per_day"]))
splits = ((table[k::3], table.drop(table.index[k::3])) for k in range(min(options.splits, 3)))
study("conus", splits, rivals(), options.method)
