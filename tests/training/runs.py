"""Every kind of training run, on the samples, with one more text that a test chooses."""

import json
from pathlib import Path

from helpers import ROOT

from hf_quasitree import Tree
from hf_quasitree.training.api import train, train_with
from hf_quasitree.training.distill import distill
from hf_quasitree.training.for_search.retriever import train_retriever

SAMPLES = ROOT / "hf_quasitree" / "data" / "samples"
SMALL = {"config_overrides": "embedding_size=8,hidden_size=8"}


def sample(name):
    header, *lines = (line.split("\t") for line in (SAMPLES / name).read_text(encoding="utf-8").splitlines())
    return [dict(zip(header, line, strict=True)) for line in lines]


def messages(text):
    rows = sample("intents.tsv")
    return [{"text": text, "label": rows[0]["label"]}, *rows]


def questions(text):
    """The text stands in four rows, as a much-asked question does."""
    rows = sample("questions.tsv")
    more = [{"question1": text, "question2": row["question2"], "label": "different"} for row in rows[:40:10]]
    return more + rows


def saved(folder, name, rows):
    path = Path(folder).with_name(name)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return str(path)


def as_arguments(flags):
    return [f"--{name}={value}" for name, value in flags.items()]


def with_dev(rows, **flags):
    """The last rows are dev, so the chosen text is trained on."""
    return train(rows[:-20], validation=rows[-20:], **flags)


def classes(text, teachers, **flags):
    """The run holds out its own dev split, and at its end learns from that too."""
    rows = messages(text)
    train(rows[:-10], test=rows[-10:], eval_strategy="epoch", **flags)


def few_rows(text, teachers, **flags):
    train(messages(text)[::3], unlabelled=[SAMPLES / "sentiment.tsv"], none_label="other", **flags)


def names(text, teachers, **flags):
    unlabelled = saved(flags["output_dir"], "texts.jsonl", messages(text))
    train(labels=["billing", "refund"], unlabelled=[unlabelled], **flags)


def several_labels(text, teachers, **flags):
    rows = [{**row, "label": [row["label"], *["question"] * ("?" in row["text"])]} for row in messages(text)]
    with_dev(rows, **flags)


def score(text, teachers, **flags):
    with_dev([{"text": row["text"], "score": len(row["text"]) / 10} for row in messages(text)], **flags)


def pairs(text, teachers, **flags):
    with_dev(questions(text), **flags)


def tagger(text, teachers, **flags):
    rows = list(map(json.loads, (SAMPLES / "assistant.jsonl").read_text(encoding="utf-8").splitlines()))
    with_dev([{"text": text, "label": [[0, len(text), "city"]], "cats": ["weather"]}, *rows], **flags)


def reranker(text, teachers, **flags):
    train_with("reranker", {"data": saved(flags["output_dir"], "pairs.jsonl", questions(text)), **flags})


def retriever(text, teachers, *, skip_baselines, **flags):
    rows = [{"question": row["text"], "answer": f"About {row['label']}"} for row in messages(text)[::3]]
    train_retriever([saved(flags["output_dir"], "faq.jsonl", rows), *as_arguments(flags)])


def taught(text, teachers, **flags):
    with_dev(messages(text), teacher=teachers.classifier, **flags)


def teachers_copy(text, teachers, **flags):
    unlabelled = saved(flags["output_dir"], "texts.jsonl", messages(text)[:60])
    train(teacher=teachers.classifier, unlabelled=[unlabelled], **flags)


def fine_tuned(text, teachers, **flags):
    """In 4 bits this model's words would not be trained at all, since it has no n-grams."""
    source = ROOT / "hf_quasitree" / "pretrained" / "sentiment"
    with_dev(messages(text), model_name_or_path=source, config_overrides="table_bits=32", **flags)


def from_vectors(text, teachers, **flags):
    with_dev(messages(text), vectors=f"hub:{teachers.encoder}", parser="balanced", linear_path=True, **SMALL, **flags)


def own_trees(text, teachers, **flags):
    def tree(words):
        return Tree.from_heads(words, range(len(words)))

    with_dev([{**row, "text": tree(row["text"].split())} for row in messages(text)], vectors="random", **SMALL, **flags)


def mcsm(text, teachers, **flags):
    with_dev(questions(text), model="mcsm", vectors="random", **SMALL, **flags)


def base(text, teachers, *, skip_baselines, **flags):
    texts = Path(flags["output_dir"]).with_name("texts.txt")
    rows = reversed(messages(text))  # The first line is among those that are held out.
    texts.write_text("\n".join(row["text"] for row in rows), encoding="utf-8")
    given = {"teacher": teachers.encoder, "text": texts, **SMALL, **flags}
    distill(as_arguments(given))


ON_OWN_DATA = [
    *(classes, few_rows, names, several_labels, score, pairs, tagger, retriever, reranker, taught),
    *(teachers_copy, fine_tuned, from_vectors, own_trees, mcsm, base),
]
