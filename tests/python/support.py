"""What lets a test read as a short story. Calls can use it too."""

import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent
# Longer than any test needs on a busy machine. It only turns a hang into a failure.
PATIENCE = 240


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)


def note(word):
    """Leaves evidence that a call has run."""
    with open("notes", "a") as file:
        file.write(f"{word}\n")
    return word


def notes():
    return sorted(Path("notes").read_text().split()) if os.path.exists("notes") else []


def gate(name):
    """Waits until the test opens the gate."""
    note(name)
    wait_until(lambda: os.path.exists(name) or os.path.exists("all-gates"))
    return name


def await_gate(name):
    wait_until(lambda: name in notes())


def open_gate(name):
    Path(name).touch()


def write(name, text):
    Path(name).write_text(textwrap.dedent(text))


def start(*words, **options):
    """In a process group of its own, as a shell would start it."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
    return subprocess.Popen(words, text=True, start_new_session=True, **options)


def finish(process, code=0, patience=PATIENCE):
    output = process.communicate(timeout=patience)[0]
    assert process.returncode == code, output
    return output


def run(*words, code=0, patience=PATIENCE, **options):
    return finish(start(*words, **options), code, patience)


def start_python(script, *args, **variables):
    variables = {**os.environ, "PYTHONPATH": str(Path(__file__).parent), **variables}
    return start(sys.executable, script, *args, env=variables)


def farm(*words, code=0):
    return run(PROGRAMS / "farm", *words, code=code)


def status(directory="runs"):
    return json.loads(farm("-C", directory, "status", "--all", "--json"))


def jobs_that_ran():
    """The jobs of cases that Slurm has started."""
    rows = run("squeue", "--noheader", "--array", "--states=all", "--format=%K|%N|%i").split()
    return [row for row in rows if not row.startswith("N/A") and "||" not in row]


def processes_in(directory):
    """The processes that work for the farm in this directory, or that drive it."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            text = (process / "cmdline").read_bytes() + (process / "environ").read_bytes()
        except OSError:
            continue
        if bytes(Path(directory).resolve()) + b"\0" in text:
            found.append(int(process.name))
    return found
