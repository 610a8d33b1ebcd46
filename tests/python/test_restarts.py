"""The driver may die, and a later run of the script computes nothing twice."""

import os
import signal
import stat
from pathlib import Path

import pytest
from support import (
    await_gate,
    farm,
    finish,
    gate,
    jobs_that_ran,
    note,
    notes,
    open_gate,
    processes_in,
    start_python,
    status,
    wait_until,
    write,
)

import slurm_farm

SCRIPT = """
import dataclasses, sys
import slurm_farm
from support import gate, note

@dataclasses.dataclass(frozen=True)
class Answer:
    word: str

def work(word, options):
    return Answer(gate(word) if word == "slow" else note(word))

with slurm_farm.Executor("runs", local=sys.argv[1] == "local") as pool:
    words = ["same", "same", "slow", "last"]
    calls = [pool.submit(work, word, {"a", "b", "c", "d"}) for word in words]
    note(sys.argv[2])
    assert [call.result() for call in calls] == [Answer(word) for word in words]
"""
ONCE = ["last", "same", "same", "slow"]


@pytest.fixture(params=["local", "slurm"])
def place(request):
    if request.param == "slurm":
        request.getfixturevalue("slurm")
    os.mkdir("runs")
    write("runs/farm.toml", 'linger = "1s"')
    write("script.py", SCRIPT)
    return request.param


def start_driver(place, number):
    return start_python("script.py", place, f"driver{number}", PYTHONHASHSEED=str(number))


def calls_made():
    return [word for word in notes() if not word.startswith("driver")]


def test_a_second_run_gets_the_results_and_joins_the_running_call(place):
    first = start_driver(place, 1)
    await_gate("slow")
    first.kill()
    finish(first, -signal.SIGKILL)

    write("script.py", f"# A new line moves all the others.\n{SCRIPT}")
    second = start_driver(place, 2)
    await_gate("driver2")
    open_gate("slow")
    finish(second)
    assert (calls_made(), status()["cases"]["total"]) == (ONCE, 4)


def test_jobs_without_a_driver_finish_and_leave_and_a_later_run_needs_none(place):
    first = start_driver(place, 1)
    await_gate("slow")
    await_gate("driver1")
    wait_until(lambda: status()["cases"]["total"] == 4)
    first.kill()
    finish(first, -signal.SIGKILL)
    open_gate("slow")
    wait_until(lambda: status()["live"] is False and not processes_in("runs"))

    finish(start_driver(place, 2))
    assert (calls_made(), status()["rounds"]) == (ONCE, 1)


def test_a_call_that_ends_while_the_next_driver_gets_ready_is_not_repeated(place):
    waits = 'gate("ready") if sys.argv[2] == "driver2" else None\n    words ='
    write("script.py", SCRIPT.replace("words =", waits))
    first = start_driver(place, 1)
    await_gate("slow")
    wait_until(lambda: status()["cases"]["total"] == 4)
    first.kill()
    finish(first, -signal.SIGKILL)

    second = start_driver(place, 2)
    await_gate("ready")
    open_gate("slow")
    wait_until(lambda: status()["live"] is False)
    open_gate("ready")
    finish(second)
    assert calls_made() == sorted([*ONCE, "ready"])


def test_calls_that_never_had_a_job_do_not_run_beside_those_of_the_next_run(slurm):
    with slurm_farm.Executor("runs", sbatch="--partition=none") as pool:
        assert pool.submit(note, "a").exception()
    assert run_all(note, ["a"]) == ["a"]
    assert (notes(), status()["cases"]["total"]) == (["a"], 1)


def test_after_a_kill_of_everything_only_unfinished_calls_run(place):
    first = start_driver(place, 1)
    await_gate("slow")
    farm("-C", "runs", "kill")
    assert "BrokenExecutor: the farm has stopped" in finish(first, 1)

    open_gate("slow")
    finish(start_driver(place, 2))
    assert calls_made() == [*ONCE, "slow"]


def test_ctrl_c_leaves_the_calls_to_the_jobs(place):
    first = start_driver(place, 1)
    await_gate("slow")
    await_gate("driver1")
    os.killpg(first.pid, signal.SIGINT)
    assert "unfinished calls go on" in finish(first, -signal.SIGINT)

    open_gate("slow")
    finish(start_driver(place, 2))
    assert calls_made() == ONCE


def test_a_driver_that_pauses_gets_new_jobs(place):
    with slurm_farm.Executor("runs", local=place == "local") as pool:
        assert pool.submit(int, "x").exception() and pool.submit(note, 1).result() == 1
        wait_until(lambda: status()["live"] is False)
        assert pool.submit(note, 2).result() == 2
    assert [row["attempts"] for row in status()["rows"]] == [1, 1, 1]


def test_a_later_run_has_its_own_sbatch_arguments(slurm):
    for cpus in (1, 2):
        with slurm_farm.Executor("runs", sbatch=f"--cpus-per-task {cpus}", cpus=cpus) as pool:
            assert pool.submit(lambda _: os.environ["FARM_CPUS"], cpus).result() == str(cpus)
    assert len(jobs_that_ran()) == 2


def test_away_from_its_cluster_a_farm_gives_its_results_and_refuses_new_calls(slurm, monkeypatch):
    with slurm_farm.Executor("runs") as pool:
        pool.submit(note, "a")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "/nowhere")
        old, new = run_all(note, ["a", "b"])
    assert old == "a" and "may still run elsewhere" in str(new)


def run_all(function, arguments):
    with slurm_farm.Executor("runs", local=True) as pool:
        calls = [pool.submit(function, it) for it in arguments]
    return [call.exception() or call.result() for call in calls]


def test_new_and_changed_calls_run_and_old_unfinished_ones_do_not():
    pool = slurm_farm.Executor("runs", local=True)
    assert pool.submit(note, "a").result() == "a"
    pool.submit(gate, "old")
    await_gate("old")
    farm("-C", "runs", "kill")
    pool.shutdown()

    assert run_all(note, ["b", "a", "a"]) == ["b", "a", "a"]
    assert run_all(lambda word: note(word * 2), ["a"]) == ["aa"]
    assert notes() == ["a", "a", "aa", "b", "old"]


def test_a_call_that_has_raised_runs_again():
    (error,) = run_all(Path.read_text, [Path("input")])
    assert isinstance(error, FileNotFoundError)
    write("input", "found")
    assert run_all(Path.read_text, [Path("input")]) == ["found"]
    assert status()["complete"]


def test_a_call_that_cannot_be_digested_runs_again_with_a_warning():
    # A level takes pickle two of Python's thousand frames, and the digest three or more.
    nested = []
    for _ in range(400):
        nested = [nested]
    for _ in range(2):
        with pytest.warns(UserWarning, match="a later run will repeat a call"):
            run_all(lambda _: note("deep"), [nested])
    assert notes() == ["deep", "deep"]


def test_a_result_that_is_damaged_or_lost_is_computed_again():
    assert run_all(note, ["kept", "torn"]) == ["kept", "torn"]
    (values,) = Path("runs").rglob("*.values")
    values.write_bytes(values.read_bytes()[:-2])
    for _ in range(2):
        assert run_all(note, ["kept", "torn"]) == ["kept", "torn"]
    assert notes() == ["kept", "torn", "torn"]


def test_an_edit_of_an_imported_module_reaches_a_live_interpreter(monkeypatch):
    monkeypatch.syspath_prepend(".")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def answer():
        import edited

        return edited.ANSWER

    write("edited.py", "ANSWER = 1")
    with slurm_farm.Executor("runs", local=True) as pool:
        assert pool.submit(answer).result() == 1
        write("edited.py", "ANSWER = 22")
        wait_until(lambda: pool.submit(answer).result() == 22)
    assert len({row["command"].split("call=")[1][:8] for row in status()["rows"]}) == 2


def test_only_the_user_can_write_what_is_unpickled():
    umask = os.umask(0)
    try:
        run_all(note, ["a"])
    finally:
        os.umask(umask)
    folder = Path("runs/.farm/calls")
    assert {stat.S_IMODE(it.stat().st_mode) for it in [folder, *folder.iterdir()]} == {0o700, 0o600}

    next(folder.glob("*.values")).chmod(0o620)
    assert "can be written by others" in str(run_all(note, ["a"])[0])
    folder.chmod(0o770)
    with pytest.raises(slurm_farm.FarmError, match="can be written by others"):
        run_all(note, ["a"])
