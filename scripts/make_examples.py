"""Rewrite the built-in example tables from their sources. Needs statsmodels and scikit-learn."""

from pathlib import Path

from sklearn.datasets import load_iris
from statsmodels.datasets import co2, macrodata, nile, stackloss

FOLDER = Path(__file__).parent.parent / "gausszoo" / "data" / "examples"

weekly = co2.load_pandas().data["1994":"2001"].dropna()
quarters = macrodata.load_pandas().data
iris = load_iris(as_frame=True)
setosa = iris.data[iris.target == 0]
tables = {
    "nile": nile.load_pandas().data.astype(int),
    "co2": weekly.resample("MS").mean().round(2).rename_axis("date").reset_index(),
    "interest": quarters.assign(year=quarters["year"] + (quarters["quarter"] - 0.5) / 4, rate=quarters["tbilrate"])[
        ["year", "rate"]
    ],
    "stackloss": stackloss.load_pandas()
    .data.astype(int)
    .set_axis(["stack_loss", "air_flow", "water_temperature", "acid_concentration"], axis=1)
    .iloc[:, [1, 2, 3, 0]],
    "iris": setosa.set_axis(["sepal_length", "sepal_width", "petal_length", "petal_width"], axis=1),
}
for name, table in tables.items():
    table.to_csv(FOLDER / f"{name}.csv", index=False)
