"""The wheel, the archive, and the other ways to install."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas
import pytest
from support import PROGRAMS, REPOSITORY, farm, run, wait_until, write

import slurm_farm

DIST = REPOSITORY / "target/dist"
# These tests are of the way to the program, and not of its speed.
QUICK_BUILD = {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0", "CARGO_PROFILE_RELEASE_LTO": "off"}
BUILD_SECONDS = 1200


@pytest.fixture
def archived_farm():
    with tarfile.open(next(DIST.glob("*.tar.gz"))) as archive:
        archive.extractall("unpacked")
    return next(Path("unpacked").glob("*/farm")).resolve()


@pytest.fixture
def old_farm(archived_farm):
    """The program on glibc 2.17."""
    old = Path(os.environ["OLD_GLIBC"])
    libraries = next(old.glob("*/sysroot/lib64"))
    loader = libraries / "ld-2.17.so"
    patch = ["--set-interpreter", loader, "--force-rpath", "--set-rpath", libraries]
    run(old / "bin/patchelf", *patch, archived_farm)
    return archived_farm


def test_these_tests_see_only_the_installed_wheel():
    assert not Path(slurm_farm.__file__).is_relative_to(REPOSITORY)
    assert str(PROGRAMS) not in os.environ["PATH"] and "VIRTUAL_ENV" not in os.environ


def test_a_table_runs_on_slurm_and_its_results_reach_pandas(slurm):
    farm("init")
    farm("sweep", "echo square=$(({n} * {n})) by=$(command -v farm)", "n=1..5")
    farm("submit", "2", "-auto")
    farm("wait")
    table = pandas.DataFrame(slurm_farm.results("."))
    assert list(table["square"]) == [1, 4, 9, 16, 25]
    assert set(table["by"]) == {str(PROGRAMS / "farm")}


def test_the_wheel_installs_without_a_compiler_and_needs_no_extra():
    run(sys.executable, "-m", "venv", "plain")
    wheel, nothing_else = (
        next(DIST.glob("*manylinux_2_17*.whl")),
        {**os.environ, "PATH": "/nowhere"},
    )
    run("plain/bin/pip", "install", "--only-binary=:all:", wheel, env=nothing_else)
    installed = json.loads(run("plain/bin/pip", "list", "--format=json", stderr=None))
    assert {it["name"] for it in installed} <= {"cloudpickle", "pip", "setuptools", "slurm-farm"}
    code = "import slurm_farm; print(slurm_farm.Executor('runs').submit(abs, -3).result())"
    assert run("plain/bin/python", "-c", code, env=nothing_else) == "3\n"


def test_the_package_finds_its_program_when_installed_in_a_plain_folder():
    run(PROGRAMS / "pip", "install", "--no-deps", "--target=lib", next(DIST.glob("*.whl")))
    code = "import slurm_farm; print(slurm_farm.Executor('r', local=True).submit(abs, -3).result())"
    assert run(sys.executable, "-c", code, env={**os.environ, "PYTHONPATH": "lib"}) == "3\n"
    assert f"{os.getcwd()}/lib/bin/farm call" in farm("-C", "r", "status", "--all", "--json")


def test_pip_installs_from_git():
    run(sys.executable, "-m", "venv", "built")
    words = ["built/bin/pip", "install", "--no-cache-dir", f"git+file://{REPOSITORY}"]
    run(*words, env={**os.environ, **QUICK_BUILD}, patience=BUILD_SECONDS)
    code = "import slurm_farm; print(slurm_farm.Executor('r', local=True).submit(abs, -3).result())"
    assert run("built/bin/python", "-c", code) == "3\n"


def test_the_command_in_the_message_builds_farm_mpi(slurm, archived_farm):
    write("table.dat", "echo $SLURMD_NODENAME; sleep 2\n" * 8)
    write("farm.toml", 'whole_node = true\nnodes_per_job = 2\nlauncher = "srun --mpi=pmix"')
    run(archived_farm, "init")
    command = run(archived_farm, "submit", "2", code=1).split("`")[1]
    assert command == f"{archived_farm} build-mpi"

    run(*command.split(), env={**os.environ, **QUICK_BUILD}, patience=BUILD_SECONDS)
    run(archived_farm, "submit", "2")
    run(archived_farm, "wait")
    rows = json.loads(run(archived_farm, "status", "--all", "--json"))["rows"]
    assert {run(archived_farm, "log", str(it["id"]), "--stdout") for it in rows} == {"n1\n", "n2\n"}


def test_the_program_runs_on_glibc_2_17(slurm, old_farm):
    write("no-first-line", "echo ran without a first line")
    write("worker-library", "#!/bin/sh\ngrep -m 1 -o 'libc-[0-9.]*so' /proc/$PPID/maps")
    for program in ("no-first-line", "worker-library"):
        os.chmod(program, 0o755)
    shutil.copy("no-first-line", "not-executable")
    os.chmod("not-executable", 0o644)
    write("table.dat", "../worker-library\n../no-first-line\n../not-executable\n../missing\n")
    run(old_farm, "init")
    run(old_farm, "submit", "1", "-auto")
    run(old_farm, "wait", code=1)

    rows = json.loads(run(old_farm, "status", "--all", "--json"))["rows"]
    assert [row["exit_code"] for row in rows] == [0, 0, 126, 127]
    assert run(old_farm, "log", "--all", "--prefix").splitlines() == [
        "1:libc-2.17.so",
        "2:ran without a first line",
        "3:bash: line 1: ../not-executable: Permission denied",
        "4:bash: line 1: ../missing: No such file or directory",
    ]


def test_ctrl_z_stops_a_run_on_glibc_2_17(old_farm):
    write("table.dat", "touch ../started; until test -e ../go; do sleep 0.1; done\n")
    # Linux ignores Ctrl-Z in a group that has a session to itself.
    with subprocess.Popen([old_farm, "run"], preexec_fn=os.setpgrp) as process:
        try:
            wait_until(Path("started").exists)
            process.send_signal(signal.SIGTSTP)
            wait_until(lambda: "(stopped)" in Path(f"/proc/{process.pid}/status").read_text())
        finally:
            Path("go").touch()
            process.send_signal(signal.SIGCONT)
    assert process.returncode == 0
