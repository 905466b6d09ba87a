"""`train custom --teacher MODEL --unlabelled FILE` with no labelled rows: a fast copy of a slow classifier."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from transformers import TrainingArguments

from ..data.arguments import ReadingArguments
from ..data.examples import BadRows, as_string
from ..data.prepared_corpus import portable
from ..data.reading import read_examples
from ..data.splitting import sample
from ..distillation.teachers import ClassifierTeacher
from ..loop.devices import device_flags
from ..planning.flags import fields_for
from ..planning.plan import Settings
from ..serving.loading import load
from ..serving.with_torch import TorchModel
from .lessons import task_of_teacher
from .run import run

_ABOUT_THE_FILES = ("teacher", "unlabelled", "text_column", "text_pair_column", "encoding", "delimiter", "header")
_MOST_TEXTS, _TIMED = 200_000, 200


def is_asked_for(given: Mapping[str, Any]) -> bool:
    return bool(given.get("teacher") and given.get("unlabelled")) and not (given.get("data") or given.get("train_file"))


def copy_teacher(given: Mapping[str, Any], callbacks: Sequence[Any] = ()) -> dict[str, Any]:
    """The teacher labels the texts, and the rest is an ordinary run, whose test figure is how often the two agree."""
    training = TrainingArguments(**fields_for(TrainingArguments, device_flags(given) | dict(given)))
    teacher = ClassifierTeacher(str(given["teacher"]), device=training.device, bf16=training.bf16)
    task, reading = task_of_teacher(teacher), ReadingArguments(**fields_for(ReadingArguments, given))
    pairs = bool(reading.text_pair_column or getattr(teacher.config, "pairs", False))
    bad_rows = BadRows(given.get("skip_bad_rows", False))
    examples = (
        example for file in given["unlabelled"] for example in bad_rows.without(read_examples(file, reading, pairs))
    )
    texts = sample((tuple(map(as_string, one.texts)) for one in examples), given.get("max_train_samples", _MOST_TEXTS))
    if not (texts := list(dict.fromkeys(texts))):
        raise ValueError("--unlabelled has no texts. Give files with a few thousand or more.")
    with training.main_process_first(desc="asking the teacher"):
        answers = task.answers(teacher.answers(texts))
    labels = (task.given(answer) if task.class_names else answer["score"] for answer in answers)
    rows = [
        dict(zip(("label", "text", "text_pair"), (label, *own), strict=False))
        for label, own in zip(labels, texts, strict=True)
    ]
    defaults = {
        "task": task.kind,
        "labels": list(task.class_names) or None,
        "class_weights": False,
        "tune_threshold": False,
    }
    flags = defaults | {name: value for name, value in given.items() if name not in _ABOUT_THE_FILES}
    compare = partial(_compare, teacher, texts[-_TIMED:], len(texts))
    return run(Settings.from_values("custom", flags, {"train": rows}), callbacks=callbacks, last_step=compare)


def _compare(
    teacher: ClassifierTeacher, texts: list[tuple[str, ...]], count: int, student: TorchModel
) -> dict[str, Any]:
    """The copy is timed as `load` gives it, with nothing in its cache."""
    with tempfile.TemporaryDirectory() as folder:
        for part in (student.model, student.tokenizer):
            part.save_pretrained(folder)
        copy, seconds = load(folder, truncation=True), []
    for ask in (copy.predict, teacher.ask):
        ask([("a",) * len(texts[0])])
        began = time.perf_counter()
        ask(texts)
        seconds.append(time.perf_counter() - began)
    return {"copy_of": {"name": portable(teacher.name), "texts": count, "times_as_fast": seconds[1] / seconds[0]}}
