"""Runs calls in a job, one after another. src/job/call/ starts it, and explains the arrangement."""

from __future__ import annotations

import contextlib
import ctypes
import json
import numbers
import os
import socket
import sys
import traceback
from pathlib import Path

from . import _lines, _pickles, _store
from ._errors import RAISED

# An interpreter that has grown by this many bytes since its first call gives them back by leaving.
MOST_GROWTH = 256 << 20
MOST_COLUMNS = 100


class Interpreter:
    def __init__(self) -> None:
        self._folder = _store.folder_of(Path(os.environ["FARM_DIR"]))
        self._results = _store.ResultWriter(self._folder, os.environ["FARM_WORKER"])
        self._c_library = ctypes.CDLL(None)
        self._first_size: int | None = None
        self._is_last = False

    def serve(self) -> None:
        keeper, pid = socket.socket(fileno=os.dup(0)), os.getpid()
        _redirect(0, os.devnull)
        for line in keeper.makefile():
            order = json.loads(line)
            self._join(order["case"])
            os.environ.update(order["variables"])
            code = self._run(order["address"], int(order["variables"]["ID"]))
            self._flush()
            if os.getpid() != pid:
                os._exit(code)  # The call has forked, and its child has returned too.
            stays = self._can_stay()
            if stays:
                self._part()
            keeper.sendall(bytes([code, stays]))

    def _join(self, case: int) -> None:
        """Becomes a part of the case that is this process."""
        os.setpgid(0, os.getpgid(case))
        for descriptor in (1, 2):
            _redirect(descriptor, f"/proc/{case}/fd/{descriptor}")
        stdout = open(1, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        sys.stdout = sys.__stdout__ = stdout  # type: ignore[misc]

    def _part(self) -> None:
        for descriptor in (1, 2):
            _redirect(descriptor, os.devnull)
        os.setpgid(0, 0)

    def _run(self, word: str, case: int) -> int:
        """Returns the case's exit code. An error of this code itself ends the interpreter."""
        found = _lines.parse(word)
        if found is None:
            raise ValueError(f"{word} is not the address of a call")
        # A start is noted first, so that a driver which cancels the call sees it or is in time.
        self._results.note_start(case)
        call = _store.read_call(self._folder, found[0])
        if call is None:
            print("The call has been cancelled.", file=sys.stderr)
            return RAISED
        self._is_last = call.is_last
        os.chdir(call.directory)
        sys.path[:] = call.search_path

        classes: _pickles.Classes = {}
        try:
            function, of_function = _pickles.load_part(call.function)
            (args, kwargs), of_arguments = _pickles.load_part(call.arguments)
            classes = {**of_function, **of_arguments}
            value = function(*args, **kwargs)
            result = _pickles.dump_value(value, classes)
        except BaseException as error:
            # This frame is of no interest to the user.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            traceback.print_exception(type(error), error, error.__traceback__)
            result = _pickles.dump_error(error, classes, f"case {case}, on {socket.gethostname()}")
            self._results.add(case, result, has_raised=True)
            return RAISED
        self._results.add(case, result, has_raised=False)
        if line := _line_for_results(value):
            self._flush()
            # The call may have left a line unfinished.
            os.write(1, f"\n{line}\n".encode())
        return 0

    def _flush(self) -> None:
        for stream in (sys.stdout, sys.__stdout__, sys.__stderr__):
            # The call may have closed a stream, or put anything in its place.
            with contextlib.suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        self._c_library.fflush(None)

    def _can_stay(self) -> bool:
        """The worker ends what a case leaves running, which a later call might count on."""
        size = _resident_bytes()
        self._first_size = self._first_size or size
        has_grown = size - self._first_size > MOST_GROWTH
        return not (self._is_last or has_grown or _has_children())


def _redirect(descriptor: int, path: str) -> None:
    opened = os.open(path, os.O_WRONLY if descriptor else os.O_RDONLY)
    os.dup2(opened, descriptor)
    os.close(opened)


def _resident_bytes() -> int:
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _line_for_results(value: object) -> str | None:
    """A number, or the numbers in a dict, as `farm results` reads them."""
    if type(value) is not dict:
        number = _number(value)
        return None if number is None else str(number)
    if len(value) > MOST_COLUMNS:
        return None
    cells = {name: _number(it) for name, it in value.items() if isinstance(name, str)}
    found = {name: number for name, number in cells.items() if number is not None}
    return json.dumps(found) if found else None


def _number(value: object) -> float | None:
    if not _lines.is_short_number(value):
        return None
    return int(value) if isinstance(value, numbers.Integral) else float(value)  # type: ignore[arg-type]


if __name__ == "__main__":
    Interpreter().serve()
