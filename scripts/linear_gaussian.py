"""Which inputs explain the loss of ammonia, by the evidence."""

from itertools import combinations

import gausszoo as gz

table = gz.example("stackloss")
*inputs, target = table.columns
for size in (1, 2, 3):
    for chosen in combinations(inputs, size):
        fit = gz.fit(gz.models.LinearGaussian(table[list(chosen)], table[target]), "exact")
        print(f"{fit.log_evidence.value:8.2f}  {', '.join(chosen)}")
