"""Head acceleration in motorcycle crash tests (Silverman, 1985), by cross-validation. DATA is mcycle.csv."""

import numpy as np
from scoring import arguments, rivals, study

import gausszoo as gz

options = arguments(
    __doc__,
)
table = gz.read_table(options.data).frame()
fold = np.random.default_rng(0).permutation(len(table)) % options.splits
study("mcycle", ((table[fold != k], table[fold == k]) for k in range(options.splits)), rivals(), options.method)
