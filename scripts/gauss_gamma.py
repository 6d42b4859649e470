"""The mean and variance of the Nile's flow, in two batches and at once."""

import gausszoo as gz

flow = gz.example("nile")["volume"]
prior = {"mu0": 1000.0, "lambda0": 0.01, "a0": 1.0, "b0": 20_000.0}
early = gz.models.GaussGamma(flow[:50], **prior)
late, whole = early.update(flow[50:]), gz.models.GaussGamma(flow, **prior)
print(f"in batches: {late.posterior}, log evidence {early.log_evidence + late.log_evidence:.3f}")
print(f"at once:    {whole.posterior}, log evidence {whole.log_evidence:.3f}")
print(gz.compare(whole))
