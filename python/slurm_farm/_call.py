"""One call in the driver: its case, and the future that the case's end resolves."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from . import _pickles
from ._driver import Case, Driver
from ._errors import RAISED, CallKilled, FarmError
from ._events import Event
from ._program import Program
from ._request import Request
from ._store import Address, Calls, Results

LOG_LINES = 20


class Site(NamedTuple):
    """What all calls of an executor share."""

    farm: Program
    driver: Driver
    calls: Calls
    results: Results


class CallFuture(Future[Any]):
    """A future that finds out whether its call has started only when that matters."""

    def __init__(self, has_started: Callable[[], bool]) -> None:
        super().__init__()
        # None once the future has left the pending state.
        self._has_started: Callable[[], bool] | None = has_started
        self._leaving_lock = threading.Lock()

    def running(self) -> bool:
        if (has_started := self._has_started) and has_started():
            self.leave_pending()
        return super().running()

    def cancel(self) -> bool:
        return not self.running() and super().cancel()

    def leave_pending(self) -> bool:
        """Marks it as running. If it was cancelled, tells `wait` so and returns False."""
        with self._leaving_lock:
            if self._has_started:
                self.set_running_or_notify_cancel()
                self._has_started = None
            return not self.cancelled()


class Call(Case):
    def __init__(
        self,
        site: Site,
        command: str,
        request: Request,
        classes: _pickles.Classes,
        addresses: list[Address],
    ) -> None:
        """`addresses` are the stored copies of the call: its own, and an earlier driver's."""
        super().__init__(command, request)
        self._site, self._classes, self._addresses = site, classes, addresses
        self._has_run_again = False
        self.future = CallFuture(self._has_started)
        self.future.add_done_callback(self._withdraw_if_cancelled)

    def _has_started(self) -> bool:
        return self.id is not None and self._site.results.has_started(self.id)

    def _withdraw_if_cancelled(self, future: Future[Any]) -> None:
        if future.cancelled():
            self.future.leave_pending()
            # The withdrawal ends the call in any case.
            with contextlib.suppress(OSError, FarmError):
                for address in self._addresses:
                    self._site.calls.cancel(address)
            self._site.driver.withdraw(self)

    def lose(self, error: BaseException) -> None:
        if self.future.leave_pending():
            self.future.set_exception(error)

    def end(self, event: Event) -> None:
        if not self.future.leave_pending():
            return
        try:
            if event.state != "succeeded":
                self.lose(self._error_of(event))
            elif (result := self._site.results.read(event.id, has_raised=False)) is None:
                self._run_again(event)
            else:
                self.future.set_result(_pickles.load_value(result, self._classes))
        except BaseException as error:  # Unpickling can raise anything.
            if self.future.done():
                raise
            self.lose(error)

    def _run_again(self, event: Event) -> None:
        """A crash of a node can lose a result whose success is on record."""
        if self._has_run_again:
            raise FarmError(f"the result of case {event.id} has been lost or damaged twice")
        self._has_run_again, self.id = True, None
        self._site.driver.add(self)

    def _error_of(self, event: Event) -> BaseException:
        farm = self._site.farm
        if event.state == "withdrawn":
            return CallKilled(f"case {event.id} was withdrawn with `farm kill --only`")
        if event.exit_code == RAISED and (
            result := self._site.results.read(event.id, has_raised=True)
        ):
            return _pickles.load_error(result, self._classes)
        message = f"case {event.id} {_fate_of(event)}"
        if event.exit_code is not None and event.exit_code <= 128:
            lines = farm.run("log", str(event.id), "--stderr").splitlines()
            message = "\n".join([message, *lines[-LOG_LINES:]])
        return CallKilled(f"{message}\nhelp: {farm.to_type(f'log {event.id}')} has its output")


def _fate_of(event: Event) -> str:
    if event.cause == "an out-of-memory kill":
        return "ran out of memory and was killed; give the jobs more, as with --mem in sbatch"
    # `farm call` reports its interpreter's signal as a shell would.
    number = event.signal or (event.exit_code or 0) - 128
    if number in list(signal.Signals):
        return f"was killed by signal {number} ({signal.Signals(number).name})"
    verb = "was killed after" if event.exit_code is None else "ended without a result, with"
    return f"{verb} {event.cause}"
