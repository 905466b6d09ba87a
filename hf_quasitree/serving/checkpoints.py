"""What the engine and torch both need to serve a checkpoint."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path
from threading import Lock
from zlib import crc32

from ..packaged import packaged_checkpoint
from ..storage.markers import CONFIG, whole_copy

_parsing_locks: defaultdict[int, Lock] = defaultdict(Lock)


def find_checkpoint(checkpoint: str | Path | None) -> str:
    """A folder, or what may be a Hub repo."""
    source = str(checkpoint or packaged_checkpoint())
    if ((folder := whole_copy(Path(source))) / CONFIG).is_file():
        return str(folder)
    if source == "base":
        return str(packaged_checkpoint("base"))
    if Path(source).exists() or source.count("/") != 1 or source[0] in "./~":
        raise FileNotFoundError(
            f"{source} is not a checkpoint: it has no config.json. Name a training's --output_dir, or owner/repo."
        )
    return source


def fetch_file(source: str, name: str) -> Path:
    if not Path(source).is_dir():
        from ..storage.downloads import repo_file

        return repo_file(source, name)
    if not (path := Path(source, name)).is_file() or Path(source, "adapter_config.json").exists():
        raise FileNotFoundError(path)
    return path


def fingerprint(checkpoint: str | Path | None) -> int:
    source = find_checkpoint(checkpoint)
    return crc32(fetch_file(source, "model.safetensors").read_bytes(), crc32(fetch_file(source, CONFIG).read_bytes()))


def turn_to_parse() -> Lock:
    """Parsers are not safe in threads. Each process has its own lock, since a fork may find another's held."""
    return _parsing_locks[os.getpid()]
