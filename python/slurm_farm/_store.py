"""The files that carry calls to the jobs and their results back. docs/formats.md describes them.

All lie in a folder that only the user can enter. Since unpickling runs code, a file is also checked
each time it is opened: someone who can write to the farm's directory could replace the folder.
"""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import threading
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, Union

from ._errors import FarmError
from ._sparing import Sparing

Piece = Union[bytes, bytearray, memoryview]
# The offset and the length of some bytes in a file.
Extent = Sequence[int]

WANTED, CANCELLED = b"+", b"-"


class Address(NamedTuple):
    file: str
    offset: int


class StoredCall(NamedTuple):
    directory: str
    search_path: list[str]
    function: list[Piece]
    arguments: list[Piece]
    # Whether the interpreter must exit afterwards.
    is_last: bool


def folder_of(farm: Path) -> Path:
    return farm / ".farm" / "calls"


def make_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _require_private(folder, folder.stat())


def _require_private(path: Path, status: os.stat_result) -> None:
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise FarmError(
            f"{path} can be written by others, so nothing in it is unpickled\n"
            "help: if it is yours and you trust it, type `chmod -R go-w` on it; "
            "otherwise use another directory"
        )


def _open(path: Path, flags: int, mode: str) -> BinaryIO:
    file: BinaryIO = open(os.open(path, flags | os.O_NOFOLLOW, 0o600), mode)  # type: ignore[assignment]  # noqa: SIM115
    try:
        _require_private(path, os.fstat(file.fileno()))
    except FarmError:
        file.close()
        raise
    return file


def _read(file: BinaryIO, extents: Sequence[Extent]) -> bytearray:
    """What a file lacks is read as zeroes."""
    content = bytearray(sum(length for _, length in extents))
    rest = memoryview(content)
    for offset, length in extents:
        file.seek(offset)
        file.readinto(rest[:length])  # type: ignore[attr-defined]
        rest = rest[length:]
    return content


class Calls:
    """A driver's files of calls. Equal pieces, such as a shared array, are stored once in each."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._files: dict[str, BinaryIO] = {}
        self._name: str | None = None
        self._pieces: dict[bytes, Extent] = {}

    def begin_new_file(self) -> None:
        """Later calls then get new interpreters."""
        with self._lock:
            self._name, self._pieces = None, {}

    def add(self, call: StoredCall) -> Address:
        with self._lock:
            if self._name is None:
                name = secrets.token_hex(4)
                flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
                self._files[name] = _open(self._folder / f"{name}.calls", flags, "r+b")
                self._name = name
            file = self._files[self._name]
            place = json.dumps([call.directory, call.search_path]).encode()
            parts: list[list[Piece]] = [[place], call.function, call.arguments]
            extents = [[self._add_piece(file, piece) for piece in part] for part in parts]
            offset = file.tell()
            file.write(WANTED + json.dumps([*extents, call.is_last]).encode() + b"\n")
            file.flush()
            return Address(self._name, offset)

    def _add_piece(self, file: BinaryIO, piece: Piece) -> Extent:
        digest = hashlib.sha256(piece).digest()
        if digest not in self._pieces:
            self._pieces[digest] = (file.tell(), file.write(piece))
        return self._pieces[digest]

    def sync(self) -> None:
        with self._lock:
            descriptors = [file.fileno() for file in self._files.values()]
        for descriptor in descriptors:
            os.fsync(descriptor)

    def cancel(self, address: Address) -> None:
        """Keeps the call from starting, in the seconds until the jobs hear of its withdrawal."""
        descriptor = self._descriptor(address)
        os.pwrite(descriptor, CANCELLED, address.offset)
        # This sends the byte to a file server, and does not wait for its disk as a sync would.
        os.posix_fadvise(descriptor, address.offset, 1, os.POSIX_FADV_DONTNEED)

    def is_wanted(self, address: Address) -> bool:
        try:
            return os.pread(self._descriptor(address), 1, address.offset) == WANTED
        except FileNotFoundError:
            return False

    def _descriptor(self, address: Address) -> int:
        with self._lock:
            if address.file not in self._files:
                path = self._folder / f"{address.file}.calls"
                self._files[address.file] = _open(path, os.O_RDWR, "r+b")
            return self._files[address.file].fileno()

    def close(self) -> None:
        with self._lock:
            while self._files:
                self._files.popitem()[1].close()


def read_call(folder: Path, address: Address) -> StoredCall | None:
    """Returns None for a call that has been cancelled."""
    with _open(folder / f"{address.file}.calls", os.O_RDONLY, "rb") as file:
        file.seek(address.offset)
        if file.read(1) == CANCELLED:
            return None
        *parts, is_last = json.loads(file.readline())
        place, function, arguments = (_read(file, extents) for extents in parts)
    directory, search_path = json.loads(place)
    return StoredCall(directory, search_path, [function], [arguments], is_last)


class ResultWriter:
    """Appends to a worker's two files. Its interpreters share a node, where appends are atomic.

    Each append closes the file, which on NFS shows it to the driver before the case has ended.
    """

    def __init__(self, folder: Path, worker: str) -> None:
        self._index, self._values = folder / f"{worker}.index", folder / f"{worker}.values"

    def note_start(self, case: int) -> None:
        self._note([case])

    def add(self, case: int, result: bytes, *, has_raised: bool) -> None:
        extents = self._append(self._values, result)
        self._note([case, has_raised, zlib.crc32(result), extents])

    def _note(self, entry: list[object]) -> None:
        # The first newline ends whatever a killed interpreter has left unfinished.
        self._append(self._index, f"\n{json.dumps(entry)}\n".encode())

    @staticmethod
    def _append(path: Path, content: bytes) -> list[Extent]:
        """One write takes at most 2 GB, and another interpreter's may come before the next."""
        extents: list[Extent] = []
        with _open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, "ab") as file:
            rest = memoryview(content)
            while rest:
                length = os.write(file.fileno(), rest)
                extents.append((os.lseek(file.fileno(), 0, os.SEEK_CUR) - length, length))
                rest = rest[length:]
        return extents


class Results:
    """Follows all workers' files, to learn which cases have started and where their results are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._read_to: dict[str, int] = {}
        self._started: set[int] = set()
        self._places: dict[tuple[int, bool], tuple[str, int, list[Extent]]] = {}
        self._catch_up_sparingly = Sparing(self._catch_up)

    def has_started(self, case: int) -> bool:
        if case not in self._started:
            self._catch_up_sparingly()
        return case in self._started

    def read(self, case: int, *, has_raised: bool) -> bytearray | None:
        """Returns None if the result is lost or damaged."""
        result = self._read_known(case, has_raised)
        if result is None:
            self._catch_up()
            result = self._read_known(case, has_raised)
        return result

    def _read_known(self, case: int, has_raised: bool) -> bytearray | None:
        if (case, has_raised) not in self._places:
            return None
        worker, checksum, extents = self._places[case, has_raised]
        try:
            with _open(self._folder / f"{worker}.values", os.O_RDONLY, "rb") as file:
                result = _read(file, extents)
        except FileNotFoundError:
            return None
        return result if zlib.crc32(result) == checksum else None

    def _catch_up(self) -> None:
        with self._lock:
            for path in self._folder.glob("*.index"):
                with _open(path, os.O_RDONLY, "rb") as file:
                    offset = file.seek(self._read_to.get(path.stem, 0))
                    # NFS may store a later write first, which leaves zeroes for a moment.
                    lines = file.read().partition(b"\0")[0].rpartition(b"\n")[0]
                self._read_to[path.stem] = offset + len(lines)
                for line in filter(None, lines.split(b"\n")):
                    self._take(path.stem, line)

    def _take(self, worker: str, line: bytes) -> None:
        try:
            case, *result = json.loads(line)
            self._started.add(case)
            if result:
                has_raised, checksum, extents = result
                self._places[case, has_raised] = (worker, checksum, extents)
        except (ValueError, TypeError):
            pass  # The line is torn, so its case has not ended with it.
