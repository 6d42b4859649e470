"""The command that shows what the zoo holds."""

from dataclasses import fields

import click


@click.command("list", short_help="Show the models, methods and kernels, with their settings.")
def list_command() -> None:
    """Show the models, methods and kernels, with their settings."""
    from gausszoo.data.builtin import CREDITS
    from gausszoo.inference import METHODS
    from gausszoo.models import MODELS
    from gausszoo.models.gp.kernels import PRIMITIVES

    def entry(name: str, kind: type, settings: list[str]) -> tuple[str, str]:
        first = " ".join((kind.__doc__ or "").split("\n\n")[0].split())
        return name, f"{first} [{', '.join(settings)}]" if settings else first

    sections = {
        "Models [--set NAME=VALUE]": [
            *(entry(name, model, model.setting_names()) for name, model in MODELS.items()),
            ("file.py:function", "Your own NumPyro program, which takes the table as a pandas DataFrame."),
        ],
        "Methods [--set METHOD.NAME=VALUE]": [
            entry(k, method, [f.name for f in fields(method)]) for k, method in METHODS.items()
        ],
        "Kernels [hyperparameters]": [entry(name, kernel, list(kernel.roles)) for name, kernel in PRIMITIVES.items()],
        "Built-in tables": [(f"example:{name}", credit) for name, credit in CREDITS.items()],
    }
    formatter = click.HelpFormatter(max_width=110)
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl(rows)
    click.echo(formatter.getvalue(), nl=False)
