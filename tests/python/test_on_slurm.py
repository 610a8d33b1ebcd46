"""What only jobs can show."""

import os
import sys
import time
from concurrent.futures import BrokenExecutor

import pytest
from support import (
    PROGRAMS,
    await_gate,
    gate,
    jobs_that_ran,
    notes,
    open_gate,
    run,
    status,
    wait_until,
    write,
)

import slurm_farm

pytestmark = pytest.mark.usefixtures("slurm")


def test_calls_fill_the_jobs_which_use_this_python_and_then_leave(settle):
    with slurm_farm.Executor("runs", jobs=2, sbatch=["--time=5", "--cpus-per-task=2"]) as pool:
        gates = [pool.submit(gate, "all") for _ in range(4)]
        wait_until(lambda: len(notes()) == 4)
        open_gate("all")
        assert list(pool.map(lambda n: (n, sys.prefix), range(300))) == [
            (n, sys.prefix) for n in range(300)
        ]
    settle()
    assert [it.result() for it in gates] == ["all"] * 4
    assert status()["complete"] and len(jobs_that_ran()) == 2


def test_a_job_keeps_to_one_node_or_says_how_to_build_what_several_need():
    with slurm_farm.Executor("runs", sbatch="--ntasks=4") as pool:
        assert pool.submit(os.getenv, "SLURM_JOB_NUM_NODES").result() == "1"
    with slurm_farm.Executor("wide", sbatch="--nodes=2") as pool:
        assert f"`{PROGRAMS}/farm build-mpi`" in str(pool.submit(abs, 1).exception())


def test_many_exceptions_do_not_make_farm_give_up_on_the_node():
    with slurm_farm.Executor("runs") as pool:
        calls = [pool.submit(int, "x") for _ in range(40)]
    assert all(type(it.exception()) is ValueError for it in calls)


def test_calls_get_what_they_ask_for_and_one_that_fits_no_job_fails_at_once():
    def look():
        names = ["OMP_NUM_THREADS", "FARM_MEMORY_MB", "CUDA_VISIBLE_DEVICES"]
        return [os.environ[name] for name in names], os.getpid()

    with slurm_farm.Executor("runs", sbatch="-c 4 --mem=4G --gres=gpu:2", mem="100M") as pool:
        busy = pool.submit(gate, "go")
        with pytest.raises(slurm_farm.FarmError, match=r"(?s)case 2 needs .* use --mem=5G"):
            pool.with_request(mem="5G").submit(look).result()
        large = pool.with_request(cpus=3, mem="2G", gpus=1)
        first, second = large.submit(look), large.submit(look)
        assert first.result()[0] == ["3", "2048", "0"]
        assert first.result()[1] != second.result()[1], "an interpreter has kept its GPU"
        open_gate("go")
    assert busy.result() == "go"


def test_a_refusal_by_sbatch_reaches_the_futures():
    pool = slurm_farm.Executor("runs", sbatch=["--partition=nowhere"])
    with pool, pytest.raises(BrokenExecutor, match="partition"):
        pool.submit(gate, "never").result()

    with slurm_farm.Executor("runs") as pool:
        assert pool.submit(abs, -1).result() == 1
    assert notes() == []


def test_a_broken_job_script_reaches_the_futures():
    os.mkdir("runs")
    write("runs/job_script.sh", "#!/bin/bash\n#SBATCH --time=5\nexit 1\nfarm work\n")
    with slurm_farm.Executor("runs") as pool, pytest.raises(BrokenExecutor, match="farm work"):
        pool.submit(abs, 1).result()


def test_scancel_breaks_the_executor():
    with slurm_farm.Executor("runs") as pool:
        future = pool.submit(gate, "never")
        await_gate("never")
        run("scancel", "--me")
        with pytest.raises(BrokenExecutor, match="cancelled"):
            future.result()


def test_a_call_that_the_time_limit_cuts_off_runs_again_and_one_too_long_says_so():
    def wait_once():
        return os.environ["FARM_ATTEMPT"] == "2" or gate("never")

    os.mkdir("runs")
    write("runs/farm.toml", 'time_reserve = "45s"\nlinger = "1s"\ncutoff = "off"')
    with slurm_farm.Executor("runs", sbatch="--time=1") as pool:
        pool.submit(time.sleep, 5)
        assert pool.submit(wait_once).result() is True
        with pytest.raises(slurm_farm.FarmError, match=r"case 3 cannot finish: .*--time"):
            pool.submit(gate, "never").result()
        assert pool.submit(abs, -1).result() == 1
