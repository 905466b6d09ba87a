"""Filtering a corpus from file to file and in datatrove, and training on many rows. Writes docs/corpus.md's tables.

Finished runs are skipped, so the command resumes. It needs Linux, two cores, and an otherwise idle machine.
"""

from __future__ import annotations

import argparse
import gzip
import json
import re
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any

import pandas as pd

import hf_quasitree

from .runs import ROOT, new_process, read_results, write_results, write_table

WORK = ROOT / "runs" / "corpus"
DOCUMENTS, TEXTS_A_DOCUMENT, FILES = 500_000, 15, 10
_PRICE = 0.04
"""In dollars, for an hour of one core."""
_TRAIN_FASTTEXT = (
    "import fasttext, sys; fasttext.train_supervised(sys.argv[1], thread=1, verbose=0).save_model(sys.argv[2])"
)


@cache
def sources(data: Path) -> list[tuple[str, str]]:
    """Each text with the name of its file."""
    files = sorted((data / "unlabelled").glob("*.gz"))
    rows = {
        text: file.name.partition(".")[0]
        for file in files
        for text in gzip.decompress(file.read_bytes()).decode().split("\n")
    }
    return Random(0).sample(
        [(text, name) for text, name in rows.items() if re.search("[a-z]", text)], len(rows) * 9 // 10
    )


@cache
def corpus(data: Path) -> list[Path]:
    """Also trains the models."""
    files, texts, random = [WORK / "documents" / f"{number}.jsonl" for number in range(FILES)], sources(data), Random(0)
    if not (WORK / "model" / "config.json").exists():
        files[0].parent.mkdir(parents=True, exist_ok=True)
        for file in files:
            documents = (
                " ".join(text for text, _ in random.choices(texts, k=TEXTS_A_DOCUMENT))
                for _ in range(DOCUMENTS // FILES)
            )
            file.write_text(
                "".join(
                    json.dumps({"id": f"{file.stem}-{at}", "text": text}) + "\n" for at, text in enumerate(documents)
                )
            )
        hf_quasitree.train(
            data / "tasks" / "sst2-small" / "train.csv.gz", output_dir=WORK / "model", skip_baselines=True
        )
    return files


def model_for(data: Path) -> Any:
    corpus(data)
    return hf_quasitree.load(WORK / "model")


def command(*arguments: Any, cores: int = 1) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        return new_process(*arguments, cores=cores, OMP_NUM_THREADS="1", HF_DATASETS_CACHE=folder)


def from_file_to_file(data: Path, files: int, cores: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--checkpoint", WORK / "model", "--output", folder, "--keep_labels", model_for(data).labels[1]]
        figures = command("-m", "hf_quasitree", "predict", "--file", *corpus(data)[:files], *flags, cores=cores)
    rate = {"rate": DOCUMENTS * files / FILES / figures["seconds"]}
    return figures | rate if cores == 1 else rate  # The workers' memory is not measured.


def engine_alone(data: Path) -> dict[str, float]:
    model, seconds = model_for(data), 0.0
    for file in corpus(data):
        texts, began = list(pd.read_json(file, lines=True).text), time.perf_counter()
        model.predict(texts)
        seconds += time.perf_counter() - began
    return {"rate": DOCUMENTS / seconds}


def in_datatrove(data: Path, name: str) -> dict[str, float]:
    """On three of the files."""
    import fasttext
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.filters import FastTextClassifierFilter
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    label, limit = model_for(data).labels[1], 3 * DOCUMENTS // FILES
    step = hf_quasitree.QuasiTreeFilter(WORK / "model", keep_labels=[(label, 0.5)])
    if name == "fasttext":
        _as_fasttext(pd.read_csv(data / "tasks" / "sst2-small" / "train.csv.gz"), WORK / "sst.txt")
        settings = {"dim": 32, "wordNgrams": 2, "minn": 3, "maxn": 5, "epoch": 50, "lr": 0.5, "thread": 1, "verbose": 0}
        fasttext.train_supervised(str(WORK / "sst.txt"), **settings).save_model(str(WORK / "sst.bin"))
        step = FastTextClassifierFilter(str(WORK / "sst.bin"), keep_labels=[(label, 0.5)], newline_replacement=" ")
    with tempfile.TemporaryDirectory() as folder:
        steps = [
            JsonlReader(str(WORK / "documents"), limit=limit),
            step,
            JsonlWriter(f"{folder}/kept", compression=None),
        ]
        began = time.perf_counter()
        LocalPipelineExecutor(steps, logging_dir=f"{folder}/logs").run()
        return {"rate": limit / (time.perf_counter() - began)}


def million_rows(data: Path) -> tuple[Path, pd.DataFrame]:
    """The training file, and 10,000 test rows that share no text with it."""
    rows, random = pd.DataFrame(sources(data), columns=["text", "label"]), Random(0)
    test, train = rows[:10_000], rows[10_000:]
    if not (path := WORK / "million.csv").exists():
        by_label = {label: list(own.text) for label, own in train.groupby("label")}
        more = train.sample(1_000_000 - len(train), replace=True, random_state=0)
        more = more.assign(text=[f"{text} {random.choice(by_label[label])}" for text, label in more.to_numpy()])
        WORK.mkdir(parents=True, exist_ok=True)
        _as_fasttext(train := pd.concat([train, more]).sample(frac=1, random_state=0), path.with_suffix(".txt"))
        train.to_csv(path, index=False)
    return path, test


def training(data: Path, task: str, name: str) -> dict[str, float]:
    if task == "million":
        path, test = million_rows(data)
    else:
        path, test = data / "tasks" / task / "train.csv.gz", pd.read_csv(data / "tasks" / task / "test.csv.gz")
    with tempfile.TemporaryDirectory() as folder:
        if name == "fasttext":
            import fasttext

            figures = command("-c", _TRAIN_FASTTEXT, path.with_suffix(".txt"), f"{folder}/model")
            labels, _ = fasttext.load_model(f"{folder}/model").predict([text.lower() for text in test.text])
            found = [label.removeprefix("__label__") for (label,) in labels]
        else:
            figures = command(
                "-m", "hf_quasitree", "train", "custom", path, "--output_dir", folder, "--disable_tqdm=true"
            )
            found = [answer["label"] for answer in hf_quasitree.load(folder).predict(test.text)]
    return figures | {"accuracy": float((test.label.astype(str) == found).mean())}


def _as_fasttext(rows: pd.DataFrame, path: Path) -> None:
    lines = (
        f"__label__{label} {' '.join(text.lower().split())}\n"
        for text, label in zip(rows.text, rows.label, strict=True)
    )
    path.write_text("".join(lines), encoding="utf-8")


def write_tables() -> None:
    def line(title: str, run: str, forms: dict[str, str]) -> list[str]:
        found = read_results(f"corpus/{run}") or {}
        return [title, *(form.format(found[key]) if key in found else "" for key, form in forms.items())]

    titles = {
        "engine": "The engine alone, on texts in memory",
        "files-10-1": f"`predict`, {DOCUMENTS:,} documents from file to file",
        "files-1-1": "The same, with a tenth of them",
        "files-10-2": "The same, all of them on two cores",
        "datatrove-ours": "datatrove with `QuasiTreeFilter`",
        "datatrove-fasttext": "datatrove with its fastText filter",
    }
    lines = [line(title, run, {"rate": "{:,.0f}", "megabytes": "{:,.0f}"}) for run, title in titles.items()]
    if found := read_results("corpus/files-10-1"):
        hours = 1e9 / found["rate"] / 3600
        lines.append(
            [f"*A billion documents: {hours:,.0f} core-hours, or ${hours * _PRICE:,.0f} at ${_PRICE} an hour*", "", ""]
        )
    write_table("corpus", ["", "Documents a second", "Peak MB"], lines, page="corpus")
    titles = {"million-ours": "A million short rows", "million-fasttext": "The same, with fastText"}
    titles |= {
        "banking77-ours": "Banking77: 10,003 messages, 77 classes",
        "imdb-ours": "3,000 film reviews of 270 words",
    }
    lines = [
        line(title, run, {"seconds": "{:,.0f}", "megabytes": "{:,.0f}", "accuracy": "{:.1%}"})
        for run, title in titles.items()
    ]
    write_table("corpus-training", ["Training on", "Seconds", "Peak MB", "Accuracy"], lines, page="corpus")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds tasks and unlabelled.")
    parser.add_argument("--only", default="", help="Only the runs whose names match this regular expression.")
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    WORK.mkdir(parents=True, exist_ok=True)
    runs: dict[str, Callable[[], dict[str, float]]] = {"engine": partial(engine_alone, data)}
    runs |= {
        f"files-{files}-{cores}": partial(from_file_to_file, data, files, cores)
        for files, cores in ((1, 1), (10, 1), (10, 2))
    }
    runs |= {f"datatrove-{name}": partial(in_datatrove, data, name) for name in ("ours", "fasttext")}
    runs |= {f"{task}-ours": partial(training, data, task, "ours") for task in ("banking77", "imdb", "million")}
    runs["million-fasttext"] = partial(training, data, "million", "fasttext")
    for name, measure in runs.items():
        if re.search(arguments.only, name) and not read_results(f"corpus/{name}"):
            write_results(f"corpus/{name}", measure())
    write_tables()


if __name__ == "__main__":
    main()
