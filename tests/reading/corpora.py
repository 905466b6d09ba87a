"""Writing small files, and reading them as `train custom` and `evaluate` do."""

import csv
import json

from hf_quasitree.data.arguments import DataArguments, ReadingArguments
from hf_quasitree.data.custom import find_custom, read_custom
from hf_quasitree.data.examples import BadRows
from hf_quasitree.data.labels.readers import READERS
from hf_quasitree.data.raw_corpus import DataRules, RawCorpus
from hf_quasitree.papers.preparing import prepare_with_vectors, read_papers_corpus
from hf_quasitree.serving.labelled_files import labelled_examples
from hf_quasitree.tasks.spans import Marks


def read(path, **flags):
    """The heads, and each training text with its labels."""
    arguments = DataArguments(data=str(path), language="en", **flags)
    corpus = RawCorpus.read(find_custom(arguments), arguments)
    rows = corpus.splits["train"]
    return corpus.heads, _named(corpus.heads, corpus.store.all_texts(rows), corpus.labels(rows))


def read_corpus(dataset, arguments, objects=None):
    """With dev and test held out, however few the rows are."""
    if dataset != "custom":
        return read_papers_corpus(dataset, arguments, DataRules())
    return read_custom(arguments, objects).with_held_out().for_training(arguments.max_train_samples)


def prepare(dataset, arguments):
    return prepare_with_vectors(dataset, read_corpus(dataset, arguments), arguments)


def read_to_evaluate(path, heads):
    examples = labelled_examples(path, heads, False, ReadingArguments(), BadRows())
    labels = READERS[heads.kind].as_labels([example.label for example in examples], heads)
    return _named(heads, [example.texts[0] for example in examples], labels)


def written(folder, name, records):
    """As CSV, JSON or JSON Lines, by the name."""
    with (folder / name).open("w", newline="", encoding="utf-8") as file:
        if name.endswith(".csv"):
            writer = csv.DictWriter(file, list(dict.fromkeys(key for record in records for key in record)))
            writer.writeheader()
            writer.writerows(records)
        elif name.endswith(".json"):
            json.dump(records, file)
        else:
            file.writelines(json.dumps(record) + "\n" for record in records)
    return folder / name


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode())
    return folder / name


def _named(heads, texts, labels):
    values = labels.text
    if heads.spans:
        intents = [heads.labels[number] if number >= 0 else None for number in values]
        values = map(Marks, labels.spans, intents)
    elif heads.kind == "classification":
        values = [[heads.labels[number]] for number in values]
    elif heads.kind == "multi_label":
        values = [[name for name, has_it in zip(heads.labels, row, strict=True) if has_it] for row in values]
    return list(zip(texts, values, strict=True))
