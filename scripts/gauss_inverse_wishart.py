"""How strongly the length and width of an iris's sepal go together."""

import numpy as np

import gausszoo as gz

comparison = gz.compare(gz.models.GaussInverseWishart(gz.example("iris").iloc[:, :2]))
covariance = comparison["exact"].draws()["covariance"]
correlation = covariance[:, 0, 1] / np.sqrt(covariance[:, 0, 0] * covariance[:, 1, 1])
print(comparison)
print("correlation, 90% interval: {:.2f} to {:.2f}".format(*np.quantile(correlation, [0.05, 0.95])))
