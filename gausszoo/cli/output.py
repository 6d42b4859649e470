"""The folder that a command writes to."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from gausszoo.cli.options import say
from gausszoo.errors import InputError


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a new folder whose files move into `out` only once all are written.

    After a failure or an interrupt the earlier results are untouched, and whatever was finished stays in
    that folder.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file; name a folder")
    new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix="unfinished-", dir=out))
    try:
        yield stage
        for file in stage.iterdir():
            file.replace(out / file.name)
    finally:
        if any(stage.iterdir()):
            say(f"The fits that finished are in {stage}")
        with suppress(OSError):
            stage.rmdir()
            if new:
                out.rmdir()


def fresh_folder(model: str) -> Path:
    """A folder under results/ that no earlier run has used."""
    stem = Path("results") / f"{model}-{datetime.now():%Y%m%d-%H%M%S}"
    return next(path for i in range(1000) if not (path := Path(f"{stem}-{i + 1}") if i else stem).exists())
