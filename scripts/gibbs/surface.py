"""A trigonometric surface that is cut off below zero, so that it has waves and plains."""

import numpy as np
import pandas as pd
from scoring import arguments, random_splits, rivals, study

options, rng = arguments(__doc__, data=False), np.random.default_rng(0)
a, b = rng.uniform(0, 3, (2, 3000))
table = pd.DataFrame({"a": a, "b": b, "y": np.maximum(np.sin(a**2) * np.cos(1.5 * b), 0) + rng.normal(0, 0.03, 3000)})
study("surface", random_splits(table, 200, 1000, options.splits), rivals(), options.method)
