"""Tests of the installed wheel. scripts/test-wheel runs them, with no environment activated."""

import os
import subprocess
import tempfile

import pytest
from support import REPOSITORY, wait_until

import slurm_farm


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # An empty configuration keeps a stray command away from this machine's own Slurm.
    monkeypatch.setenv("SLURM_CONF", os.devnull)


@pytest.fixture
def slurm(monkeypatch):
    """Two nodes, each with four CPUs, 16 GB and two GPUs."""
    script = REPOSITORY / "scripts/test-cluster"
    with tempfile.TemporaryDirectory(prefix="farm-test-", dir="/tmp") as directory:
        subprocess.run([script, "start", directory], check=True)
        monkeypatch.setenv("SLURM_CONF", f"{directory}/slurm.conf")
        yield
        subprocess.run([script, "stop", directory], check=True)


@pytest.fixture
def pool():
    """One slot on this machine."""
    with slurm_farm.Executor("runs", local=True) as executor:
        yield executor
        # A test that has failed must not leave a call waiting.
        open("all-gates", "w").close()


@pytest.fixture
def settle(slurm):
    def is_empty():
        return not subprocess.check_output(["squeue", "--noheader"])

    return lambda: wait_until(is_empty)
