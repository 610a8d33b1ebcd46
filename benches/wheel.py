"""Measures the wheel's figures in docs/performance.md. scripts/bench-wheel runs this.

Each figure has its baseline in the same run. The groups are `program`, `calls` and `snakemake`.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from pathlib import Path

import submitit

import slurm_farm

REPOSITORY = Path(__file__).resolve().parents[1]
PROGRAMS = Path(sys.executable).parent
SLOTS = 2
REPEATS = 3
CALLS = 10_000
# For the baselines that start an interpreter for each call.
FEW_CALLS = 200
RULES = 200
SNAKEFILE = f"""
rule all:
    input: expand("out/{{n}}", n=range({RULES}))
rule short:
    output: "out/{{n}}"
    shell: "echo {{wildcards.n}} >{{output}}"
"""


def run(*words: str | Path) -> str:
    done = subprocess.run(words, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        sys.exit(f"{words} failed:\n{done.stdout[-5000:]}")
    return done.stdout


@contextlib.contextmanager
def cluster() -> Iterator[None]:
    """A real Slurm, with one node of as many CPUs as there are slots."""
    script = REPOSITORY / "scripts/test-cluster"
    with tempfile.TemporaryDirectory(prefix="farm-bench-", dir="/tmp") as directory:
        options = ["--nodes", "1", "--cpus", str(SLOTS), "--set", "MinJobAge=3600"]
        run(script, "start", directory, *options)
        os.environ["SLURM_CONF"] = f"{directory}/slurm.conf"
        try:
            yield
        finally:
            run(script, "stop", directory)


def seconds_of(action: Callable[[], object]) -> float:
    """Does the action in a new directory."""
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["XDG_STATE_HOME"] = directory
        began = time.perf_counter()
        action()
        seconds = time.perf_counter() - began
        os.chdir(REPOSITORY)
    return seconds


def compare(runners: dict[str, tuple[int, Callable[[], object]]]) -> None:
    """Prints the best rate of each runner, given how much it does, and its ratio to the first."""
    rates = dict.fromkeys(runners, 0.0)
    for _ in range(REPEATS):
        for name, (count, action) in runners.items():
            rates[name] = max(rates[name], count / seconds_of(action))
    first = next(iter(rates.values()))
    for name, rate in rates.items():
        print(f"{rate:9,.1f} a second {rate / first:8.2f}  {name}", flush=True)


def program() -> None:
    def run_table(farm: Path) -> None:
        Path("table.dat").write_text("/bin/true\n" * CALLS)
        Path("farm.toml").write_text("case_dirs = false\n")
        run(farm, "run", "-j", str(SLOTS))

    compare(
        {
            "cargo's program": (CALLS, lambda: run_table(REPOSITORY / "target/release/farm")),
            "the wheel's program": (CALLS, lambda: run_table(PROGRAMS / "farm")),
        }
    )


def with_numpy(n: int) -> int:
    import numpy

    return int(numpy.abs(n))


def on_farm(function: Callable[[int], int], *, local: bool) -> None:
    jobs = SLOTS if local else 1
    with slurm_farm.Executor("runs", jobs, [f"--cpus-per-task={SLOTS}"], local=local) as pool:
        assert list(pool.map(function, range(CALLS))) == list(range(CALLS))


def on_process_pool() -> None:
    with ProcessPoolExecutor(SLOTS) as pool:
        assert list(pool.map(abs, range(CALLS))) == list(range(CALLS))


def on_submitit() -> None:
    """Its local executor starts every call at once, and its `result` looks only once a second."""
    executor = submitit.LocalExecutor("runs")

    def call(n: int) -> object:
        job = executor.submit(abs, n)
        while not job.paths.result_pickle.exists():
            time.sleep(0.005)
        return job.result()

    with ThreadPoolExecutor(SLOTS) as pool:
        assert list(pool.map(call, range(FEW_CALLS))) == list(range(FEW_CALLS))


def import_numpy_afresh() -> None:
    with ThreadPoolExecutor(SLOTS) as pool:
        list(pool.map(lambda _: run(sys.executable, "-c", "import numpy"), range(FEW_CALLS)))


def calls() -> None:
    with cluster():
        compare(
            {
                "submitit's local executor": (FEW_CALLS, on_submitit),
                "farm, on this machine": (CALLS, lambda: on_farm(abs, local=True)),
                "farm, in a Slurm job": (CALLS, lambda: on_farm(abs, local=False)),
                "ProcessPoolExecutor": (CALLS, on_process_pool),
                "farm, calls that import numpy": (CALLS, lambda: on_farm(with_numpy, local=True)),
                "a new Python that imports numpy": (FEW_CALLS, import_numpy_afresh),
            }
        )


def jobs_at_the_peak(*words: str) -> int:
    """Runs the workflow with this executor, and returns the most jobs that were queued at once."""
    Path("Snakefile").write_text(SNAKEFILE)
    # The Slurm plugin drops SLURM_CONF before it calls srun.
    Path("srun").write_text('#!/bin/sh\nSLURM_CONF=$BENCH_CONF exec /usr/bin/srun "$@"\n')
    Path("srun").chmod(0o755)
    variables = [f"PATH={Path.cwd()}:{os.environ['PATH']}", f"BENCH_CONF={os.getenv('SLURM_CONF')}"]
    command = ["env", *variables, str(PROGRAMS / "snakemake"), "--jobs", "unlimited", "--executor"]
    most = 0
    with ThreadPoolExecutor() as pool:
        workflow = pool.submit(run, *command, *words)
        while not wait([workflow], timeout=5).done:
            most = max(most, len(run("squeue", "--noheader", "--array").splitlines()))
    workflow.result()
    return most


def on_executor(*words: str) -> None:
    peaks = []
    with cluster():
        seconds = seconds_of(lambda: peaks.append(jobs_at_the_peak(*words)))
        ran = len(run("squeue", "--noheader", "--array", "--states=all", "--format=%N").split())
    print(f"{seconds:6.0f} s, {ran} jobs run, {peaks[0]} queued at once  {words[0]}", flush=True)


def snakemake() -> None:
    on_executor("farm", f"--farm-sbatch=--cpus-per-task={SLOTS} --time=30")
    # This cluster has no accounting.
    on_executor("slurm", "--slurm-status-command=squeue", "--slurm-no-account")


if __name__ == "__main__":
    for group in (program, calls, snakemake):
        if group.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"== {group.__name__}", flush=True)
            group()
