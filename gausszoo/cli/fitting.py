"""The commands that fit a model."""

import json
from pathlib import Path
from typing import Any

import click

from gausszoo.cli.options import say, table_options, together
from gausszoo.cli.output import fresh_folder, staged

_options = together(
    click.argument("model"),
    click.argument("data", required=False),
    click.option(
        "--x",
        multiple=True,
        metavar="COL",
        help="An input column; repeatable. Default: the other columns of numbers or dates.",
    ),
    click.option(
        "--y", multiple=True, metavar="COL", help="A target column; repeatable. Default: the last numeric column."
    ),
    click.option("--kernel", metavar="EXPR", help="For example 'se * periodic(period=1y) + matern32'."),
    click.option(
        "--prior",
        multiple=True,
        metavar="NAME=PRIOR",
        help="A GP's prior or fixed value, as in 'se.lengthscale=Gamma(2, 1)'.",
    ),
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="NAME=VALUE",
        help="A setting of the model, or of a method, as in nuts.draws=2000.",
    ),
    click.option("--conjugate", is_flag=True, help="Fit the model's conjugate case."),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=0,
        metavar="N",
        show_default=True,
        help="The same seed gives the same run.",
    ),
    click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Default: a new folder under results/."),
    table_options,
)


@click.command(short_help="Fit a model by one method.")
@click.option("--method", default="auto", metavar="M", show_default=True, help="See `gausszoo list`.")
@_options
def fit(method: str, **options: Any) -> None:
    """Fit MODEL to the table DATA, and write the run, summary.json and report.html.

    MODEL is a name from `gausszoo list`, or file.py:function. Without DATA it runs on its built-in example.
    """
    _run([method.lower()], **options)


@click.command(short_help="Fit a model by several methods, and say which to believe.")
@click.option("--methods", metavar="A,B,C", help="Default: all that apply, except auto.")
@_options
def compare(methods: str | None, **options: Any) -> None:
    """Fit MODEL to the table DATA by several methods, and write the runs, summary.json and report.html.

    MODEL is a name from `gausszoo list`, or file.py:function. Without DATA it runs on its built-in example.
    """
    _run(None if methods is None else methods.lower().replace(",", " ").split(), **options)


def _run(names: list[str] | None, settings: tuple[str, ...], seed: int, out: Path | None, **options: Any) -> None:
    from gausszoo.analysis.comparison import Comparison, Failure, default_methods, fit_each
    from gausszoo.cli.building import build_methods, build_model, split_settings
    from gausszoo.inference import applicable

    model_settings, method_settings = split_settings(settings)
    model = build_model(settings=model_settings, **options)
    methods = build_methods(default_methods(model) if names is None else names, method_settings)
    out = out or fresh_folder(model.name)
    with staged(out) as stage:
        if any(applicable(model)[method.name] is None for method in methods):
            say(model)
        runs: list[Any] = []
        for run in fit_each(model, methods, seed):
            runs.append(run)
            if not isinstance(run, Failure):
                run.save(stage / f"{run.method}.nc")
                say(run)
        comparison = Comparison(runs)
        for name, problems in comparison.problems.items():
            own = comparison.fits[name].problems if name in comparison.fits else []
            for problem in problems[len(own) :]:
                say(f"{name}: {problem.level}: {problem}")
        for name in comparison.failures:
            if (out / f"{name}.nc").exists():
                say(f"note: {out / name}.nc is from an earlier command, and is left as it was")
        text = json.dumps(comparison.summary(), indent=2, ensure_ascii=False)
        (stage / "summary.json").write_text(text + "\n", encoding="utf-8")
        comparison.report(stage / "report.html")
    say(f"{comparison.advice}\nWrote {out / 'report.html'}")
