"""Checks before long work: that an output can be written, and replaces nothing of the user's."""

import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path


def check_writable(folder: str | os.PathLike) -> None:
    """Make a folder, and refuse one that takes no files."""
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=str(folder)).close()
    except OSError as error:
        raise OSError(f"Cannot write to {folder}: {error.strerror}.") from None


def check_replaceable(
    path: str | os.PathLike,
    is_ours: Callable[[Path], bool],
    inputs: Iterable[str | os.PathLike] = (),
) -> None:
    """Refuse a path that holds an input, or a file that this kind of output did not come from."""
    path = Path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: name a file.")
    if not path.exists() or not path.stat().st_size:
        return
    if not is_ours(path):
        raise FileExistsError(
            f"{path} exists, and is not an earlier output of this kind: move it, or choose "
            "another place to write to."
        )
    if any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise FileExistsError(f"{path} is an input of this run: choose another place to write to.")


def opens_with(opening: bytes) -> Callable[[Path], bool]:
    """The test whether a file starts with these bytes."""

    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(opening)) == opening

    return test
