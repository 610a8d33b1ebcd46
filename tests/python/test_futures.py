"""The executor behaves as the standard library's do."""

import concurrent.futures as futures
import dataclasses
import fractions
import functools
import io
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import numpy
import pandas
import pytest
from support import (
    await_gate,
    farm,
    finish,
    gate,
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


def test_submit_and_map_take_lambdas_closures_and_any_keyword(pool):
    offset = 10
    assert isinstance(pool, futures.Executor)
    assert pool.submit(lambda fn, self: fn + self + offset, fn=1, self=2).result() == 13
    assert list(pool.map(pow, [2, 3, 4], [5, 2])) == [32, 9]
    assert list(pool.map(abs, [])) == []


def test_chunks_make_fewer_cases(pool):
    assert list(pool.map(divmod, range(7), [2] * 7, chunksize=3)) == [
        divmod(n, 2) for n in range(7)
    ]
    assert status()["cases"]["total"] == 3


def test_wait_and_as_completed_give_futures_as_they_end():
    with slurm_farm.Executor("runs", jobs=2, local=True) as pool:
        slow, quick = pool.submit(gate, "slow"), pool.submit(note, "quick")
        assert futures.wait([slow, quick], return_when=futures.FIRST_COMPLETED).done == {quick}
        with pytest.raises(futures.TimeoutError):
            slow.result(timeout=0.01)
        open_gate("slow")
        assert {it.result() for it in futures.as_completed([slow, quick])} == {"slow", "quick"}


def test_a_running_call_cannot_be_cancelled_and_a_cancelled_one_never_starts(pool):
    first, second, third = pool.submit(gate, "first"), *(pool.submit(note, n) for n in (2, 3))
    await_gate("first")
    wait_until(first.running)
    assert not first.cancel() and not second.running()

    assert second.cancel() and second.cancel()
    open_gate("first")

    assert len(futures.wait([first, second, third]).done) == 3
    with pytest.raises(futures.CancelledError):
        second.result()
    pool.shutdown()
    assert notes() == ["3", "first"]
    assert status()["cases"]["withdrawn"] == 1


def test_shutdown_can_cancel_what_has_not_started_and_can_be_repeated(pool):
    first, rest = pool.submit(gate, "first"), [pool.submit(note, n) for n in range(200)]
    wait_until(first.running)
    pool.shutdown(wait=False, cancel_futures=True)
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(abs, 1)
    open_gate("first")
    pool.shutdown()
    pool.shutdown()
    assert first.result(timeout=0) == "first" and all(it.cancelled() for it in rest)
    assert notes() == ["first"]
    wait_until(lambda: not processes_in("runs"))


def test_a_map_that_times_out_cancels_the_rest(pool):
    running = pool.submit(gate, "first")
    with pytest.raises(futures.TimeoutError):
        next(pool.map(note, range(3), timeout=0.1))
    open_gate("first")
    pool.shutdown()
    # Python 3.9's own map spares the call that it was waiting for.
    spared = ["0"] if sys.version_info < (3, 10) else []
    assert (running.result(), notes()) == ("first", [*spared, "first"])


def test_a_callback_can_submit(pool):
    later = futures.Future()
    pool.submit(gate, "go").add_done_callback(lambda _: later.set_result(pool.submit(abs, -2)))
    open_gate("go")
    assert later.result().result() == 2


def test_a_script_that_ends_without_a_shutdown_waits_for_its_calls():
    write(
        "script.py",
        """
        import slurm_farm
        slurm_farm.Executor("runs", local=True).submit(abs, -7).add_done_callback(
            lambda future: print(future.result())
        )
        """,
    )
    assert finish(start_python("script.py")) == "7\n"


def test_an_exception_comes_back_as_itself_with_its_traceback(pool):
    class Diverged(OSError):
        def __init__(self, step, *, loss):
            super().__init__(5, f"at step {step}")
            self.loss = loss

    def train():
        raise Diverged(3, loss=9.5) from KeyError("rate")

    error = pool.submit(train).exception()
    assert type(error) is Diverged and (error.errno, error.loss) == (5, 9.5)
    printed = "".join(traceback.format_exception(type(error), error, None))
    assert "KeyError: 'rate'" in printed and "in case 1, on " in printed
    assert f'File "{__file__}"' in printed and "raise Diverged(3, loss=9.5)" in printed
    assert pool.submit(sys.exit, 4).exception().code == 4
    assert "at step 3" in farm("-C", "runs", "status", "-f")


def test_what_cannot_be_pickled_fails_only_its_own_call(pool):
    def raise_with_lock():
        raise ValueError("no good", threading.Lock())

    calls = [pool.submit(id, threading.Lock()), pool.submit(threading.Lock)]
    assert all("cannot pickle" in str(it.exception()) for it in calls)
    with pytest.raises(slurm_farm.FarmError, match=r"the call raised `ValueError.*no good"):
        pool.submit(raise_with_lock).result()
    assert pool.submit(abs, -1).result() == 1


def test_a_call_that_dies_says_how_and_the_next_one_runs(pool):
    def die_beside_a_child():
        if os.fork() == 0:
            time.sleep(600)
        os.kill(os.getpid(), signal.SIGKILL)

    deaths = {
        r"was killed by signal 9 \(SIGKILL\)": pool.submit(die_beside_a_child),
        r"signal 6 \(SIGABRT\)": pool.submit(os.abort),
        "ended without a result, with exit code 3": pool.submit(os._exit, 3),
        "exited in the middle of the call": pool.submit(os._exit, 0),
        "was killed after a timeout": pool.with_request(time="1s").submit(time.sleep, 600),
    }
    for words, future in deaths.items():
        with pytest.raises(slurm_farm.CallKilled, match=words):
            future.result()
    assert pool.submit(abs, -1).result() == 1


def test_a_withdrawal_by_hand_ends_the_interpreter(pool):
    pid = pool.submit(os.getpid).result()
    future = pool.submit(gate, "never")
    await_gate("never")
    farm("-C", "runs", "kill", "--only", "2")
    with pytest.raises(slurm_farm.CallKilled, match="withdrawn"):
        future.result()
    wait_until(lambda: not os.path.exists(f"/proc/{pid}"))


def test_a_kill_of_the_farm_breaks_the_executor(pool):
    calls = [pool.submit(gate, "never"), pool.submit(abs, 1)]
    await_gate("never")
    farm("-C", "runs", "kill")
    assert all(isinstance(it.exception(), futures.BrokenExecutor) for it in calls)
    with pytest.raises(futures.BrokenExecutor, match="the farm has stopped"):
        pool.submit(abs, 1)


def test_calls_share_an_interpreter_but_not_its_output_or_directory(pool):
    def look(word):
        print(word)
        found = os.getpid(), os.getcwd(), os.environ["ID"], sys.executable
        os.chdir("/")
        return found

    first, second = pool.map(look, ["one", "two"])
    assert first == (second[0], os.getcwd(), "1", sys.executable)
    assert second[1:3] == (os.getcwd(), "2")
    assert [farm("-C", "runs", "log", n, "--stdout") for n in "12"] == ["one\n", "two\n"]


def test_a_call_can_do_with_stdout_what_a_script_can(pool):
    def rewrap():
        sys.stdout.reconfigure(encoding="utf-8")
        sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")
        print("é", end="")

    calls = [pool.submit(it) for it in (rewrap, lambda: sys.stdout.close(), lambda: print("b"))]
    assert [it.result() for it in calls] == [None] * 3
    assert [farm("-C", "runs", "log", n, "--stdout").strip() for n in "13"] == ["é", "b"]


def test_a_function_with_a_cache_is_sent(pool):
    @functools.lru_cache(maxsize=50)
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    assert pool.submit(fibonacci, 80).result() == 23416728348467685


def test_what_only_looks_like_a_number_is_a_value_like_any_other(pool):
    values = [numpy.timedelta64(1, "D"), fractions.Fraction(10**400, 3), 10**400]
    assert list(pool.map(lambda it: it, values)) == values


def test_an_interpreter_leaves_after_a_call_that_has_left_a_process_or_much_memory(pool):
    def leave_process():
        sys.child = subprocess.Popen(["sleep", "600"])
        return os.getpid()

    def keep_memory():
        sys.kept = b"x" * (300 << 20)
        return os.getpid()

    calls = [pool.submit(it) for it in (leave_process, os.getpid, keep_memory, os.getpid)]
    first, second, third, fourth = (it.result() for it in calls)
    assert first != second == third != fourth


def test_a_call_has_its_arguments_as_they_were_and_gives_back_the_callers_classes(pool):
    @dataclasses.dataclass
    class Point:
        values: list

    point = Point([1])
    future = pool.submit(lambda it: [it, Point([2])], point)
    point.values.append(5)
    assert future.result() == [Point([1]), Point([2])]


def test_files_do_not_grow_with_calls_and_a_shared_array_is_stored_once(pool):
    def change(array, n):
        array[0] += n
        return array[0]

    array = numpy.zeros(1 << 17)
    assert list(pool.map(change, [array, array[::2]] * 500, range(1000))) == list(range(1000))
    assert len(list(Path("runs").rglob("*"))) < 100
    assert sum(it.stat().st_size for it in Path("runs").rglob("*.calls")) < 2 * array.nbytes


def test_results_have_the_numbers_that_calls_took_and_gave(pool):
    def train(rate, token, *, epochs):
        print("epoch 1", end="")
        return {"loss": numpy.float32(rate) * epochs, "model": object}

    rates = [0.5, numpy.float64(2), float("inf")]
    futures.wait([pool.submit(train, it, "secret", epochs=2) for it in rates])
    table = pandas.DataFrame(slurm_farm.results("runs"))
    assert list(table["loss"]) == [1, 4, float("inf")]
    assert [float(it) for it in table["rate"]] == rates
    assert "secret" not in farm("-C", "runs", "status", "--all")


def test_results_tell_the_versions_of_a_function_apart(pool):
    futures.wait([pool.submit(it, n) for it in (lambda n: n, lambda n: -n) for n in (1, 2)])
    first, second, third, fourth = (row["version"] for row in slurm_farm.results("runs"))
    assert first == second != third == fourth


def test_the_same_code_runs_on_a_machine_without_slurm_and_in_any_directory():
    write(
        "script.py",
        """
        import os, slurm_farm
        with slurm_farm.Executor("it's #1 $HOME/runs", jobs=2, sbatch=["--time=3:00:00"]) as pool:
            large = pool.with_request(cpus=64, gpus=1)
            print(large.submit(os.getenv, "OMP_NUM_THREADS").result())
        """,
    )
    assert finish(start_python("script.py", PATH="/nowhere")) == "2\n"


def test_mistakes_are_named(pool):
    with pytest.raises(ValueError, match="jobs must be"):
        slurm_farm.Executor("other", jobs=0)
    with pytest.raises(ValueError, match="is no amount"):
        pool.with_request(mem="1G\ntouch injected")
    with pytest.raises(TypeError, match="has no unit"):
        pool.with_request(time=30)
    wrong, right = pool.with_request(mem="much").submit(abs, 1), pool.submit(abs, -1)
    assert "mem=much is no amount of memory" in str(wrong.exception()) and right.result() == 1


def test_a_farm_of_other_cases_is_left_alone():
    farm("init", "study")
    settings = Path("study/farm.toml").read_text()
    with pytest.raises(slurm_farm.FarmError, match="has cases that are no calls"):
        slurm_farm.Executor("study", local=True)
    assert Path("study/farm.toml").read_text() == settings
