"""Where a run's splits come from: the sample, a folder, single files, or the Hub."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..formats.annotations.tagged_words import COLUMN_SUFFIXES
from ..formats.mail_files import MAIL_SUFFIXES
from ..formats.tables import TABLE_SUFFIXES
from ..formats.text_files import find_file
from ..tasks.task import Task
from .arguments import DataArguments
from .examples import Example
from .labels.cells import LabelColumn

SPLITS = ("train", "validation", "test")
SAMPLES = Path(__file__).with_name("samples")
SUFFIXES = (*TABLE_SUFFIXES, ".conllu", ".txt", *COLUMN_SUFFIXES)
_HUB_ID = re.compile(rf"[^/]+/(?!.*({'|'.join(map(re.escape, [*SUFFIXES, *MAIL_SUFFIXES, '.gz', '.zip']))})$)[^/]+")


class Source(NamedTuple):
    """A data set that has been found, and is still to be read."""

    name: str
    """The name to show, with no local folder in it."""
    splits: Mapping[str, Iterable[Example]]
    task: Task | str
    """The task, or else its kind or "auto", for the labels to tell the rest."""
    label_column: LabelColumn
    is_published: bool = True
    """Whether this is a paper's data set, whose splits stay as they are."""
    descriptions: Mapping[str, str] = {}
    """Each label's description, by its name."""
    has_rows: bool = True
    """Whether there are training rows. Without any, the labels' names stand in for them."""


def local_files(
    arguments: DataArguments, names: Mapping[str, Sequence[str]], sample: str, *, class_folders: bool = False
) -> dict[str, Path]:
    """Each split's file, looked up under `names` in a folder. Empty if the data is on the Hub."""
    data = arguments.data
    found = {}
    files = {split: Path(file) for split in SPLITS if (file := getattr(arguments, f"{split}_file"))}
    if data == "sample":
        found["train"] = SAMPLES / sample
    elif data and Path(data).is_dir():
        found = {split: file for split in SPLITS if (file := find_file(Path(data), *names[split]))}
        if class_folders and not found:
            found = _class_folders(Path(data), names)
    elif data and Path(data).exists():
        found["train"] = Path(data)
    elif data and (files or not _may_be_hub_id(data)):
        raise FileNotFoundError(
            f"--data {data} does not exist. Give a file, a folder, a Hub id (owner/name) or sample."
        )
    elif not files:
        return {}
    found.update(files)
    if "train" not in found:
        raise FileNotFoundError(
            f"There is no training file. Put {' or '.join(names['train'][:4])} in --data, or pass --train_file."
        )
    return {split: found[split] for split in SPLITS if split in found}


def _may_be_hub_id(data: str) -> bool:
    return not data.startswith((".", "/", "~")) and bool(_HUB_ID.fullmatch(data))


def _class_folders(folder: Path, names: Mapping[str, Sequence[str]]) -> dict[str, Path]:
    """The folder of each split: `train`, `dev` and `test` inside `folder`, or else `folder` itself for training."""
    stems = {split: [Path(name).stem for name in names[split]] for split in SPLITS}
    found = {split: folder / stem for split in SPLITS for stem in stems[split] if _holds_rows(folder / stem)}
    if "train" in found:
        return found
    return {"train": folder} if _holds_rows(folder) else {}


def _holds_rows(folder: Path) -> bool:
    """Whether the folder holds a folder or a mailbox for each class, `seq.in` or brat's files."""
    return any(any(folder.glob(pattern)) for pattern in ("[!.]*/*", "*.mbox", "seq.in*", "*.ann"))
