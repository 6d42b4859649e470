"""The `gausszoo` command. Commands import the library when they run, so that `--help` is quick."""

import sys
from collections.abc import Sequence

import click

from gausszoo import __version__
from gausszoo.cli import fitting, saved
from gausszoo.cli.listing import list_command
from gausszoo.errors import GausszooError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="gausszoo")
def cli() -> None:
    """Fit hierarchical Gaussian models to a table, and learn which answer to believe.

    \b
    gausszoo compare gp                                  a built-in example, by every method
    gausszoo fit gp data.csv --x time --y level --out run
    gausszoo predict run/auto.nc new.csv
    """


for _command in (list_command, fitting.fit, fitting.compare, saved.predict, saved.report):
    cli.add_command(_command)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Whatever the user can put right is reported in one line."""
    try:
        return cli.main(arguments, prog_name="gausszoo", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        return _complain(error.format_message(), 2)
    except click.Abort:
        return _complain("interrupted", 130)
    except (GausszooError, OSError) as error:
        return _complain(str(error), 1)
    except MemoryError:
        return _complain("out of memory", 1)


def _complain(message: str, status: int) -> int:
    print(f"error: {' '.join(message.split())}", file=sys.stderr)
    return status
