"""Streaming the lines of a text file, however it was compressed or encoded."""

from __future__ import annotations

import bz2
import gzip
import io
import json
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import IO, Any, TextIO

Lines = Iterator[tuple[int, str]]
LONGEST_LINE = 2**24
LINE_TOO_LONG = f"the line has over {LONGEST_LINE:,} characters. Break it up."
_HEAD = 2**16
_UNDECODED = re.compile("[\udc80-\udcff]")
COMPRESSIONS: dict[str, Callable[[Any], Any]] = {
    ".gz": lambda stream: gzip.GzipFile("", "wb", 4, stream),
    ".zst": lambda stream: _zstd().ZstdFile(stream, "wb"),
    ".zstd": lambda stream: _zstd().ZstdFile(stream, "wb"),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
}
"""For each ending of a name, how to compress what is written to a stream."""
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # pzstd starts with a skippable frame.
_BZIP2_MAGIC = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")
_PYTHON_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}
"""chardetng uses the web's names, which stand for Windows' larger character sets."""
_POUND_SIGN = re.compile(rb"(?<![\x80-\xff])\xa3(?![A-Za-z\x80-\xff])")
"""The £ of a price is hidden from chardetng, which would take it for the Polish letter Ł."""


@dataclass
class TextFile:
    """A plain or compressed file. Bytes that are not in its encoding come through, and `problem` finds them."""

    path: Path
    encoding: str = "utf-8"
    is_detected: bool = False

    @classmethod
    def open(cls, path: str | Path, encoding: str | None = None) -> TextFile:
        """Without an `encoding`, the file is taken for Unicode unless most of its non-ASCII bytes are not UTF-8."""
        import chardetng_py

        path = Path(path)
        refuse_pipe(path)
        if encoding:
            return cls(path, encoding)
        with _open(path) as stream:
            unicode_form = json.detect_encoding(stream.read(4))  # It goes by a byte order mark, or UTF-16's zeros.
        if unicode_form != "utf-8":
            return cls(path, unicode_form)
        sample = _beyond_ascii(path)
        if _is_mostly_utf8(sample):
            return cls(path, "utf-8")
        code_page = chardetng_py.detect(_POUND_SIGN.sub(b"", sample))
        return cls(path, _PYTHON_CODECS.get(code_page, code_page), is_detected=True)

    @property
    def encoding_name(self) -> str:
        """The encoding as messages name it. A guess says so, since code pages can be too alike in a few words."""
        name = self.encoding.upper().removesuffix("-SIG")
        return f"{name} (a guess, which --encoding overrides)" if self.is_detected else name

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
        """Why this text from the file is garbled or, unless it `is_whole`, may have been cut off, if either is so."""
        if len(text) >= LONGEST_LINE and not is_whole:
            return LINE_TOO_LONG
        if text.isascii() and "\0" not in text:
            return ""
        name = self.encoding.upper().removesuffix("-SIG")
        if "\0" in text:
            return f"there is a NUL character, so this is not {name} text. Remove it, or check --encoding."
        if _UNDECODED.search(text):
            return f"this is not {name} text. Save the file as UTF-8, or name its encoding with --encoding."
        is_guessed_code_page = self.is_detected and name.startswith("WINDOWS")
        if is_guessed_code_page and _is_mostly_utf8(text.encode(self.encoding, "replace")):
            return f"this is UTF-8, and other lines are {name}. Save the file as UTF-8, or pass --encoding utf-8."
        return ""


def check_encoding(name: str) -> str:
    try:
        b"  ".decode(name, errors="replace")
    except LookupError:
        raise ValueError(f"--encoding {name} is unknown. Give a name such as utf-8, cp1252 or gbk.") from None
    return name


def numbered_lines(stream: TextIO) -> Lines:
    """The stream's lines with their numbers. A line that is too long gives only its start.

    A byte order mark is removed from any line, since files get joined.
    """
    for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), ""), 1):
        rest = line
        while len(rest) == LONGEST_LINE and not rest.endswith("\n"):
            rest = stream.readline(LONGEST_LINE)
        yield number, line if len(line) == LONGEST_LINE else line.lstrip("\ufeff")


def refuse_pipe(path: Path) -> None:
    """Refuses a pipe, since a reader that first looks at a file's start would lose that part of it."""
    if is_pipe(path):
        raise ValueError(f"{path} is a pipe, which can be read only once. Save it to a file first.")


def is_pipe(path: Path) -> bool:
    return path.exists() and not (path.is_file() or path.is_dir())


def find_file(folder: Path, *names: str) -> Path | None:
    """The first of `names` that is in the folder, compressed or not."""
    candidates = (folder / f"{name}{suffix}" for name in names for suffix in ("", *COMPRESSIONS, ".zip"))
    return next(filter(Path.is_file, candidates), None)


def _beyond_ascii(path: Path) -> bytes:
    """The first blocks that are not plain ASCII. They may lie anywhere, and they alone tell encodings apart."""
    found = bytearray()
    with _open(path) as stream:
        while len(found) < _HEAD:
            block = stream.read(1024) + stream.readline(_HEAD)
            if not block:
                break
            if not block.isascii():
                found += block
    return bytes(found)


def _is_mostly_utf8(content: bytes) -> bool:
    """Whether at least half of the non-ASCII runs are valid UTF-8.

    Detectors take UTF-8 with one stray byte for a code page, and are as sure of that as of a real one.
    """
    runs = re.findall(rb"[\x80-\xff]+", content)
    return 2 * sum("\ufffd" in run.decode(errors="replace") for run in runs) <= len(runs)


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed if they start with the magic number of a compression."""
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(path.open("rb"))
            magic = stream.peek(10)[:10]
            if magic.startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
            elif _ZSTD_MAGIC.match(magic):
                stream = stack.enter_context(_open_zstd(stream))
            elif _BZIP2_MAGIC.match(magic):
                stream = stack.enter_context(bz2.open(stream))
            elif magic.startswith(b"\xfd7zXZ\0"):
                stream = stack.enter_context(lzma.open(stream))
            elif magic.startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(_only_member(path, archive)))
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if getattr(error, "errno", None):  # The error is the system's, and not a decompressor's.
            raise
        raise ValueError(f"{path}: the file is damaged ({error}). Fetch or save it again.") from error
    except UnicodeError as error:
        raise ValueError(f"{path}: the text is damaged ({error}). Save it as UTF-8, or check --encoding.") from error


@contextmanager
def _open_zstd(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Decompresses with the longest window allowed, which files from `zstd --long=31` need."""
    zstd = _zstd()
    window = zstd.DecompressionParameter.window_log_max
    _, longest = window.bounds()
    try:
        with zstd.open(stream, options={window: longest}) as opened:
            yield opened
    except zstd.ZstdError as error:
        raise OSError(str(error)) from error


def _zstd() -> ModuleType:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    # GloVe's archives hold one table at several widths. The papers use 300.
    chosen = names if len(names) == 1 else [name for name in names if ".300d." in name]
    if len(chosen) != 1:
        raise ValueError(f"{path} holds {len(names)} files ({', '.join(names[:5])}). Unzip it and name one.")
    return chosen[0]
