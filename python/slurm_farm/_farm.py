"""The open farm in a driver's directory: how it is set up, started, fed and stopped."""

from __future__ import annotations

import itertools
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ._errors import FarmError
from ._program import Program, error_of
from ._request import Request

# A folder for each case would make files grow with calls. Without `linger`, a local run would wait
# for ever for a driver that has died. With `cpus_per_case`, a job of several nodes uses them all.
SETTINGS = {"case_dirs": "false", "cpus_per_case": "1", "linger": '"60s"'}
# Even the smallest machine runs this many cases at once, if that many jobs are asked for.
LEAST_LOCAL_CAP = 8
# Linux limits one argument to 128 KiB.
MOST_RANGES = 5000
# The status of a farm before its first case, which `farm status` takes for a mistake.
NEW_FARM = {
    "cases": {"pending": 0, "running": 0},
    "rounds": 0,
    "live": False,
    "open": False,
    "rows": [],
}


class OpenFarm(Program):
    def __init__(
        self,
        directory: str | os.PathLike[str],
        jobs: int,
        sbatch: str | Sequence[str],
        *,
        local: bool | None = None,
        usual_cpus: int = 1,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(Path(directory).expanduser().resolve(), variables)
        if not isinstance(jobs, int) or jobs < 1:
            raise ValueError(f"jobs must be a whole number above 0, and is {jobs!r}")
        self.jobs = jobs
        self.is_local = shutil.which("sbatch") is None if local is None else local
        self._sbatch = shlex.split(sbatch) if isinstance(sbatch, str) else list(map(str, sbatch))
        cap = max(len(os.sched_getaffinity(0)), LEAST_LOCAL_CAP)
        self._local_cpus = min(jobs * usual_cpus, cap)
        self._local_run: subprocess.Popen[bytes] | None = None

    def init(self) -> None:
        """Writes the files that the farm lacks. A new table is empty."""
        table = self.directory / "table.dat"
        self.directory.mkdir(parents=True, exist_ok=True)
        if not table.exists():
            table.write_text("# The cases of this farm are pushed from Python.\n")
        self.run("init", warns=not self.is_local)

    def clean_if_never_started(self) -> bool:
        """Cases cannot be withdrawn before the first round, which would then run them all."""
        if self.status()["rounds"] > 0:
            return False
        try:
            self.run("clean", "--yes")
        except FarmError:
            return False  # The submit of a driver that has died is just starting them.
        return True

    def configure(self) -> None:
        """Adds the SETTINGS that the user has not set."""
        path = self.directory / "farm.toml"
        text = path.read_text(encoding="utf-8-sig")
        unset = [key for key in SETTINGS if not re.search(rf"^\s*{key}\s*=", text, re.MULTILINE)]
        if unset:
            lines = "".join(f"\n{key} = {SETTINGS[key]}" for key in unset)
            draft = path.with_name(f".farm.toml.{os.getpid()}")
            draft.write_text(f"{text}\n# Added by slurm_farm.{lines}\n", encoding="utf-8")
            draft.replace(path.resolve())

    def status(self, *flags: str) -> dict[str, Any]:
        try:
            status: dict[str, Any] = self.json("status", *flags)
        except FarmError as error:
            if not str(error).startswith("table.dat has no cases"):
                raise
            return NEW_FARM
        return status

    def comment(self, request: Request) -> str:
        """The request as this farm takes it. A local run makes do with this machine."""
        if self.is_local:
            has_gpus = any(os.environ.get(f"{it}_VISIBLE_DEVICES") for it in ("CUDA", "ROCR"))
            gpus = request.gpus if has_gpus else None
            request = replace(request, cpus=min(request.cpus, self._local_cpus), gpus=gpus)
        return request.comment()

    def push(self, commands: Sequence[str], request: Request) -> tuple[list[int], bool]:
        """Returns the new ids, and whether something is sure to run them."""
        comment = self.comment(request)
        reply = self.json("push", "-", stdin="".join(f"{it} {comment}\n" for it in commands))
        return reply["ids"], reply["runner"] not in (None, "nothing")

    def check(self, request: Request) -> None:
        """Raises FarmError if no job of the latest round can hold such a case."""
        self.run("push", "--dry-run", f"true {self.comment(request)}")

    def withdraw(self, ids: Iterable[int]) -> None:
        runs = itertools.groupby(enumerate(sorted(ids)), lambda pair: pair[1] - pair[0])
        ranges = [f"{run[0][1]}-{run[-1][1]}" for run in (list(group) for _, group in runs)]
        for at in range(0, len(ranges), MOST_RANGES):
            self.run("kill", "--only", ",".join(ranges[at : at + MOST_RANGES]))

    def begin_round(self) -> None:
        """Starts jobs, or a local run, unless another process has just done so."""
        try:
            if self.is_local:
                self._begin_local_run()
            else:
                self.run("submit", str(self.jobs), "--open", *self._sbatch, warns=True)
        except FarmError:
            if not self.status()["live"]:
                raise

    def _begin_local_run(self) -> None:
        self.await_local_run()
        rounds = self.status()["rounds"]
        with tempfile.TemporaryFile() as errors:
            words = ["run", "--open", "-j", str(self._local_cpus)]
            run = self.start(*words, stdout=subprocess.DEVNULL, stderr=errors)
            while self.status()["rounds"] == rounds:
                if run.poll() is not None:
                    errors.seek(0)
                    raise error_of("run", errors.read())
                time.sleep(0.02)
        self._local_run = run

    def has_lost_local_run(self) -> bool:
        """Whether the local run that was begun here has ended. It says so only once."""
        has_ended = self._local_run is not None and self._local_run.poll() is not None
        if has_ended:
            self._local_run = None
        return has_ended

    def await_local_run(self) -> None:
        if self._local_run is not None:
            self._local_run.wait()

    def has_only_idle_jobs(self) -> bool:
        """Whether a farm with no case left has jobs, and none is for final.sh or on_end."""
        roles = set() if self.is_local else {job["role"] for job in self.json("queue")["jobs"]}
        return bool(roles) and roles <= {"cases", "follow-up"}
