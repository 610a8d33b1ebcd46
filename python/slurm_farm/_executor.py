"""`slurm_farm.Executor`, which makes a case of each call."""

from __future__ import annotations

import concurrent.futures
import contextlib
import copy
import functools
import hashlib
import itertools
import os
import sys
import threading
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from . import _lines, _pickles, _store
from ._call import Call, Site
from ._driver import Driver
from ._errors import FarmError
from ._farm import OpenFarm
from ._fingerprint import Fingerprint
from ._program import log
from ._request import Request
from ._sources import Sources
from ._sparing import Sparing

if TYPE_CHECKING:
    from typing_extensions import ParamSpec, Self

    P = ParamSpec("P")
T = TypeVar("T")


class Executor(concurrent.futures.Executor):
    """Runs calls inside a few Slurm jobs, or on this machine if it has no sbatch.

    `directory` becomes a farm, and keeps the results for later runs of the script. Up to `jobs`
    jobs run at a time, each submitted with the arguments in `sbatch`. `cpus`, `mem`, `gpus` and
    `time` are what each call needs. `local` chooses this machine, or Slurm, whatever is installed.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        jobs: int = 1,
        sbatch: str | Sequence[str] = (),
        *,
        cpus: int = 1,
        mem: int | str | None = None,
        gpus: float | None = None,
        time: str | timedelta | None = None,
        local: bool | None = None,
    ) -> None:
        self._request = Request(cpus=cpus, mem=mem, gpus=gpus, time=time)
        self._pool = _Pool(OpenFarm(directory, jobs, sbatch, local=local, usual_cpus=cpus))

    def with_request(
        self,
        *,
        cpus: int | None = None,
        mem: int | str | None = None,
        gpus: float | None = None,
        time: str | timedelta | None = None,
    ) -> Self:
        """Returns this executor under another request. The two share their jobs and shutdown."""
        other = copy.copy(self)
        other._request = self._request.over(cpus=cpus, mem=mem, gpus=gpus, time=time)
        return other

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        return self._pool.submit(fn, args, kwargs, self._request)

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        **options: Any,
    ) -> Iterator[T]:
        """As in the standard library. With `chunksize`, so many calls make one case."""
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        if chunksize == 1:
            return super().map(_Shared(fn), *iterables, timeout=timeout, **options)
        arguments = zip(*iterables)
        chunks = iter(lambda: list(itertools.islice(arguments, chunksize)), [])
        run_chunk = _Shared(functools.partial(call_each, fn))
        return _flatten(super().map(run_chunk, chunks, timeout=timeout, **options))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._pool.shut_down(cancel_futures=cancel_futures)
        self._pool.site.driver.finish(wait=wait)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        """Waits for the calls. After Ctrl-C it leaves them to the jobs instead."""
        try:
            self.shutdown(wait=not isinstance(error, KeyboardInterrupt))
        except KeyboardInterrupt:
            self._pool.leave()
            raise
        self._pool.leave()


@contextlib.contextmanager
def joblib_backend(
    directory: str | os.PathLike[str],
    jobs: int = 1,
    sbatch: str | Sequence[str] = (),
    **options: Any,
) -> Iterator[None]:
    """Runs joblib's loops, such as scikit-learn's, on an `Executor` with these arguments."""
    from ._joblib import running_on  # joblib is optional.

    with Executor(directory, jobs, sbatch, **options) as executor, running_on(executor, jobs):
        yield


def call_each(function: Callable[..., T], chunk: list[tuple[Any, ...]]) -> list[T]:
    """Stored calls name this function, so it must keep its name and module."""
    return [function(*args) for args in chunk]


def _flatten(chunks: Iterator[list[T]]) -> Iterator[T]:
    for chunk in chunks:
        yield from chunk


class _Part(NamedTuple):
    """A function or its arguments, as they were when the call was made."""

    digest: bytes
    pieces: list[_store.Piece]
    classes: _pickles.Classes


class _Shared:
    """A function that is pickled once, for all of its calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.signature = _lines.Signature.of(function)
        self.part: _Part | None = None

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


class _Earlier(NamedTuple):
    """The latest case that an earlier driver has made for a call."""

    id: int
    state: str
    command: str
    address: _store.Address


class _Pool:
    """What an executor shares with its copies."""

    def __init__(self, farm: OpenFarm) -> None:
        farm.init()
        folder = _store.folder_of(farm.directory)
        calls = _store.Calls(folder)
        driver = Driver(farm, before_push=calls.sync, after_close=calls.close)
        self._earlier = _earlier_calls(farm, driver)
        states = {it.state for it in self._earlier.values()}
        if states == {"pending"} and farm.clean_if_never_started():
            self._earlier = _earlier_calls(farm, driver)
        farm.configure()
        _store.make_folder(folder)
        self.site = Site(farm, driver, calls, _store.Results(folder))
        self._farm = farm
        self._lock = threading.RLock()
        self._is_shut_down = False
        self._unfinished: dict[Future[Any], None] = {}
        self._counts: Counter[str] = Counter()
        self._sources = sources = Sources()
        self._mind_edits = Sparing(
            lambda: calls.begin_new_file() if sources.forget_if_edited() else None
        )
        driver.start()
        weakref.finalize(self, driver.finish, wait=False).atexit = False

    def submit(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        request: Request,
    ) -> Future[Any]:
        shared = function if isinstance(function, _Shared) else _Shared(function)
        with self._lock:
            if self.site.driver.broken:
                raise BrokenExecutor(*self.site.driver.broken.args)
            if self._is_shut_down:
                raise RuntimeError("cannot schedule new futures after shutdown")
            self._mind_edits()
            try:
                shared.part = shared.part or self._freeze(
                    shared.function, "function", shared.function
                )
                in_any_order = (args, sorted(kwargs.items()))
                arguments = self._freeze((args, kwargs), "arguments", in_any_order)
            except Exception as error:
                refused: Future[Any] = Future()
                refused.set_exception(error)
                return refused
            call = self._call(shared.part, arguments, shared.signature.label(args, kwargs), request)
            unfinished = self._unfinished
            unfinished[call.future] = None
            call.future.add_done_callback(unfinished.pop)
            self.site.driver.add(call)
            return call.future

    def _freeze(self, part: Any, name: str, identity: Any) -> _Part:
        """Pickles `part`, and digests `identity`."""
        pieces, classes = _pickles.dump_part(part, name)
        try:
            digest = Fingerprint(self._sources).of(identity)
        except Exception as error:  # As for an object that is nested too deeply.
            cause = type(error).__name__
            warning = f"a later run will repeat a call, since digesting its {name} gave {cause}"
            warnings.warn(warning, stacklevel=1)
            digest = os.urandom(32)
        return _Part(digest, pieces, classes)

    def _call(self, function: _Part, arguments: _Part, label: str, request: Request) -> Call:
        digest = hashlib.sha256(function.digest + arguments.digest).hexdigest()[:24]
        self._counts[digest] += 1
        key = f"{digest}-{self._counts[digest]}"
        label += f" version=v{function.digest.hex()[:6]}"
        classes = {**function.classes, **arguments.classes}
        earlier = self._earlier.pop(key, None)
        if earlier and earlier.state == "succeeded":
            address, addresses, case_id = earlier.address, [], earlier.id
        else:
            address = self._store_call(function, arguments, request)
            addresses, case_id = [address], None
            if earlier and self._can_join(earlier, request):
                addresses, case_id = [address, earlier.address], earlier.id
            elif earlier:
                self.site.driver.discard(earlier.id)
        call = Call(self.site, _lines.line_of(address, key, label), request, classes, addresses)
        call.id = case_id
        return call

    def _store_call(self, function: _Part, arguments: _Part, request: Request) -> _store.Address:
        search_path = [os.path.abspath(entry) for entry in sys.path]
        # A library that has used a GPU keeps its memory until the process ends.
        is_last = bool(request.gpus)
        return self.site.calls.add(
            _store.StoredCall(os.getcwd(), search_path, function.pieces, arguments.pieces, is_last)
        )

    def _can_join(self, earlier: _Earlier, request: Request) -> bool:
        asks_the_same = earlier.command.endswith(self._farm.comment(request))
        is_due = earlier.state == "running" or (earlier.state == "pending" and asks_the_same)
        return is_due and self.site.calls.is_wanted(earlier.address)

    def shut_down(self, *, cancel_futures: bool) -> None:
        with self._lock:
            self._is_shut_down = True
        for future in list(self._unfinished) if cancel_futures else []:
            future.cancel()

    def leave(self) -> None:
        if left := self.site.driver.leave():
            log.warning(
                "farm: unfinished calls go on (%d). Run this again for their results, "
                "or stop them with %s.",
                left,
                self._farm.to_type("kill"),
            )


def _earlier_calls(farm: OpenFarm, driver: Driver) -> dict[str, _Earlier]:
    earlier: dict[str, _Earlier] = {}
    for row in driver.read_cases():
        found = _lines.parse(row["command"])
        if found is None:
            raise FarmError(
                f"{farm.directory} has cases that are no calls, such as `{row['command']}`\n"
                "help: give the executor a directory of its own, or one with an empty table.dat"
            )
        address, key = found
        has_none_of_use = key not in earlier or earlier[key].state in ("failed", "withdrawn")
        if has_none_of_use or row["state"] == "succeeded":
            earlier[key] = _Earlier(row["id"], row["state"], row["command"], address)
    return earlier
