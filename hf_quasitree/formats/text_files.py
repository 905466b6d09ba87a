"""Streaming the lines of a text file, however it was compressed or encoded."""

from __future__ import annotations

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

Lines = Iterator[tuple[int, str]]
_UNDECODED = re.compile("[\udc80-\udcff]")


class EncodingError(ValueError):
    """A line is not in the file's encoding."""


def read_lines(path: str | Path, *, encoding: str = "utf-8-sig", check: bool = True) -> Lines:
    """Numbered lines without their ends, from a plain, gzipped or zipped file. UTF-16 is recognised by its BOM.

    Without `check`, a line that cannot be decoded is given all the same, and `is_undecoded` tells.
    """
    number, errors = 0, "surrogateescape"
    try:
        with _open(Path(path)) as stream:
            if stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                encoding, errors = "utf-16", "strict"
            for number, line in enumerate(io.TextIOWrapper(stream, encoding=encoding, errors=errors), 1):
                if check and is_undecoded(line):
                    raise EncodingError(f"{path}, line {number}: this is not UTF-8 text. Save the file as UTF-8.")
                yield number, line.rstrip("\n")
    except (EOFError, UnicodeError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{path}, line {number + 1}: the file is damaged ({error}). Fetch or save it again."
        ) from error


def is_undecoded(line: str) -> bool:
    return "\0" in line or (not line.isascii() and bool(_UNDECODED.search(line)))


def refuse_pipe(path: str | Path) -> None:
    """For readers that look at a file's start before they read it, which would lose that part of a pipe."""
    if Path(path).exists() and not (Path(path).is_file() or Path(path).is_dir()):
        raise ValueError(f"{path} is a pipe, which can be read only once. Save it to a file first.")


def find_file(folder: Path, *names: str) -> Path | None:
    """The first of `names` that is in the folder, gzipped or not."""
    candidates = (folder / f"{name}{suffix}" for name in names for suffix in ("", ".gz", ".zip"))
    return next(filter(Path.is_file, candidates), None)


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    with ExitStack() as stack:
        stream: Any = stack.enter_context(path.open("rb"))
        magic = stream.peek(4)[:4]
        if magic.startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.open(stream))
        elif magic == b"PK\x03\x04":
            archive = stack.enter_context(zipfile.ZipFile(stream))
            stream = stack.enter_context(archive.open(_only_member(path, archive)))
        yield stream


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    # GloVe's archives hold one table at several widths. The papers use 300.
    chosen = names if len(names) == 1 else [name for name in names if ".300d." in name]
    if len(chosen) != 1:
        raise ValueError(f"{path} holds {len(names)} files ({', '.join(names[:5])}). Unzip it and name one.")
    return chosen[0]
