"""Tells the user why a rule has failed."""

import os
import re
from collections.abc import Iterable

from slurm_farm._errors import RAISED
from slurm_farm._events import Event
from slurm_farm._farm import OpenFarm

LOG_LINES = 50
LOG_BYTES = 64 * 1024
# The lines that the Snakemake in a case prints in spite of `--quiet`.
CHATTER = re.compile(
    r"^(?:Building DAG of jobs|Using shell: |Provided (?:cores|resources): |Select jobs to execute"
    r"|Rules claiming more threads|Execute \d+ jobs|Shutting down, this might|Storing output in"
    r"|Waiting for more resources|Exiting because a job execution failed"
    r"|Elapsed time: \d+:\d\d:\d\d\.\d{6}$"
    r"|(?:WorkflowError:\n)?At least one job did not complete).*\n?",
    re.MULTILINE,
)
# A failed command of several lines, as its exception repeats it. It would crowd out the output.
LONG_COMMAND = re.compile(
    r"(?<=^Command ')(?:(?!' (?:returned non-zero|died with)).)*\n(?s:.*?)"
    r"(?=' (?:returned non-zero|died with))",
    re.MULTILINE,
)


def explain(farm: OpenFarm, event: Event, log_files: Iterable[str]) -> str:
    """Returns how the case ended, the end of its output, and the end of each of its log files."""
    if event.state == "withdrawn":
        return f"case {event.id} was withdrawn with `farm kill --only`.\n"
    cause = "" if event.exit_code == RAISED else f" with {event.cause}"
    whole_log = farm.to_type(f"log {event.id}")
    lines = [f"case {event.id} failed{cause}. This is the end of {whole_log}:"]
    for stream in ("--stdout", "--stderr"):
        printed = farm.run("log", str(event.id), stream)
        lines += _last_lines(LONG_COMMAND.sub("...", CHATTER.sub("", printed)))
    for path in sorted(set(map(str, log_files))):
        if logged := _last_lines(_end_of(path)):
            lines += [f"This is the end of {path}:", *logged]
    return "\n".join(lines) + "\n"


def _last_lines(text: str) -> list[str]:
    return [f"    | {line}" for line in text.rstrip().splitlines()[-LOG_LINES:]]


def _end_of(path: str) -> str:
    """Returns nothing for a log that the rule has not written, or that is no plain file."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, "rb") as file:
            file.seek(max(os.path.getsize(path) - LOG_BYTES, 0))
            return file.read(LOG_BYTES).decode(errors="replace")
    except OSError as error:
        return f"(cannot read it: {error.strerror})"
