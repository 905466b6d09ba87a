"""Where a task's splits come from: the sample, a folder, single files, or the Hub."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar
from zlib import crc32

from ..formats.text_files import find_file
from ..models.text_tree import TreeKind
from .columns import Columns
from .examples import BadRows, Example, as_string

logger = logging.getLogger(__name__)

Origin = TypeVar("Origin")
SPLITS = ("train", "validation", "test")
_HUB_ID = re.compile(r"[^/]+/(?!.*\.(csv|tsv|txt|jsonl|parquet|xlsx|conllu|gz)$)[^/]+")
SAMPLES = Path(__file__).with_name("samples")


@dataclass(frozen=True)
class Source:
    """What the user asked for. `tree` is the kind of given tree to use, or None to use only their words."""

    data: str | None = None
    files: Mapping[str, str] = field(default_factory=dict)
    tree: TreeKind | None = None
    columns: Columns = field(default_factory=Columns)
    skip_bad_rows: bool = False
    reparse: bool = False
    label_file: str | None = None
    subset: str | None = None
    objects: Mapping[str, Any] = field(default_factory=dict)
    """Splits that were handed over in Python."""

    @property
    def bad_rows(self) -> BadRows:
        return BadRows(self.skip_bad_rows)

    def local_files(self, names: Mapping[str, Sequence[str]], sample: str) -> dict[str, Path]:
        """Each split's file, looked up under `names` in a folder. Empty if the data is on the Hub."""
        found: dict[str, Path] = {}
        if self.data == "sample":
            found["train"] = SAMPLES / sample
        elif self.data and (path := Path(self.data)).is_file():
            found["train"] = path
        elif self.data and path.is_dir():
            found = {split: file for split in SPLITS if (file := find_file(path, *names[split]))}
        elif self.data and (self.files or self.data.startswith((".", "/", "~")) or not _HUB_ID.fullmatch(self.data)):
            raise FileNotFoundError(
                f"--data {self.data} does not exist. Give a file, a folder, a Hub id (owner/name) or sample."
            )
        elif not self.files:
            return {}
        found.update({split: Path(file) for split, file in self.files.items()})
        if "train" not in found:
            raise FileNotFoundError(
                f"There is no training file. Put {' or '.join(names['train'][:4])} in --data, or pass --train_file."
            )
        return found


def read_splits(
    origins: Mapping[str, Origin], read: Callable[[Origin], Iterable[Example]]
) -> dict[str, Iterable[Example]]:
    """Read each split. A missing validation split is a tenth of the training data, and so is a missing test split then.

    A row's split depends on its words alone, so copies of a row stay together and the seed changes nothing.
    """
    if "validation" in origins:
        return {split: read(origin) for split, origin in origins.items()}
    held_out = ["validation"] if "test" in origins else ["validation", "test"]

    def select(split: str) -> Iterator[Example]:
        for example in read(origins["train"]):
            tenth = crc32("\t".join(sorted(map(as_string, example.texts))).encode(errors="replace")) % 10
            if split == (held_out[tenth] if tenth < len(held_out) else "train"):
                yield example

    logger.info(f"Holding out a tenth of the training data for {' and a tenth for '.join(held_out)}.")
    given = {split: read(origin) for split, origin in origins.items() if split != "train"}
    return {**{split: select(split) for split in ["train", *held_out]}, **given}
