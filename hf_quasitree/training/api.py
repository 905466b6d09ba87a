"""`hf_quasitree.train`: `hf-quasitree train custom` for data that is already in Python."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..data.custom import labelled_splits
from ..messages import shown_messages
from ..planning.plan import flag_parser, make_settings
from .run import run
from .teachers_copy import copy_teacher, is_asked_for


def train(
    data: Any = None,
    *,
    validation: Any = None,
    test: Any = None,
    labels: Any = None,
    callbacks: Sequence[Any] = (),
    **flags: Any,
) -> dict[str, Any]:
    """Train on your own data, and save a checkpoint in `output_dir`.

    Args:
        data: A `Dataset` (streamed or not), a `DatasetDict`, a DataFrame, a list of dicts or trees, or a file.
        validation: The same, or None to hold out a tenth of `data`.
        test: The same. If neither is given, another tenth is held out.
        labels: For a list of trees, texts or pairs of them, their labels. Trees may also carry their own. With any
            other `data`, or none, what `--labels` takes: names, a dict of their descriptions, or a file.
        callbacks: `TrainerCallback`s, such as `EarlyStoppingCallback`.
        flags: Any flag of `hf-quasitree train custom`, as in `output_dir="out/mine"` or `model="tbcnn"`.
            `config_overrides` may be a dict.

    Returns:
        What `all_results.json` holds: the `eval_*` and `test_*` metrics, `baselines`, and the run's settings.
    """
    if labels is not None and not _are_bare_texts(data):
        flags["labels"] = labels
    elif labels is not None:
        if len(labels) != len(data):
            raise ValueError(f"There are {len(data):,} examples and {len(labels):,} labels. Give one label for each.")
        texts = (example if isinstance(example, tuple) else (example,) for example in data)
        data = [
            {**dict(zip(("text", "text_pair"), t, strict=False)), "label": y}
            for t, y in zip(texts, labels, strict=True)
        ]
    splits = labelled_splits(data) if isinstance(data, Mapping) else {} if data is None else {"train": data}
    if data is not None and "train" not in splits:
        raise ValueError("data is a mapping with no train split. Give a DatasetDict, or make a DataFrame of it.")
    splits.update({name: rows for name, rows in (("validation", validation), ("test", test)) if rows is not None})
    if isinstance(data, str | os.PathLike) and len(splits) == 1:  # Which may also be a folder or a Hub data set.
        flags["data"], splits = data, {}
    if callbacks:  # They may watch dev, so it is held out even from few rows.
        flags.setdefault("eval_strategy", "epoch")
    with shown_messages():
        return train_with("custom", flag_parser("custom").read_values(flags), splits, callbacks)


def train_with(
    dataset: str, given: dict[str, Any], splits: Mapping[str, Any] | None = None, callbacks: Sequence[Any] = ()
) -> dict[str, Any]:
    """`given` has the flags, checked."""
    if dataset == "reranker":
        from .reranker import train_reranker

        return train_reranker(given)
    if dataset == "custom" and not splits and is_asked_for(given):
        return copy_teacher(given, callbacks)
    return run(make_settings(dataset, given, splits), callbacks=callbacks)


def _are_bare_texts(data: Any) -> bool:
    is_table = data is None or isinstance(data, str | os.PathLike | Mapping) or hasattr(data, "features")
    return not (is_table or hasattr(data, "iterrows") or isinstance(next(iter(data), None), Mapping))
