"""Streaming the lines of a text file, however it was compressed or encoded."""

from __future__ import annotations

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TextIO

Lines = Iterator[tuple[int, str]]
LONGEST_LINE = 2**24
_HEAD = 2**16
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass
class TextFile:
    """A plain, gzip, zstd or zip file. Bytes that are not in its encoding come through, and `problem` finds them."""

    path: Path
    encoding: str = "utf-8"
    is_detected: bool = False

    @classmethod
    def open(cls, path: str | Path, encoding: str | None = None) -> TextFile:
        """With no `encoding`, a file is UTF-8 unless most of what lies beyond ASCII is not. Then chardet names one."""
        import chardet

        path = Path(path)
        refuse_pipe(path)
        if encoding or _is_mostly_utf8(sample := _beyond_ascii(path)):
            return cls(path, encoding or "utf-8")
        found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
        return cls(path, found["encoding"] or "utf-8", is_detected=True)

    @property
    def encoding_name(self) -> str:
        """As the user is told it. Code pages can be too alike to tell apart in a few words."""
        name = self.encoding.upper().removesuffix("-SIG")
        return f"{name} (a guess, which --encoding overrides)" if self.is_detected and "UTF" not in name else name

    @cached_property
    def head(self) -> str:
        """The start of the file, which tells its format."""
        with self.stream() as stream:
            return stream.read(_HEAD).lstrip("\ufeff")

    @contextmanager
    def stream(self) -> Iterator[TextIO]:
        with _open(self.path) as stream:
            yield io.TextIOWrapper(stream, check_encoding(self.encoding), errors="surrogateescape", newline="")

    def raw_lines(self) -> Lines:
        """Numbered lines with their ends, unchecked."""
        with self.stream() as stream:
            yield from numbered_lines(stream)

    def lines(self) -> Lines:
        """Numbered lines without their ends. One that is not in the file's encoding is an error."""
        for number, line in self.raw_lines():
            if problem := self.problem(line):
                raise ValueError(f"{self.path}, line {number}: {problem}")
            yield number, line.rstrip("\r\n")

    def problem(self, text: str, *, is_whole: bool = False) -> str:
        """Why this text of the file is garbled or, unless it `is_whole`, may have been cut off."""
        if len(text) >= LONGEST_LINE and not is_whole:
            return f"the line has over {LONGEST_LINE:,} characters. Break it up."
        if text.isascii() and "\0" not in text:
            return ""
        name = self.encoding.upper().removesuffix("-SIG")
        if "\0" in text:
            return f"there is a NUL character, so this is not {name} text. Remove it, or check --encoding."
        if _UNDECODED.search(text):
            return f"this is not {name} text. Save the file as UTF-8, or name its encoding with --encoding."
        if self.is_detected and name.startswith("WINDOWS") and _is_mostly_utf8(text.encode(self.encoding, "replace")):
            return f"this is UTF-8, and other lines are {name}. Save the file as UTF-8, or pass --encoding utf-8."
        return ""


def check_encoding(name: str) -> str:
    try:
        b"  ".decode(name, errors="replace")
    except LookupError:
        raise ValueError(f"--encoding {name} is unknown. Give a name such as utf-8, cp1252 or gbk.") from None
    return name


def numbered_lines(stream: TextIO) -> Lines:
    """Of a line that is too long, only the start. Any line may have a byte order mark, since files get joined."""
    for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), ""), 1):
        rest = line
        while len(rest) == LONGEST_LINE and not rest.endswith("\n"):
            rest = stream.readline(LONGEST_LINE)
        yield number, line if len(line) == LONGEST_LINE else line.lstrip("\ufeff")


def refuse_pipe(path: Path) -> None:
    """For readers that look at a file's start before they read it, which would lose that part of a pipe."""
    if is_pipe(path):
        raise ValueError(f"{path} is a pipe, which can be read only once. Save it to a file first.")


def is_pipe(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def find_file(folder: Path, *names: str) -> Path | None:
    """The first of `names` that is in the folder, compressed or not."""
    candidates = (folder / f"{name}{suffix}" for name in names for suffix in ("", ".gz", ".zst", ".zip"))
    return next(filter(Path.is_file, candidates), None)


def _beyond_ascii(path: Path) -> bytes:
    """The first blocks that are not plain ASCII. They may lie anywhere, and they alone tell encodings apart."""
    found = bytearray()
    with _open(path) as stream:
        while len(found) < _HEAD and (block := stream.read(1024) + stream.readline(_HEAD)):
            if not block.isascii() or b"\0" in block:
                found += block
    return bytes(found)


def _is_mostly_utf8(content: bytes) -> bool:
    """Detectors take UTF-8 with one stray byte for a code page, and are as sure of that as of a real one."""
    runs = re.findall(rb"[\0\x80-\xff]+", content)
    return 2 * sum(b"\0" in run or "\ufffd" in run.decode(errors="replace") for run in runs) <= len(runs)


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(path.open("rb"))
            magic = stream.peek(4)[:4]
            if magic.startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
            elif magic == b"\x28\xb5\x2f\xfd":
                import pyarrow

                stream = stack.enter_context(io.BufferedReader(pyarrow.CompressedInputStream(stream, "zstd")))
            elif magic == b"PK\x03\x04":
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(_only_member(path, archive)))
            yield stream
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):  # It is the system's, and not a decompressor's.
            raise
        raise ValueError(f"{path}: the file is damaged ({error}). Fetch or save it again.") from error
    except UnicodeError as error:
        raise ValueError(f"{path}: the text is damaged ({error}). Save it as UTF-8, or check --encoding.") from error


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    # GloVe's archives hold one table at several widths. The papers use 300.
    chosen = names if len(names) == 1 else [name for name in names if ".300d." in name]
    if len(chosen) != 1:
        raise ValueError(f"{path} holds {len(names)} files ({', '.join(names[:5])}). Unzip it and name one.")
    return chosen[0]
