"""`train custom --teacher MODEL --unlabelled FILE` with no labelled rows: a fast copy of a slow classifier."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from transformers import TrainingArguments

from ..data.arguments import ReadingArguments
from ..data.examples import BadRows, as_string
from ..data.prepared_corpus import portable
from ..data.reading import read_examples
from ..data.splitting import sample
from ..distillation.targets import task_of_teacher
from ..distillation.teachers import ClassifierTeacher
from ..loop.devices import device_flags
from ..planning.flags import fields_for
from ..planning.planner import plan_from_values
from ..serving.loading import load
from ..serving.with_torch import TorchModel
from .hooks import Hooks
from .output import Results
from .run import run

_ABOUT_THE_FILES = ("teacher", "unlabelled", "text_column", "text_pair_column", "encoding", "delimiter", "header")
_MOST_TEXTS = 200_000
_TIMED_TEXTS = 200


def asks_for_a_copy(given: Mapping[str, Any]) -> bool:
    """Whether the flags name a teacher and unlabelled texts, and no labelled data."""
    return bool(given.get("teacher") and given.get("unlabelled")) and not (given.get("data") or given.get("train_file"))


def copy_teacher(given: Mapping[str, Any], callbacks: Sequence[Any] = ()) -> Results:
    """The teacher labels the texts, and the rest is an ordinary run, whose test figure is how often the two agree."""
    training = TrainingArguments(**fields_for(TrainingArguments, device_flags(given) | dict(given)))
    teacher = ClassifierTeacher(str(given["teacher"]), device=training.device, bf16=training.bf16)
    task = task_of_teacher(teacher)
    texts = _read_texts(given, teacher)
    with training.main_process_first(desc="asking the teacher"):
        answers = task.answers(teacher.answers(texts))

    rows = []
    for own, answer in zip(texts, answers, strict=True):
        label = task.given(answer) if task.class_names else answer["score"]
        rows.append({"label": label, **dict(zip(("text", "text_pair"), own, strict=False))})
    flags = {
        "task": task.kind,
        "labels": list(task.class_names) or None,
        "class_weights": False,
        "tune_threshold": False,
    }
    flags |= {name: value for name, value in given.items() if name not in _ABOUT_THE_FILES}
    hooks = Hooks(callbacks=callbacks, before_saving=partial(_compare_speed, teacher, texts))
    return run(plan_from_values("custom", flags, {"train": rows}), hooks)


def _read_texts(given: Mapping[str, Any], teacher: ClassifierTeacher) -> list[tuple[str, ...]]:
    """The distinct rows of the `--unlabelled` files, or a random sample of them if they are very many."""
    reading = ReadingArguments(**fields_for(ReadingArguments, given))
    pairs = bool(reading.text_pair_column or getattr(teacher.config, "pairs", False))
    bad_rows = BadRows(given.get("skip_bad_rows", False))
    examples = (one for file in given["unlabelled"] for one in bad_rows.without(read_examples(file, reading, pairs)))
    rows = (tuple(map(as_string, example.texts)) for example in examples)
    texts = list(dict.fromkeys(sample(rows, given.get("max_train_samples", _MOST_TEXTS))))
    if not texts:
        raise ValueError("--unlabelled has no texts. Give files with a few thousand or more.")
    return texts


def _compare_speed(teacher: ClassifierTeacher, texts: list[tuple[str, ...]], student: TorchModel) -> Results:
    """Times both on some of the texts. The copy is saved and loaded first, so that it runs as it will for users."""
    with tempfile.TemporaryDirectory() as folder:
        student.model.save_pretrained(folder)
        student.tokenizer.save_pretrained(folder)
        copy = load(folder, truncation=True)
    ours = _seconds(copy.predict, texts[-_TIMED_TEXTS:])
    theirs = _seconds(teacher.ask, texts[-_TIMED_TEXTS:])
    return {"copy_of": {"name": portable(teacher.name), "texts": len(texts), "times_as_fast": theirs / ours}}


def _seconds(predict: Callable[[Any], Any], texts: list[tuple[str, ...]]) -> float:
    predict([("a",) * len(texts[0])])  # The first call loads or compiles.
    began = time.perf_counter()
    predict(texts)
    return time.perf_counter() - began
