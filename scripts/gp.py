"""Forecasting two years of CO₂ from three, with the hyperparameters integrated out and optimised."""

import gausszoo as gz

table = gz.example("co2")
train, test = table[:36], table[36:60]
model = gz.models.GP.from_table(train, kernel="se * periodic(period=1y) + se")
print(model)
for method in ("auto", "ml2"):
    predicted = gz.fit(model, method).predict(test)
    inside = test["co2"].between(predicted["q05"], predicted["q95"]).mean()
    print(f"{method}: NLPD {-predicted['log_density'].mean():.2f}, {inside:.0%} inside the 90% interval")
