"""The feature store's folder: one file for each key, and a tag that marks the folder as ours.

A file is a checksum and then safetensors, so reading one runs no code. Its time of modification
is its last use: most systems do not keep times of access.
"""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
import xxhash

from .plain import Arrays, describe, rebuild

# Backup programs know the signature, and skip a folder that has it.
_TAG_NAME = "CACHEDIR.TAG"
_TAG = b"Signature: 8a477f597d28d172789f06886806bc55\n# A subtlevision feature store.\n"
_CHECKSUM_BYTES = 16
_SHELF_NAME = re.compile(r"[0-9a-f]{2}")
_ENTRY_NAME = re.compile(
    r"[0-9a-f]{32}\.entry(\.[0-9a-f]{32}\.part)?"
)  # A killed run leaves parts.


class Entry(NamedTuple):
    last_use: int
    size: int
    path: str


def serialise(value: Any) -> bytes:
    arrays: Arrays = {}
    description = json.dumps(describe(value, arrays))
    arrays["description"] = np.frombuffer(description.encode(), np.uint8)
    return safetensors.numpy.save(arrays)


def _deserialise(payload: bytes) -> Any:
    arrays = safetensors.numpy.load(payload)
    return rebuild(json.loads(arrays["description"].tobytes()), arrays)


class EntryFolder:
    """Files of plain values under keys of 32 hexadecimal digits."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def is_marked(self) -> bool:
        tag = self.path / _TAG_NAME
        return tag.is_file() and tag.read_bytes() == _TAG

    def create(self) -> None:
        if not self.is_marked():
            self.path.mkdir(parents=True, exist_ok=True)
            _write_whole(self.path / _TAG_NAME, _TAG)

    def read(self, key: str) -> Any:
        """The value, or None if it is absent or damaged."""
        path = self._file(key)
        try:
            with open(path, "rb", buffering=0) as file:
                checksum = file.read(_CHECKSUM_BYTES)
                payload = file.readall()
            if checksum != _checksum(key, payload):
                return None
            value = _deserialise(payload)
        except Exception:  # Damage can raise anything; the entry is then computed again.
            return None
        with suppress(OSError):  # A store that cannot be written can still be read.
            os.utime(path)
        return value

    def write(self, key: str, payload: bytes) -> None:
        path = self._file(key)
        path.parent.mkdir(exist_ok=True)
        _write_whole(path, _checksum(key, payload), payload)

    def delete(self, key: str) -> None:
        if self.is_marked():
            self._file(key).unlink(missing_ok=True)

    def __iter__(self) -> Iterator[Entry]:
        """The files that we wrote. Links are not followed."""
        if not self.is_marked():
            return
        for shelf in _named(self.path, _SHELF_NAME):
            if not shelf.is_dir(follow_symlinks=False):
                continue
            for file in _named(shelf.path, _ENTRY_NAME):
                with suppress(FileNotFoundError):  # Another process is pruning too.
                    if file.is_file(follow_symlinks=False):
                        status = file.stat()
                        yield Entry(status.st_mtime_ns, status.st_size, file.path)

    def _file(self, key: str) -> Path:
        return self.path / key[:2] / f"{key}.entry"


def _named(folder: str | Path, pattern: re.Pattern) -> list[os.DirEntry]:
    with os.scandir(folder) as items:
        return [item for item in items if pattern.fullmatch(item.name)]


def _checksum(key: str, payload: bytes) -> bytes:
    return xxhash.xxh3_128_digest(payload, seed=int(key[:16], 16))


def _write_whole(path: Path, *parts: bytes) -> None:
    # Unlike a result, an entry need not wait for the disk: its checksum finds what a crash cut.
    temporary = path.with_name(f"{path.name}.{uuid.uuid4().hex}.part")
    try:
        with open(temporary, "xb") as file:
            file.writelines(parts)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
