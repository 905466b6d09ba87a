"""How everything that an earlier release stored is read today. No other file knows of earlier formats.

    format   what it changed
    2        Added config fields. A run began to record its flags.
    3        Added config fields. Near copies of a text stay on one side of a split, and rare words are hidden.
    4        A tagger's intents have a head like a classifier's. A run saves its plan. One base serves every language.

A config field that a format added defaults to the behaviour before it, so those need no code. Nor does the name of the
chain encoder, which `encoder_names.py` finds from the fields. A checkpoint carries a copy of this file.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from .encoder_names import has_sentence_embedding
from .packaged import FORMAT_VERSION

Fields = dict[str, Any]
"""The contents of a JSON file."""

# Checkpoints

RENAMED_WEIGHTS = {r"^head\.(shapes|around|topic|tags)": r"span_head.\1", r"^head\.intent\.": "head.output."}
"""Before format 4, all of a tagger's own weights were in `head`. No later format uses those names."""


def upgrade_config(config: Mapping[str, Any]) -> Fields:
    """The fields that change. Before format 4, a tagger kept its spans' calibration in a classifier's fields."""
    if config.get("format_version", 1) >= FORMAT_VERSION:
        return {}
    changes: Fields = {"format_version": FORMAT_VERSION}
    if config.get("tags_words"):
        offsets = config.get("logit_offsets") or [0.0]
        changes.update(span_scale=config.get("logit_scale", 1.0), span_offset=offsets[0])
        changes.update(logit_scale=1.0, logit_offsets=None)
    return changes


def upgrade_weight_name(name: str) -> str:
    for pattern, replacement in RENAMED_WEIGHTS.items():
        name = re.sub(pattern, replacement, name)
    return name


# Folders of `--prepare_only`

_LATER_FACTS = {
    "has_rows": True,
    "label_texts": {},
    "parser_agreement": {},
    "dev_is_held_out": False,
    "held_out": [],
    "hides_rare_words": False,
    "repeats_of_training": {},
}


def upgrade_prepared(manifest: Fields) -> Fields:
    """The facts of a `prepared.json`, as today's release writes them."""
    facts = manifest["facts"]
    if "format_version" in manifest:
        return facts
    facts = _LATER_FACTS | facts | {"vectors": _todays_vectors(facts["vectors"])}
    if "task_fields" not in facts:  # Formats 1 and 2 have only the labels' names.
        kind, problem_type = _kind_of_early_facts(facts)
        labels = facts["label_names"] or ["score"]
        facts.update(kind=kind, task_fields={"problem_type": problem_type, "id2label": dict(enumerate(labels))})
    facts.pop("multi_label", None)
    if "outline" in facts:
        pairs, rows, class_sizes, tree, language, *rest = facts["outline"]
        characters = int(rest[0]) if rest else 0  # Format 2 has a truth value here, which reads as little text.
        if facts["task_fields"].get("tags_words"):  # Its class sizes counted the spans of each type.
            facts["outline"] = [pairs, rows, [], tree, language, characters, sum(class_sizes)]
        else:
            facts["outline"] = [pairs, rows, class_sizes, tree, language, characters, 0]
    return facts


def upgrade_prepared_split(split: Any, task_fields: Fields) -> Any:
    """A `Dataset` of encoded rows. Before format 4, a tagger's `labels` held a row's spans and intent as JSON."""
    if not task_fields.get("tags_words") or "spans" in split.column_names:
        return split
    numbers = {None: -100} | {name: number for number, name in enumerate(task_fields["intents"])}
    marks = [json.loads(label) for label in split["labels"]]
    split = split.remove_columns("labels")
    split = split.add_column("labels", [numbers.get(intent, -1) for _, intent in marks])
    return split.add_column("spans", [json.dumps(spans) for spans, _ in marks])


def _todays_vectors(vectors: Any) -> Any:
    """Before format 4, a run outside English first made a small base from a teacher, whose name followed "pieces:".

    It keeps its vocabulary, and any weights that it still needs come from the packaged base.
    """
    return "base" if str(vectors).startswith("pieces:") else vectors


def _kind_of_early_facts(facts: Fields) -> tuple[str, str]:
    if facts.get("multi_label"):
        return "multi_label", "multi_label_classification"
    if facts["label_names"]:
        return "classification", "single_label_classification"
    return "regression", "regression"


# Unfinished runs

_ROWS = ("the training rows", "the dev rows", "the teacher's rows")
_NAMES_AND_NOT_VALUES = ("--vectors", "--teacher")  # They were recorded without their folders.
_EARLY_DATA_RULES = {"finds_near_copies": False, "most_rows": None, "most_held_out": None, "learns_label_names": False}


def upgrade_run(record: Fields, state: Fields, step: Path) -> Fields:
    """The plan of an unfinished run, from the `record` in the trainer's `state` in its folder `checkpoint-STEP`.

    An earlier run goes on with its own flags, config and splits, whatever today's defaults are.
    """
    version = record.get("format", 1 if record.get("first release", True) else 2)
    if version >= FORMAT_VERSION:
        return record
    config = json.loads((step / "config.json").read_bytes())
    config |= upgrade_config(config)

    flags = {"num_train_epochs": state["num_train_epochs"], "keep_rare_words": version < 3}
    flags |= {} if record else _flags_of_the_first_release(state, step)
    checks = {"the labels": [config["id2label"][key] for key in sorted(config.get("id2label", ()), key=int)]}
    for name, value in record.items():
        if name.startswith("--") and name not in _NAMES_AND_NOT_VALUES:
            flags[name.removeprefix("--")] = value
        elif name not in ("format", "first release"):
            checks[name] = value
    if "--vectors" in checks:
        checks["--vectors"] = _todays_vectors(checks["--vectors"])
    if version == 3 and "--keep_rare_words" not in record:
        del flags["keep_rare_words"]  # Its default was the same as today's.
    if _made_its_rows_differently(record, config, step):
        checks = {name: value for name, value in checks.items() if name not in _ROWS}

    rules: Fields = {"has_dev": bool(record.get("the dev rows", True))}
    if version < 3:
        rules |= _EARLY_DATA_RULES | {"splits_by_checksum": version == 1}
    if config.get("tags_words"):
        rules["learns_label_names"] = False
    return {
        "format": FORMAT_VERSION,
        "has_base_shape": has_sentence_embedding(config),
        "flags": flags,
        "config": config,
        "rules": rules,
        "checks": checks,
    }


def hold_out_by_checksum(rows: Iterable[Sequence[str]], parts: int) -> np.ndarray:
    """How format 1 split the papers' data. For each row, 0 to train on it, or its part from 1 to `parts`."""
    tenths = np.array([crc32("\t".join(sorted(texts)).encode(errors="replace")) % 10 for texts in rows])
    return np.where(tenths < parts, tenths + 1, 0)


def _flags_of_the_first_release(state: Fields, step: Path) -> Fields:
    """It recorded none, but two can be read from the trainer's own files."""
    import torch

    flags = {"per_device_train_batch_size": state["train_batch_size"]}
    if rates := torch.load(step / "scheduler.pt", weights_only=True).get("base_lrs"):
        flags["learning_rate"] = rates[0]
    return flags


def _made_its_rows_differently(record: Fields, config: Fields, step: Path) -> bool:
    """Whether the same data gives other encoded rows today, so that their checksums cannot be compared.

    A tagger's labels were stored in another form. The first release of format 3 hid more words outside English, and
    made up other pairs for a reranker.
    """
    if config.get("tags_words"):
        return True
    if record.get("format") != 3 or "--keep_rare_words" in record:
        return False
    language = json.loads((step / "tokenizer_config.json").read_bytes())["language"]
    return language != "en" or record.get("the labels") == ["different", "duplicate"]


# Indexes, whose formats are numbered apart


def upgrade_index(fields: Fields, find_boilerplate: Callable[[list[str]], list[str]]) -> tuple[Fields, bool]:
    """The contents of an index's JSON file, and whether its saved graph still serves.

    Format 1 described whole texts, and later formats leave out their boilerplate. Before format 3 the graph held
    vectors, and not bits.
    """
    if fields["format_version"] == 1:
        texts = {number: text for _, text, number in fields["rows"]}
        fields = {**fields, "boilerplate": find_boilerplate(list(texts.values())), "changes": 0}
    return fields, fields["format_version"] >= 3
