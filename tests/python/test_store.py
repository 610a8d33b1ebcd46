"""The stored calls and results of a release, which every later one must read. Never edit them."""

import pickle
from pathlib import Path

from slurm_farm import _lines, _pickles, _store

CALLS = (
    b'["/study", ["/lib"]]'
    b"cbuiltins\nabs\n}\x86."
    b"(I-3\nt}\x86}\x86."
    b"+[[[0, 20]], [[20, 17]], [[37, 4], [41, 7]], false]\n"
)
# The caller's class `function.Stop`, raised with the argument 7.
EXCEPTION = (
    b"cslurm_farm._pickles\nrebuild_exception\n"
    b"(cslurm_farm._pickles\ncallers_class\n(Vfunction.Stop\ntR(I7\nttR."
)


def store(name, content):
    Path(name).write_bytes(content)
    Path(name).chmod(0o600)


def test_a_queued_call_still_runs():
    store("0a.calls", CALLS)
    address, key = _lines.parse("/env/farm call /env/python call=0a:48:5f-2 function=abs")
    call = _store.read_call(Path(), address)
    assert (key, call.directory, call.search_path) == ("5f-2", "/study", ["/lib"])
    assert _pickles.load_part(call.function) == (abs, {})
    assert _pickles.load_part(call.arguments) == (((-3,), {}), {})


def test_results_are_read_past_a_torn_one():
    store("w.values", b"I3torn\n.")
    store("w.index", b"\n[1]\n\n[1, false, 12\n[2]\n\n[2, false, 3343676967, [[0, 2], [6, 2]]]\n")
    results = _store.Results(Path())
    assert results.read(1, has_raised=False) is None and results.has_started(1)
    assert _pickles.load_value(results.read(2, has_raised=False), {}) == 3


def test_an_exception_names_the_callers_class():
    class Stop(Exception):
        pass

    error = _pickles.load_error(pickle.dumps(("in case 1", EXCEPTION)), {"function.Stop": Stop})
    assert (type(error), error.args, str(error.__cause__)) == (Stop, (7,), "in case 1")
