"""Finds and runs the `farm` program. Nothing else in the package does."""

from __future__ import annotations

import functools
import json
import logging
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from ._errors import FarmError

log = logging.getLogger("slurm_farm")


@functools.cache
def program_path() -> str:
    """The program that was installed with this package, whatever PATH says."""
    from importlib.metadata import files  # It is slow to import, and no call needs it.

    # `pip install --target` puts it in the first place, and records another.
    places = [Path(__file__).parents[1] / "bin/farm"]
    places += [Path(str(it.locate())) for it in files("slurm-farm") or [] if it.name == "farm"]
    for place in places:
        if place.is_file():
            return str(place.resolve())
    raise FarmError("the package slurm-farm lacks its program, farm; install it again")


class Program:
    """Runs farm's commands on one directory.

    Each has a session of its own, so that neither Ctrl-C nor a lost terminal cuts it short.
    """

    def __init__(self, directory: Path, variables: Mapping[str, str] | None = None) -> None:
        self.directory = directory
        self._variables = variables or {}

    def run(self, *words: str, stdin: str = "", warns: bool = False) -> str:
        """Returns what the command prints. With `warns`, its warnings go to the log."""
        # From a pipe, a push would take half a line if this process died while writing it.
        with tempfile.TemporaryFile() as given:
            given.write(stdin.encode())
            given.seek(0)
            with self.start(*words, stdin=given, stderr=subprocess.PIPE) as process:
                output, errors = process.communicate()
        if process.returncode != 0:
            raise error_of(words[0], errors)
        if warns and b"warning: " in errors:
            log.warning("farm: %s", text_of(errors))
        return output.decode(errors="replace")

    def json(self, *words: str, stdin: str = "") -> Any:
        return json.loads(self.run(*words, "--json", stdin=stdin))

    def start(
        self,
        *words: str,
        stdin: int | IO[bytes] = subprocess.DEVNULL,
        stdout: int = subprocess.PIPE,
        stderr: int | IO[bytes] = subprocess.DEVNULL,
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [program_path(), "-C", str(self.directory), *words],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            env={**os.environ, **self._variables},
            start_new_session=True,
        )

    def to_type(self, command: str) -> str:
        """The command as a user would type it, for a message."""
        is_on_path = os.path.realpath(shutil.which("farm") or "") == program_path()
        start = shlex.join(["farm" if is_on_path else program_path(), "-C", str(self.directory)])
        return f"`{start} {command}`"


def error_of(command: str, stderr: bytes) -> FarmError:
    return FarmError(text_of(stderr).removeprefix("error: ") or f"farm {command} has failed")


def text_of(output: bytes) -> str:
    return output.decode(errors="replace").strip()


def results(directory: str | os.PathLike[str], file: str | None = None) -> list[dict[str, Any]]:
    """Returns the rows of `farm results` for any farm, as `pandas.DataFrame` takes them.

    `file` is its `--file`. An empty cell is None.
    """
    words = ["results", "--json", *([] if file is None else [f"--file={file}"])]
    rows = json.loads(Program(Path(directory).expanduser()).run(*words, warns=True))
    # JSON has no numbers that are not finite, and text among numbers would spoil a column.
    return [{name: _number_or(cell) for name, cell in row.items()} for row in rows]


def _number_or(cell: object) -> object:
    return float(cell) if isinstance(cell, str) and cell in ("NaN", "Inf", "-Inf") else cell
