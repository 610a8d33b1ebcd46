"""Pushes cases to a farm, keeps jobs coming for them, and reports their ends.

The executor and the Snakemake plugin each have one driver. It decides nothing about where or when a
case runs. Its thread does all the work, and other threads only leave orders for it.
"""

from __future__ import annotations

import atexit
import contextlib
import selectors
import socket
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor
from typing import Any

from ._errors import FarmError
from ._events import Event, Events
from ._farm import OpenFarm
from ._program import log
from ._request import Request

# The seconds between questions to Slurm on whether the farm lives. They start at the first, while
# a case has no job to count on, and double up to the second.
CHECK_PAUSES = (0.25, 60.0)
# The seconds for which a loop of submits may go on before its cases are pushed together.
GATHERING = 0.02


class Case(ABC):
    """A command that someone waits for. The driver's thread calls `end` or `lose`."""

    def __init__(self, command: str, request: Request) -> None:
        self.command = command
        self.request = request
        # Set it beforehand to take over a case of an earlier driver, if that can still succeed.
        self.id: int | None = None

    @abstractmethod
    def end(self, event: Event) -> None:
        """The case has succeeded, failed or been withdrawn."""

    @abstractmethod
    def lose(self, error: Exception) -> None:
        """The case will not run to its end."""


class Driver:
    def __init__(
        self,
        farm: OpenFarm,
        before_push: Callable[[], None] = lambda: None,
        after_close: Callable[[], None] = lambda: None,
    ) -> None:
        self._farm = farm
        self._before_push, self._after_close = before_push, after_close
        self._events = Events(farm)
        self._orders: deque[Callable[[], None]] = deque()
        self._bell, self._ringer = socket.socketpair()
        self._ringer.setblocking(False)
        self._lock = threading.RLock()
        self._thread = threading.Thread(target=self._serve, name="slurm_farm", daemon=True)
        # Why the driver can do no more. Its thread then fails every case, and ends.
        self.broken: BrokenExecutor | None = None

        self._new: dict[Case, None] = {}
        self._awaited: dict[int, Case] = {}
        # The awaited cases that no job is known to come for.
        self._unserved: set[int] = set()
        # The awaited cases whose requests have yet to be compared with the jobs.
        self._unchecked: list[Case] = []
        self._unwanted: set[int] = set()
        # The state of each case that nobody waits for.
        self._others: dict[int, str] = {}
        # Why a request fits no job of this round, or None if it does.
        self._misfits: dict[Request, FarmError | None] = {}
        self._warnings: set[str] = set()
        self._has_round = self._has_taken_over = self._was_live = False
        self._is_finishing = self._is_leaving = False
        self._check_at, self._check_pause = 0.0, CHECK_PAUSES[0]

    def read_cases(self) -> list[dict[str, Any]]:
        """Returns the rows of `farm status --all`. No later event is missed, and none is older."""
        self._events.catch_up()
        status = self._farm.status("--all")
        rows: list[dict[str, Any]] = status["rows"]
        self._others = {row["id"]: row["state"] for row in rows}
        return rows

    def start(self) -> None:
        self._thread.start()
        atexit.register(self._at_exit)

    def add(self, case: Case) -> None:
        if not self._order(lambda: self._new.setdefault(case)):
            case.lose(self.broken or FarmError("the driver has left"))

    def withdraw(self, case: Case) -> None:
        self._order(lambda: self._drop(case))

    def discard(self, case_id: int) -> None:
        """Withdraws an earlier driver's case."""
        self._order(lambda: self._unwanted.add(case_id))

    def finish(self, *, wait: bool) -> None:
        """Closes the farm once every case has ended."""
        self._order(lambda: setattr(self, "_is_finishing", True))
        if wait:
            self._thread.join()

    def leave(self) -> int:
        """Closes the farm now, and returns how many cases go on without a driver."""
        self._order(lambda: setattr(self, "_is_leaving", True))
        self._thread.join()
        return len(self._awaited)

    def _at_exit(self) -> None:
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            self.leave()
        self.finish(wait=True)

    def _order(self, order: Callable[[], Any]) -> bool:
        with self._lock:
            if self._ringer.fileno() < 0:
                return False
            self._orders.append(order)
            if len(self._orders) == 1:
                with contextlib.suppress(BlockingIOError):
                    self._ringer.send(b".")
            return True

    # The rest runs in the driver's thread.

    def _serve(self) -> None:
        try:
            while not self._is_done():
                self._wait()
                self._turn()
        except Exception as error:
            is_known = isinstance(error, (FarmError, BrokenExecutor))
            self.broken = BrokenExecutor(str(error) if is_known else f"the driver broke: {error!r}")
            self.broken.__cause__ = None if is_known else error
        with self._lock:
            self._ringer.close()
        self._take_orders()
        for case in [*self._new, *self._awaited.values()]:
            case.lose(self.broken or FarmError("the driver has left, and this case goes on"))
        self._close()

    def _is_done(self) -> bool:
        is_idle = not (self._awaited or self._new or self._orders)
        return self._is_leaving or (self._is_finishing and is_idle)

    def _wait(self) -> None:
        events = self._events.descriptor()
        with selectors.PollSelector() as selector:
            for descriptor in filter(None, [self._bell.fileno(), events]):
                selector.register(descriptor, selectors.EVENT_READ)
            # A local run that is killed gives no event, and is cheap to look for.
            pause = min(max(self._check_at - time.monotonic(), 0), 1) if self._awaited else None
            ready = [key.fd for key, _ in selector.select(pause)]
        if self._bell.fileno() in ready:
            self._bell.recv(1 << 12)
            time.sleep(GATHERING)
        if events is not None and events in ready:
            news = self._events.read(events)
            self._report(news or [])
            if news is None:
                self._check_soon()
        if self._farm.has_lost_local_run():
            self._check_soon()

    def _turn(self) -> None:
        self._take_orders()
        self._push(self._join_earlier_cases())
        if self._awaited and time.monotonic() >= self._check_at:
            self._check()
        if self._was_live:
            self._refuse_misfits()
        self._withdraw_unwanted()

    def _take_orders(self) -> None:
        with self._lock:
            orders, self._orders = self._orders, deque()
        for order in orders:
            order()

    def _drop(self, case: Case) -> None:
        self._new.pop(case, None)
        if case.id is not None:
            self._awaited.pop(case.id, None)
            self._unwanted.add(case.id)

    def _join_earlier_cases(self) -> dict[Request, list[Case]]:
        """Returns the new cases that have to be pushed."""
        to_push: dict[Request, list[Case]] = defaultdict(list)
        for case in list(self._new):
            if self._state_of(case) != "succeeded":
                self._take_over()
            state = self._state_of(case)
            if case.id is None:
                to_push[case.request].append(case)
            elif state == "succeeded":
                del self._new[case]
                case.end(Event(case.id, state))
            elif state in ("pending", "running") and self._was_live:
                del self._others[case.id]
                self._await(case, case.id, is_served=True)
            else:
                self._unwanted.add(case.id)
                to_push[case.request].append(case)
        return to_push

    def _state_of(self, case: Case) -> str | None:
        """The state of the earlier case that this one may take over."""
        return None if case.id is None else self._others.get(case.id)

    def _take_over(self) -> None:
        """Learns, once, what an earlier driver has left.

        A farm that has no job at work is killed, or a push would revive it with its old settings.
        """
        if self._has_taken_over:
            return
        status = self._farm.status()
        if status["live"] is None and self._farm.is_local:
            raise BrokenExecutor(
                f"{self._farm.directory} may still run elsewhere, which cannot be asked from here\n"
                "help: make new calls where it has run, or give them another directory"
            )
        self._has_taken_over, self._has_round = True, status["rounds"] > 0
        is_spent = status["cases"]["pending"] + status["cases"]["running"] == 0
        self._was_live = status["live"] is not False
        if not self._was_live:
            if status["open"]:
                self._farm.run("kill")
        elif is_spent and not status["open"] and self._farm.has_only_idle_jobs():
            self._farm.run("kill")
            self._was_live = False
        self._report(self._events.catch_up())

    def _push(self, cases: dict[Request, list[Case]]) -> None:
        if cases:
            self._before_push()
        for request, group in cases.items():
            try:
                ids, is_served = self._farm.push([case.command for case in group], request)
            except FarmError as error:
                for case in group:
                    del self._new[case]
                    case.lose(FarmError(str(error).removeprefix("stdin:1: ")))
            else:
                for case, case_id in zip(group, ids):
                    self._await(case, case_id, is_served=is_served)

    def _await(self, case: Case, case_id: int, *, is_served: bool) -> None:
        del self._new[case]
        case.id, self._awaited[case_id] = case_id, case
        self._unchecked.append(case)
        if is_served:
            self._events.follow()
        else:
            self._unserved.add(case_id)
            self._check_soon()

    def _report(self, events: Iterable[Event]) -> None:
        for event in events:
            self._unserved.discard(event.id)
            if self._others.get(event.id) != "succeeded":
                self._others[event.id] = event.state
            if case := self._awaited.pop(event.id, None):
                case.end(event)

    def _check_soon(self) -> None:
        self._check_at, self._check_pause = 0.0, CHECK_PAUSES[0]

    def _check(self) -> None:
        """Asks whether the farm lives. If not, starts it for the cases that have had no job."""
        status = self._farm.status()
        if status["live"] is False:
            self._was_live = False
            self._report(self._events.catch_up())
            self._give_up_on_served(status["stuck"])
            if self._awaited:
                self._begin_round()
        for queued in status["queued"]:
            self._warn_once(queued["fix"] and f"{queued['explanation']}; {queued['fix']}")
        if self._awaited:
            self._events.follow()
        pause = self._check_pause if self._unserved else CHECK_PAUSES[1]
        self._check_at = time.monotonic() + pause
        self._check_pause = min(2 * pause, CHECK_PAUSES[1])

    def _give_up_on_served(self, stuck: list[str]) -> None:
        """Fails the cases that a stopped farm has left. If none is stuck, the driver breaks."""
        stranded = [case for id_, case in self._awaited.items() if id_ not in self._unserved]
        if stranded and not stuck:
            raise BrokenExecutor(f"the farm has stopped:\n{self._farm.run('status').strip()}")
        for case in stranded:
            self._drop(case)
            case.lose(FarmError(f"case {case.id} cannot finish: {'; '.join(stuck)}"))

    def _begin_round(self) -> None:
        # A new round would run every case that has not succeeded.
        self._unwanted.update(self._others)
        self._withdraw_unwanted()
        self._farm.begin_round()
        self._has_round = self._was_live = True
        self._unserved.clear()
        self._misfits.clear()

    def _refuse_misfits(self) -> None:
        """Gives up at once on the new cases that no job can hold."""
        unchecked, self._unchecked = self._unchecked, []
        for case in (it for it in unchecked if it.id in self._awaited):
            if case.request not in self._misfits:
                try:
                    self._farm.check(case.request)
                    self._misfits[case.request] = None
                except FarmError as error:
                    self._misfits[case.request] = error
            if misfit := self._misfits[case.request]:
                self._drop(case)
                case.lose(FarmError(str(misfit).replace("command 1", f"case {case.id}")))

    def _withdraw_unwanted(self) -> None:
        if not self._has_round:
            return
        ids = [
            it for it in self._unwanted if self._others.get(it) not in ("succeeded", "withdrawn")
        ]
        self._unwanted.clear()
        self._others.update(dict.fromkeys(ids, "withdrawn"))
        try:
            self._farm.withdraw(ids)
        except FarmError as error:
            log.warning("farm: cases that nobody waits for may still run: %s", error)

    def _warn_once(self, warning: str | None) -> None:
        if warning and warning not in self._warnings:
            self._warnings.add(warning)
            log.warning("farm: %s", warning)

    def _close(self) -> None:
        self._events.stop()
        self._bell.close()
        self._after_close()
        atexit.unregister(self._at_exit)
        if not self._has_round:
            return
        try:
            self._farm.run("close")
        except FarmError as error:
            log.warning("farm: idle jobs may stay for a while: %s", error)
            return
        # A caller may delete the directory next.
        if not self._awaited and not {"pending", "running"} & set(self._others.values()):
            self._farm.await_local_run()
