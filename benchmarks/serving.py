"""From typed text to label on one core: every way to call a model, beside its peers. About ten minutes.

Writes the tables of docs/serving.md, which describes the method. Keep the machine otherwise idle.
"""

from __future__ import annotations

import argparse
import gc
import os
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import hf_quasitree
from hf_quasitree.export import exported
from hf_quasitree.export.exporting import export
from hf_quasitree.serving.with_torch import TorchModel

from . import engine_stages
from .peers import tasks as task_peers
from .peers.encoders import Label, bert_tiny_pipeline, minilm, through_pipeline
from .runs import lines_of, new_process, read_results, timed, write_results, write_table
from .tasks import read_task

TIMED, EARLIER, SINGLE, DOCUMENTS, DOCUMENT_WORDS = 30_000, 100_000, 6_000, 3_000, 400
_TURNS = 30
_LONG_LIST = 10_000
LANGUAGES = {"fr": "French", "ru": "Russian", "ar": "Arabic", "hi": "Hindi", "th": "Thai", "ja": "Japanese"}
TITLES = {
    "engine": "**`load().predict`**",
    "exported": "Exported to ONNX",
    "exported-int8": "Exported with `--int8`",
    "pipeline": "Stock pipeline",
    "fasttext": "fastText",
    "model2vec": "model2vec",
    "tf-idf": "TF-IDF and SVM",
    "bert-tiny": "BERT-Tiny, stock pipeline",
    "minilm": "MiniLM in int8",
}
_FIRST_ANSWER = "import hf_quasitree, sys; hf_quasitree.load(sys.argv[1]).predict('Where is my card?')"
_WHOLE_RUN = """
import hf_quasitree, itertools, sys
model, lines = hf_quasitree.load(sys.argv[1]), open(sys.argv[2], encoding="utf-8")
while texts := list(itertools.islice(lines, 10_000)):
    model.predict(texts)
"""


class Contender(NamedTuple):
    label: Label
    every: int = 1
    """A slow one gets only every so many of the texts."""


def contenders(data: Path, checkpoint: Path) -> dict[str, Contender]:
    """All are trained on banking77-few, but for the two transformers, whose time does not depend on that."""
    texts, labels, _, _ = read_task(data / "tasks", "banking77-few")
    problem = task_peers.Problem(texts, labels, "en", 42, data, [])
    fast_text = task_peers.train_fast_text(problem, np.arange(len(texts)), 3, 5)
    export(checkpoint, checkpoint.with_name("exported"))
    export(checkpoint, checkpoint.with_name("exported-int8"), int8=True)
    return {
        "engine": Contender(hf_quasitree.load(checkpoint, threads=1).predict),
        "exported": Contender(exported.load(checkpoint.with_name("exported")).predict, 5),
        "exported-int8": Contender(exported.load(checkpoint.with_name("exported-int8")).predict, 5),
        "pipeline": Contender(through_pipeline(checkpoint), 20),
        "fasttext": Contender(lambda texts: fast_text.predict([text.lower() for text in texts])),
        "model2vec": Contender(task_peers.model2vec(problem)),
        "tf-idf": Contender(task_peers.tf_idf(problem), 10),
        "bert-tiny": Contender(bert_tiny_pipeline(problem.classes), 20),
        "minilm": Contender(minilm(), 40),
    }


def race(
    entries: Mapping[str, Contender], texts: Sequence[str], *, singly: bool = False, turns: int = _TURNS
) -> dict[str, float]:
    """Texts a second. Turns are short, so that a slow spell of the machine falls on all alike."""
    gc.freeze()  # Else a search of the benchmark's own heap, which takes half a second, falls on one of them.
    seconds: dict[str, float] = defaultdict(float)
    counts: dict[str, int] = defaultdict(int)
    size = len(texts) // turns
    for start in range(0, size * turns, size):
        for name, (label, every) in entries.items():
            own = list(texts[start : start + size : every])
            seconds[name] += timed(lambda: [label([text]) for text in own] if singly else label(own))  # noqa: B023
            counts[name] += len(own)
    return {name: counts[name] / seconds[name] for name in entries}


def documents(texts: Iterator[str]) -> list[str]:
    words = (word for text in texts for word in text.split())
    return [" ".join(islice(words, DOCUMENT_WORDS)) for _ in range(DOCUMENTS)]


def distinct_texts(lines: Iterable[str]) -> list[str]:
    """In a random order, without those that have no letter or digit."""
    texts = [text for text in dict.fromkeys(lines) if any(map(str.isalnum, text))]
    random.Random(0).shuffle(texts)
    return texts


def in_a_language(data: Path, checkpoint: Path, fast_text: Contender, language: str) -> dict[str, float]:
    """The rates on the last third of its texts, after a newly loaded model has read the others."""
    pairs = lines_of(data / "world" / "parallel", f"*.{language}.tsv.gz")
    texts = distinct_texts(pair.partition("\t")[2] for pair in pairs)
    earlier = 2 * len(texts) // 3
    engine = Contender(hf_quasitree.load(checkpoint, threads=1).predict)
    engine.label(texts[:earlier])
    return race({"engine": engine, "fasttext": fast_text}, texts[earlier:]) | {"texts": len(texts) - earlier}


def by_threads(checkpoint: Path, earlier: list[str], texts: list[str]) -> dict[str, float]:
    """The rates with one thread and with two, in turns of one call each."""
    entries = {str(threads): Contender(hf_quasitree.load(checkpoint, threads=threads).predict) for threads in (1, 2)}
    for label, _ in entries.values():
        label(earlier)
    return race(entries, texts, turns=len(texts) // _LONG_LIST)


def start_ups(checkpoint: Path, texts: Sequence[str]) -> dict[str, dict[str, float]]:
    (file := checkpoint.with_name("texts.txt")).write_text("\n".join(texts), encoding="utf-8")
    run = partial(new_process, NUMBA_CACHE_DIR=str(checkpoint.with_name("numba")))
    onnx = str(checkpoint.with_name("exported"))
    pipeline = f"import transformers; transformers.pipeline(model={str(checkpoint)!r}, task='text-classification', "
    pipeline += "trust_remote_code=True)('Fine.')"

    def typical(*arguments: Any, **environment: str) -> dict[str, float]:
        runs = [run(*arguments, cores=None, **environment) for _ in range(5)]
        return {figure: median(one[figure] for one in runs) for figure in runs[0]}

    return {
        "`load().predict`, the first time on a machine": run("-c", _FIRST_ANSWER, checkpoint),
        "`load().predict`": typical("-c", _FIRST_ANSWER, checkpoint),
        f"The same, for {len(texts):,} texts": run("-c", _WHOLE_RUN, checkpoint, file),
        "`hf-quasitree predict`": typical("-m", "hf_quasitree", "predict", f"--checkpoint={checkpoint}", "Fine."),
        "Exported to ONNX": typical("-c", "import exported; exported.load().predict('Fine.')", PYTHONPATH=onnx),
        "Stock pipeline, the first time with a model": run("-c", pipeline),
        "Stock pipeline": run("-c", pipeline),
    }


def measure(data: Path, checkpoint: Path) -> dict[str, Any]:
    texts = distinct_texts(lines_of(data / "unlabelled", "*.txt.gz"))
    hf_quasitree.train(data / "tasks" / "banking77-few" / "train.csv.gz", output_dir=checkpoint)
    entries = contenders(data, checkpoint)
    earlier = texts[:EARLIER]
    bulk = texts[EARLIER : EARLIER + TIMED]
    for label, _ in entries.values():  # Whatever is loaded or compiled at first use.
        label(["One text."])
        label(["One text.", "And a second one, to warm up."])

    rest, by_mode = iter(texts[EARLIER + TIMED :]), {"first": race(entries, earlier[:TIMED])}
    for name in ("engine", "exported", "exported-int8", "model2vec"):  # The others remember nothing.
        entries[name].label(earlier[TIMED:])
    by_mode["bulk"] = race(entries, bulk)
    by_mode["one"] = race(entries, list(islice(rest, SINGLE)), singly=True)
    by_mode["documents"] = race(entries, documents(rest))
    engine, reference = hf_quasitree.load(checkpoint), TorchModel.load(checkpoint, device="cpu")
    return {
        "instruction_set": torch.backends.cpu.get_cpu_capability(),
        "words": float(np.mean([len(text.split()) for text in bulk])),
        "rates": {name: {mode: rates[name] for mode, rates in by_mode.items()} for name in entries},
        "largest_difference": float(np.abs(engine.predict_proba(bulk) - reference.predict_proba(bulk)).max()),
        "languages": {code: in_a_language(data, checkpoint, entries["fasttext"], code) for code in LANGUAGES},
        "threads": by_threads(checkpoint, earlier, texts[EARLIER : 2 * EARLIER]),
        "stages": engine_stages.measure(checkpoint, earlier, bulk),
        "start_up": start_ups(checkpoint, earlier + bulk),
    }


def write_tables() -> None:
    results = read_results("serving") or {}
    rates = results["rates"]
    header = ["", "In bulk, texts/s", f"The first {TIMED:,}", "Documents/s", "One text, ms"]
    rows = [
        [TITLES[name], *(f"{rate[mode]:,.0f}" for mode in ("bulk", "first", "documents")), f"{1000 / rate['one']:.3f}"]
        for name, rate in rates.items()
    ]
    for peer in ("fasttext", "model2vec", "minilm"):
        ratios = (rates["engine"][mode] / rates[peer][mode] for mode in ("bulk", "first", "documents", "one"))
        rows.append([f"*`load` against {TITLES[peer]}*", *(f"*{ratio:.{2 * (ratio < 10)}f}×*" for ratio in ratios)])
    write_table("rates", header, rows, page="serving")

    rows = [
        [LANGUAGES[code], *(f"{rate[name]:,.0f}" for name in rate), f"{rate['engine'] / rate['fasttext']:.2f}×"]
        for code, rate in results["languages"].items()
    ]
    header = ["Texts a second", "`load().predict`", "fastText", "Texts timed", "Against fastText"]
    write_table("scripts", header, rows, page="serving")

    threads = results["threads"]
    rows = [[count, f"{rate:,.0f}", f"{rate / threads['1']:.2f}×"] for count, rate in threads.items()]
    write_table("threads", ["Threads", "Texts a second", "Against one"], rows, page="serving")
    engine_stages.write_tables(results["stages"], fast_text_rate=rates["fasttext"]["bulk"])

    rows = [[name, f"{run['seconds']:.1f}", f"{run['megabytes']:.0f}"] for name, run in results["start_up"].items()]
    write_table("start-up", ["A new process, to its answer", "Seconds", "Peak memory, MB"], rows, page="serving")
    difference = f"{results['largest_difference']:.4f}"
    write_table(
        "difference", [f"On {TIMED:,} texts", ""], [["Largest difference from torch", difference]], page="serving"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="The folder that holds unlabelled/, tasks/ and world/."
    )
    data = parser.parse_args().data
    os.environ.update(TOKENIZERS_PARALLELISM="false", OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1")
    torch.set_num_threads(1)
    with threadpool_limits(1), TemporaryDirectory() as work:
        write_results("serving", measure(data, Path(work, "router")))
    write_tables()


if __name__ == "__main__":
    main()
