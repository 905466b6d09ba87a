"""Writing small files, and reading them as `train custom` and `evaluate` do."""

import csv
import json

from hf_quasitree.data.arguments import DataArguments, ReadingArguments
from hf_quasitree.data.custom import find_custom
from hf_quasitree.data.examples import BadRows
from hf_quasitree.data.raw_corpus import RawCorpus
from hf_quasitree.serving.labelled_files import labelled_examples


def read(path, **flags):
    """The task, and each training text with its labels."""
    arguments = DataArguments(data=str(path), language="en", **flags)
    corpus = RawCorpus.read(find_custom(arguments), arguments)
    rows = corpus.splits["train"]
    return corpus.task, _named(corpus.task, corpus.store.all_texts(rows), corpus.labels(rows))


def read_to_evaluate(path, task):
    examples = labelled_examples(path, task, False, ReadingArguments(), BadRows())
    return _named(task, [example.texts[0] for example in examples], [example.label for example in examples])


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


def _named(task, texts, values):
    if task.kind == "classification":
        values = [[task.labels[number]] for number in values]
    elif task.kind == "multi_label":
        values = [[name for name, has_it in zip(task.labels, row, strict=True) if has_it] for row in values]
    return list(zip(texts, values, strict=True))
