"""Where a run's splits come from: the sample, a folder, single files, or the Hub."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..formats.text_files import find_file
from ..models.task import Task
from .arguments import DataArguments
from .examples import Example
from .labels import LabelColumn

SPLITS = ("train", "validation", "test")
SAMPLES = Path(__file__).with_name("samples")
_HUB_ID = re.compile(r"[^/]+/(?!.*\.(csv|tsv|txt|jsonl?|parquet|xlsx|conllu|gz|zip)$)[^/]+")


class Source(NamedTuple):
    """A data set that has been found, and is still to be read."""

    name: str
    """With no local folder in it."""
    splits: Mapping[str, Iterable[Example]]
    task: Task | str
    """The task, or else its kind or "auto", for the labels to tell the rest."""
    label_column: LabelColumn


def local_files(
    arguments: DataArguments, names: Mapping[str, Sequence[str]], sample: str, *, class_folders: bool = False
) -> dict[str, Path]:
    """Each split's file, looked up under `names` in a folder. Empty if the data is on the Hub."""
    data, found = arguments.data, {}
    files = {split: Path(file) for split in SPLITS if (file := getattr(arguments, f"{split}_file"))}
    if data == "sample":
        found["train"] = SAMPLES / sample
    elif data and Path(data).is_dir():
        found = {split: file for split in SPLITS if (file := find_file(Path(data), *names[split]))}
        if class_folders and not found:
            found = _class_folders(Path(data), names)
    elif data and Path(data).exists():
        found["train"] = Path(data)
    elif data and (files or data.startswith((".", "/", "~")) or not _HUB_ID.fullmatch(data)):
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


def _class_folders(folder: Path, names: Mapping[str, Sequence[str]]) -> dict[str, Path]:
    """A folder for each class, either in `folder` or in its `train`, `dev` and `test`."""
    stems = {split: [Path(name).stem for name in names[split]] for split in SPLITS}
    found = {split: folder / stem for split in SPLITS for stem in stems[split] if any((folder / stem).glob("*/*"))}
    return found if "train" in found else {"train": folder} if any(folder.glob("[!.]*/*")) else {}
