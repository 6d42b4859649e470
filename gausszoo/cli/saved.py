"""The commands that work from saved runs."""

import sys
from pathlib import Path

import click

from gausszoo.cli.options import open_table, say, table_options


@click.command(short_help="Predict new rows from a saved run.")
@click.argument("run")
@click.argument("new")
@click.option("--latent", is_flag=True, help="Predict the noise-free function, not a new observation.")
@click.option("--fields", is_flag=True, help="For gibbs-gp: add the lengthscales, amplitude and noise at each row.")
@click.option("--draws", type=click.IntRange(min=1), metavar="N", help="The most posterior draws to mix.")
@click.option("--program", metavar="FILE.py:FUNCTION", help="For a run of your own program: that program.")
@table_options
def predict(
    run: str, new: str, latent: bool, fields: bool, draws: int | None, program: str | None, **options: str | None
) -> None:
    """Write the rows of the table NEW as CSV, each with mean, sd, q05, q50 and q95.

    If NEW has the target, log_density follows.
    """
    from gausszoo.data.output import write_csv
    from gausszoo.inference import load

    fit, table = load(run, program=program), open_table(new, **options)
    predicted = fit.predict(table, latent=latent, draws=draws)
    if fields:
        predicted = predicted.join(fit.fields(table, draws=draws))
    given = table.echo()
    taken = {*predicted.columns}
    given.columns = [_free_name(name, taken, {*given.columns}) for name in given.columns]
    for note in table.notes:
        say(f"note: {note}")
    if empty := int(predicted.iloc[:, 0].isna().sum()):
        say(f"note: {empty} of {len(table)} rows lack an input and have no prediction")
    if fit.verdict != "pass":
        say(f"{fit.verdict}: {fit.problems[0]}")
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    write_csv(given.join(predicted), sys.stdout)


def _free_name(name: str, taken: set[str], own: set[str]) -> str:
    """An input called `mean` becomes `input_mean`."""
    new = name
    while new in taken or (new != name and new in own):
        new = f"input_{new}"
    return new


@click.command(short_help="Write the report of saved runs.")
@click.argument("runs", nargs=-1, required=True)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="A folder or an .html file. Default: report.html beside the first run.",
)
def report(runs: tuple[str, ...], out: Path | None) -> None:
    """Compare the saved RUNS of one model in one HTML page."""
    from gausszoo.analysis import Comparison
    from gausszoo.inference import load

    out = out or Path(runs[0]).parent
    comparison = Comparison(map(load, runs))
    path = comparison.report(out if out.suffix.lower() in (".html", ".htm") else out / "report.html")
    say(f"{comparison.advice}\nWrote {path}")
