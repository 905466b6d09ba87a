"""The way into training, both for `hf_quasitree.train` in Python and for the command `hf-quasitree train`."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ..data.custom import labelled_splits
from ..messages import shown_messages
from ..planning.planner import flag_parser, make_plan
from .hooks import Hooks
from .output import Results
from .run import run
from .teachers_copy import asks_for_a_copy, copy_teacher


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
        validation: The same, or None to hold out a tenth of `data`. With few rows, the run cross-validates instead.
        test: The same. If neither is given, the run holds out another tenth or reports the cross-validation.
        labels: For a list of trees, texts or pairs of them, their labels. Trees may also carry their own. With any
            other `data`, or none, what `--labels` takes: names, a dict of their descriptions, or a file.
        callbacks: `TrainerCallback`s, such as `EarlyStoppingCallback`.
        flags: Any flag of `hf-quasitree train custom`, as in `output_dir="out/mine"` or `model="tbcnn"`.
            `config_overrides` may be a dict.

    Returns:
        What `all_results.json` holds: the `eval_*` and `test_*` metrics, `baselines`, and the run's settings.
    """
    if labels is not None and _are_bare_texts(data):
        data = _with_labels(data, labels)
    elif labels is not None:
        flags["labels"] = labels
    splits = _splits_of(data)
    splits.update({name: rows for name, rows in (("validation", validation), ("test", test)) if rows is not None})
    if isinstance(data, str | os.PathLike) and len(splits) == 1:  # A path alone may also be a folder or a Hub data set.
        flags["data"] = data
        splits = {}
    if callbacks:  # Callbacks may watch dev, so a dev split is held out even from few rows.
        flags.setdefault("eval_strategy", "epoch")
    with shown_messages():
        return train_with("custom", flag_parser("custom").read_values(flags), splits, callbacks)


def train_with(
    dataset: str, given: dict[str, Any], splits: Mapping[str, Any] | None = None, callbacks: Sequence[Any] = ()
) -> Results:
    """Chooses the kind of run, and runs it. `given` has the user's flags, as `FlagParser` reads them."""
    if dataset == "reranker":
        from .for_search.reranker import train_reranker

        return train_reranker(given)
    if dataset == "custom" and not splits and asks_for_a_copy(given):
        return copy_teacher(given, callbacks)
    return run(make_plan(dataset, given, splits), Hooks(callbacks=callbacks))


def _are_bare_texts(data: Any) -> bool:
    """Whether `data` is a list of texts, pairs or trees, and not a table or a list of records."""
    if data is None or isinstance(data, str | os.PathLike | Mapping):
        return False
    if hasattr(data, "features") or hasattr(data, "iterrows"):
        return False
    return not isinstance(next(iter(data), None), Mapping)


def _with_labels(examples: Sequence[Any], labels: Sequence[Any]) -> list[dict[str, Any]]:
    if len(labels) != len(examples):
        raise ValueError(f"There are {len(examples):,} examples and {len(labels):,} labels. Give one label for each.")
    records = []
    for example, label in zip(examples, labels, strict=True):
        texts = example if isinstance(example, tuple) else (example,)
        records.append({**dict(zip(("text", "text_pair"), texts, strict=False)), "label": label})
    return records


def _splits_of(data: Any) -> dict[str, Any]:
    if data is None:
        return {}
    if not isinstance(data, Mapping):
        return {"train": data}
    splits = labelled_splits(data)
    if "train" not in splits:
        raise ValueError("data is a mapping with no train split. Give a DatasetDict, or make a DataFrame of it.")
    return splits
