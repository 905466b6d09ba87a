"""`Index` on Quora's questions, beside TF-IDF, MiniLM and SemHash. Writes docs/duplicates.md's tables.

Finished runs are skipped, so the command resumes. It needs Linux. Give it one core, as with `taskset -c 0`.
"""

from __future__ import annotations

import argparse
import csv
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from hf_quasitree import Index

from .runs import ROOT, lines_of, read_results, write_results, write_table

MODELS = ROOT / "runs"
THRESHOLDS = np.arange(0.6, 0.96, 0.02).round(2).tolist()
_BANK, _QUERIES, _LARGE = 10_000, 1500, 200_000
_MILLIONS = 2_000_000


@cache
def read(data: Path, split: str) -> pd.DataFrame:
    path = next((data / "qqp").glob(f"{split}.tsv*"))
    return pd.read_csv(path, sep="\t", names=["label", "text", "text_pair", "id"], quoting=csv.QUOTE_NONE).dropna()


def retrieval_task(data: Path) -> tuple[list[str], list[str], Callable[[Sequence[int]], float]]:
    """Queries that have a duplicate in test, a bank of 10,000 others, and the share of first hits that are right."""
    from hf_quasitree.augmentation.reranker_pairs import Pair, Questions

    rows = read(data, "test")
    groups = dict(zip(*Questions.of(list(map(Pair, rows.text, rows.text_pair, rows.label == 1))), strict=True))
    asked = rows[rows.label == 1].drop_duplicates("text")[:_QUERIES]
    asked = asked[~asked.text_pair.isin(asked.text)]
    queries = set(asked.text)
    bank = [text for text in dict.fromkeys([*asked.text_pair, *rows.text_pair, *rows.text]) if text not in queries][
        :_BANK
    ]
    return (
        list(asked.text),
        bank,
        lambda hits: float(
            np.mean([groups[bank[hit]] == groups[text] for hit, text in zip(hits, asked.text, strict=True)])
        ),
    )


def embedders() -> dict[str, Callable[[list[str]], np.ndarray]]:
    """SemHash gets model2vec's distillation of MiniLM."""
    from sklearn.preprocessing import normalize

    from .peers.encoders import minilm

    encode = minilm()
    return {
        "minilm": lambda texts: normalize(encode(texts)),
        "semhash": lambda texts: normalize(static_model().encode(texts)),
    }


@cache
def static_model() -> Any:
    from model2vec import StaticModel

    if not (folder := MODELS / "model2vec" / "all-MiniLM-L6-v2").exists():
        from model2vec.distill import distill

        distill("sentence-transformers/all-MiniLM-L6-v2").save_pretrained(folder)
    model = StaticModel.from_pretrained(folder)
    model.encode = partial(model.encode, use_multiprocessing=False)  # type: ignore[method-assign]
    return model


def first_hits(data: Path) -> dict[str, float]:
    from sklearn.feature_extraction.text import TfidfVectorizer

    queries, bank, share_right = retrieval_task(data)
    words = TfidfVectorizer(sublinear_tf=True).fit(bank)
    figures = {"tf-idf": share_right((words.transform(queries) @ words.transform(bank).T).toarray().argmax(axis=1))}
    figures |= {
        name: share_right((embed(queries) @ embed(bank).T).argmax(axis=1)) for name, embed in embedders().items()
    }
    return figures | {"ours": share_right([hits[0]["id"] for hits in Index(bank).search(queries, 1)])}


def reranked(data: Path, pairs: int | None) -> dict[str, float]:
    from hf_quasitree.training.api import train_with

    folder, rows = MODELS / f"reranker-{pairs or 'all'}", read(data, "train")
    folder.mkdir(parents=True, exist_ok=True)
    rows.sample(pairs or len(rows), random_state=0).to_csv(folder.with_suffix(".csv"), index=False)
    began = time.process_time()
    train_with(
        "reranker", {"data": str(folder.with_suffix(".csv")), "output_dir": str(folder), "overwrite_output_dir": True}
    )
    seconds, (queries, bank, share_right) = time.process_time() - began, retrieval_task(data)
    return {
        "ours": share_right([hits[0]["id"] for hits in Index(bank, reranker=folder).search(queries, 1)]),
        "seconds": seconds,
    }


def grouping(data: Path, split: str = "test") -> dict[str, Any]:
    """All the questions of a split. Two are duplicates if labelled pairs link them."""
    from semhash import SemHash

    from hf_quasitree.augmentation.reranker_pairs import Pair, Questions

    rows = read(data, split)
    texts, truth = Questions.of(list(map(Pair, rows.text, rows.text_pair, rows.label == 1)))

    def pairwise_f1(groups: Sequence[Sequence[Any]]) -> float:
        def pairs(sizes: Any) -> int:
            return sum(size * (size - 1) // 2 for size in sizes)

        right = sum(pairs(Counter(truth[list(group)]).values()) for group in groups)
        return 2 * right / (pairs(map(len, groups)) + pairs(Counter(truth).values()))

    def best_of_semhash(encode: Callable[[list[str]], np.ndarray]) -> float:
        model = type("Encoder", (), {"encode": lambda self, inputs, **_: encode(list(inputs))})()
        result = SemHash.from_records(texts, model=model).self_deduplicate(THRESHOLDS[0])
        numbers, figures = {text: number for number, text in enumerate(texts)}, []
        for threshold in THRESHOLDS:
            result.rethreshold(threshold)
            found = result.selected_with_duplicates
            figures.append(
                pairwise_f1([[numbers[one.record], *(numbers[text] for text, _ in one.duplicates)] for one in found])
            )
        return max(figures)

    return {name: best_of_semhash(embed) for name, embed in embedders().items()} | {
        "ours": pairwise_f1(Index(texts).groups())
    }


def many_questions(data: Path) -> list[str]:
    rows = read(data, "train").sample(frac=1, random_state=0)
    return list(dict.fromkeys(text for pair in zip(rows.text, rows.text_pair, strict=True) for text in pair))


def many_texts(data: Path, size: int) -> list[str]:
    """Quora's questions and, where those are too few, sentences in many languages."""
    texts = dict.fromkeys(many_questions(data))
    if len(texts) < size:
        texts |= dict.fromkeys(lines_of(data / "unlabelled", "*.txt.gz"))
        texts |= dict.fromkeys(pair.partition("\t")[2] for pair in lines_of(data / "world" / "parallel", "*.tsv.gz"))
    return list(texts)[:size]


def build_and_group(data: Path, name: str, size: int) -> dict[str, float]:
    """In a process of its own. Memory is what it gains after its model is loaded."""
    import psutil

    texts = many_texts(data, size)
    if name == "semhash":
        from semhash import SemHash

        static_model()
    else:
        Index(["A first text", "A second"]).groups()
    before, began = psutil.Process().memory_info().rss, time.process_time()
    if name == "semhash":
        SemHash.from_records(texts, model=static_model()).self_deduplicate()
    else:
        (index := Index(texts)).groups()
    figures = {"texts": len(texts), "seconds": time.process_time() - began}
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    figures["megabytes"] = (1024 * int(peak) - before) / 1e6
    return figures | (one_query(data, index) if name == "ours" and size >= _LARGE else {})


def one_query(data: Path, index: Index) -> dict[str, float]:
    """Medians, in milliseconds. MiniLM searches the very same graph, with the signs of its own embedding."""
    graph, encode = index._retriever.graph, embedders()["minilm"]
    runs: dict[str, Callable[[list[str]], Any]] = {
        "ours": index.search,
        "minilm": lambda one: graph.search(np.packbits(np.resize(encode(one)[0] > 0, graph.ndim)), 5, threads=1),
    }
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for query in read(data, "test").text.drop_duplicates()[:1000]:
        for name, run in runs.items():
            began = time.perf_counter()
            run([query])
            seconds[name].append(time.perf_counter() - began)
    return {f"{name} query": 1000 * median(found) for name, found in seconds.items()}


def in_new_process(function: Callable[..., dict[str, float]], *arguments: Any) -> dict[str, float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write_tables() -> None:
    def figure(run: str, key: str, form: str = "{:.1%}") -> str:
        found = read_results(f"duplicates/{run}") or {}
        return form.format(found[key]).removesuffix("%") if key in found else ""

    titles = {"ours": "**`Index`**", "tf-idf": "TF-IDF", "semhash": "SemHash", "minilm": "MiniLM"}
    lines = [[title, figure("first", key), figure("groups", key)] for key, title in titles.items()]
    lines[1:1] = [
        [f"with a reranker from {size} pairs", figure(f"reranker-{run}", "ours"), ""]
        for run, size in (("5000", "5,000"), ("all", "135,000"))
    ]
    write_table(
        "duplicates", ["", "A known duplicate is first, %", "Pairwise F1 of the groups"], lines, page="duplicates"
    )
    runs = {f"ours-{size}": "**`Index`**" for size in (_LARGE // 10, _LARGE, _MILLIONS)} | {"semhash-200000": "SemHash"}
    lines = [
        [
            title,
            *(figure(run, key, "{:,.0f}") for key in ("texts", "seconds", "megabytes")),
            figure(run, "ours query", "{:.2f}"),
        ]
        for run, title in runs.items()
    ]
    lines.append(
        [
            "MiniLM with USearch",
            figure("ours-200000", "texts", "{:,.0f}"),
            "",
            "",
            figure("ours-200000", "minilm query", "{:.2f}"),
        ]
    )
    write_table(
        "duplicates-speed", ["", "Texts", "Seconds to build and group", "MB", "One query, ms"], lines, page="duplicates"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds qqp, unlabelled and world.")
    parser.add_argument("--only", default="", help="Only the runs whose names match this regular expression.")
    arguments = parser.parse_args()
    data = arguments.data
    runs: dict[str, Callable[[], dict[str, Any]]] = {
        "first": partial(first_hits, data),
        "groups": partial(grouping, data),
    }
    runs |= {f"reranker-{pairs or 'all'}": partial(reranked, data, pairs) for pairs in (5000, None)}
    for name, size in (("ours", _LARGE // 10), ("ours", _LARGE), ("ours", _MILLIONS), ("semhash", _LARGE)):
        runs[f"{name}-{size}"] = partial(in_new_process, build_and_group, data, name, size)
    for name, measure in runs.items():
        if re.search(arguments.only, name) and not read_results(f"duplicates/{name}"):
            write_results(f"duplicates/{name}", measure())
    write_tables()


if __name__ == "__main__":
    main()
