"""Labels on words: `train custom` with no flags, beside CRFsuite and spaCy. Writes docs/tagging.md's tables.

Finished runs are skipped, so the command resumes.
"""

from __future__ import annotations

import argparse
import random
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import hf_quasitree
from hf_quasitree.data.arguments import ReadingArguments
from hf_quasitree.data.reading import Reader, open_table
from hf_quasitree.evaluation.spans import SpanTally, as_spans
from hf_quasitree.tasks.spans import Marks, Span
from hf_quasitree.tasks.tags import Tags

from .runs import ROOT, read_results, write_results, write_table
from .tasks import read_task

Rows = list[tuple[str, Marks]]
Tagger = Callable[[list[str]], list[Marks]]

DATA_SETS = {
    "snips": ("SNIPS", "snips/{}"),
    "snips-500": ("SNIPS, 500 rows", "snips/{}"),
    "wnut17": ("WNUT-17", "wnut17/{}.conll.gz"),
    "massive": ("MASSIVE", "massive-en/{}.jsonl.gz"),
    "portuguese": ("Portuguese", "bosque-pt/{}.iob2.gz"),
}
MODELS = ROOT / "runs" / "taggers"
_PATIENCE, _MOST_EPOCHS = 3, 30
NONE_LABELS = {"new": "not understood", "catch-all": "general_quirky"}
"""A label with no rows, and MASSIVE's own intent for chat and odd questions."""


def read(data: Path, name: str, split: str) -> Rows:
    table = open_table(data / "words" / DATA_SETS[name][1].format(split), ReadingArguments())
    rows = [
        (str(one.texts[0]), one.label) for one in Reader(table, ReadingArguments(), False, "auto") if not one.problem
    ]
    return random.Random(0).sample(rows, 500) if (name, split) == ("snips-500", "train") else rows


def measure(tagger: Tagger, rows: Rows) -> dict[str, float]:
    predicted = tagger([text for text, _ in rows])
    figures = SpanTally([marks.spans for marks in predicted], [marks.spans for _, marks in rows]).figures()
    are_right = [ours.intent == true.intent for ours, (_, true) in zip(predicted, rows, strict=True) if true.intent]
    return figures | ({"intent_accuracy": float(np.mean(are_right))} if are_right else {})


def ours(train: Rows, dev: Rows, name: str, **flags: Any) -> Tagger:
    def records(rows: Rows) -> list[dict[str, Any]]:
        return [
            {"text": text, "entities": list(map(list, marks.spans)), "intent": marks.intent} for text, marks in rows
        ]

    folder = MODELS / name
    hf_quasitree.train(records(train), validation=records(dev), output_dir=folder, overwrite_output_dir=True, **flags)
    model = hf_quasitree.load(folder)

    def tagger(texts: list[str]) -> list[Marks]:
        answers = model.predict(texts)
        spans = as_spans([answer["entities"] for answer in answers])
        return [Marks(own, answer.get("label")) for own, answer in zip(spans, answers, strict=True)]

    return tagger


def with_none_label(data: Path, label: str) -> dict[str, float]:
    """MASSIVE's figures with `--none_label`, and the share of Banking77's test texts that then get that label."""
    train, dev, test = (read(data, "massive", split) for split in ("train", "dev", "test"))
    tagger = ours(train, dev, "massive-none", none_label=label)
    _, _, banking, _ = read_task(data / "tasks", "banking77")
    return measure(tagger, test) | {"caught": float(np.mean([marks.intent == label for marks in tagger(banking)]))}


def crf(train: Rows, dev: Rows, name: str) -> Tagger:
    """Each word and two on either side: in lower case, its affixes and its shape. The penalty is chosen on dev."""
    import pycrfsuite

    def features(text: str) -> list[list[str]]:
        shapes = (
            re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "0", re.sub("[a-z]", "x", re.sub("[A-Z]", "X", word))))
            for word in text.split()
        )
        words = zip(text.lower().split(), shapes, strict=True)
        own = [
            [f"w={word}", f"s={shape}", f"p={word[:3]}", f"e={word[-3:]}", f"f={word[-2:]}"] for word, shape in words
        ]
        edged = [["edge"]] * 2 + own + [["edge"]] * 2
        return [
            ["bias", *(f"{step}{one}" for step in range(5) for one in edged[at + step][: 5 if step == 2 else 2])]
            for at in range(len(own))
        ]

    def fit(penalty: float) -> Tagger:
        trainer = pycrfsuite.Trainer("lbfgs", {"c1": penalty, "c2": penalty, "max_iterations": 100}, verbose=False)
        for text, marks in train:
            trainer.append(features(text), _tags(text, marks))
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/model")
            (tagger := pycrfsuite.Tagger()).open(f"{folder}/model")
        return lambda texts: [_marks(text, tagger.tag(features(text))) for text in texts]

    return max(map(fit, (0.01, 0.1)), key=lambda tagger: measure(tagger, dev)["f1"])


def spacy_tagger(train: Rows, dev: Rows, name: str) -> Tagger:
    """Its default `ner`, which is that of the small models, on the data's own words. The epoch is chosen on dev."""
    import spacy

    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("pt" if name == "portuguese" else "en")
    nlp.add_pipe("ner")

    def document(text: str) -> Any:
        return spacy.tokens.Doc(nlp.vocab, text.split(), [True] * len(text.split()))

    def tagger(texts: list[str]) -> list[Marks]:
        found = zip(texts, nlp.pipe(map(document, texts)), strict=True)
        return [_marks(text, [f"{word.ent_iob_}-{word.ent_type_}".rstrip("-") for word in doc]) for text, doc in found]

    biluo, example = spacy.training.iob_to_biluo, spacy.training.Example.from_dict
    examples = [example(document(text), {"entities": biluo(_tags(text, marks))}) for text, marks in train]
    optimizer, figures, best = nlp.initialize(lambda: examples), list[float](), b""
    while len(figures) < _MOST_EPOCHS and (not figures or len(figures) - 1 - np.argmax(figures) < _PATIENCE):
        for batch in spacy.util.minibatch(random.sample(examples, len(examples)), 32 if len(train) > 1000 else 8):
            nlp.update(batch, sgd=optimizer, drop=0.1)
        figures.append(measure(tagger, dev)["f1"])
        best = nlp.to_bytes() if figures[-1] == max(figures) else best
    MODELS.mkdir(parents=True, exist_ok=True)
    nlp.from_bytes(best).to_disk(MODELS / f"spacy-{name}")
    return tagger


def _tags(text: str, marks: Marks) -> list[str]:
    tags, earlier = [], None
    for word in re.finditer(r"\S+", text):
        span = next((span for span in marks.spans if span.start < word.end() and word.start() < span.end), None)
        tags.append(f"{'I' if span == earlier else 'B'}-{span.label}" if span else "O")
        earlier = span
    return tags


def _marks(text: str, tags: Sequence[str]) -> Marks:
    names, words = sorted({*tags, "O"}), [word.span() for word in re.finditer(r"\S+", text)]
    scheme = Tags.of(names)
    found = scheme.find(np.eye(len(names))[[list(map(names.index, tags))]], np.array([len(tags)]))
    spans = zip(found.starts, found.ends, found.types, strict=True)
    return Marks(tuple(Span(words[start][0], words[end - 1][1], scheme.type_names[kind]) for start, end, kind in spans))


def speed(data: Path) -> dict[str, float]:
    """Words a second from raw text, with the SNIPS models. They take turns, and neither sees a text twice."""
    import spacy

    texts = [text for text, _ in read(data, "massive", "train") + read(data, "wnut17", "train")]
    texts = random.Random(0).sample(distinct := sorted(set(texts)), len(distinct))
    nlp = spacy.load(MODELS / "spacy-snips")
    runs = {
        "ours": hf_quasitree.load(MODELS / "snips").predict,
        "spacy": lambda some: [doc.ents for doc in nlp.pipe(some)],
    }
    seconds = dict.fromkeys(runs, 0.0)
    for start, (name, run) in product(range(0, len(texts), 1000), runs.items()):
        began = time.perf_counter()
        run(texts[start : start + 1000])
        seconds[name] += time.perf_counter() - began
    return {name: sum(len(text.split()) for text in texts) / spent for name, spent in seconds.items()}


CONTENDERS = {"ours": ("**hf_quasitree**", ours), "crf": ("CRFsuite", crf), "spacy": ("spaCy", spacy_tagger)}


def write_tables() -> None:
    def cell(contender: str, name: str) -> str:
        found = read_results(f"tagging/{contender}.{name}") or {}
        return " / ".join(f"{100 * found[key]:.1f}" for key in ("f1", "intent_accuracy") if found.get(key))

    titles = [title for title, _ in DATA_SETS.values()]
    lines = ([title, *(cell(key, name) for name in DATA_SETS)] for key, (title, _) in CONTENDERS.items())
    write_table("tagging", ["Span F1 / intent", *titles], lines, page="tagging")
    rates = read_results("tagging/speed") or {}
    lines = (
        [title, f"{found['seconds']:.0f}", f"{rates[key]:,.0f}" if key in rates else ""]
        for key, (title, _) in CONTENDERS.items()
        if (found := read_results(f"tagging/{key}.snips"))
    )
    write_table("tagging-speed", ["On one core", "Seconds to train on SNIPS", "Words a second"], lines, page="tagging")

    runs = {"No none label": "ours.massive"}
    runs |= {f'`--none_label "{label}"`': f"none-label.{name}" for name, label in NONE_LABELS.items()}
    lines = (
        [title, *(f"{100 * found[key]:.1f}" if key in found else "" for key in ("caught", "intent_accuracy", "f1"))]
        for title, run in runs.items()
        if (found := read_results(f"tagging/{run}"))
    )
    header = ["Trained on MASSIVE", "Banking77's texts that get the label", "Intent accuracy", "Span F1"]
    write_table("tagging-none", header, lines, page="tagging")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds words/ and tasks/.")
    parser.add_argument("--only", default="", help="Only the runs whose names match this regular expression.")
    arguments = parser.parse_args()
    for name, (key, (_, fit)) in product(DATA_SETS, CONTENDERS.items()):
        if re.search(arguments.only, run := f"tagging/{key}.{name}") and not read_results(run):
            train, dev, test = (read(arguments.data, name, split) for split in ("train", "dev", "test"))
            began = time.process_time()
            tagger = fit(train, dev, name)
            write_results(run, {"seconds": time.process_time() - began, **measure(tagger, test)})
    for name, label in NONE_LABELS.items():
        if re.search(arguments.only, run := f"tagging/none-label.{name}") and not read_results(run):
            write_results(run, with_none_label(arguments.data, label))
    if re.search(arguments.only, "tagging/speed") and not read_results("tagging/speed"):
        write_results("tagging/speed", speed(arguments.data))
    write_tables()


if __name__ == "__main__":
    main()
