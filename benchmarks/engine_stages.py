"""Where the engine's time goes, and how near it is to what the processor allows. `benchmarks.serving` runs this."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import Any

import numba
import numpy as np

import hf_quasitree
from hf_quasitree.engine.cache import Index, borrow, give_back
from hf_quasitree.engine.dense import BLOCK, Dense, apply
from hf_quasitree.engine.jit.passes import KernelCompiler
from hf_quasitree.engine.likeliest import likeliest

from .runs import timed, write_table

_CHUNK = 200
_TURN = 1000


def measure(checkpoint: Path, earlier: list[str], texts: list[str]) -> dict[str, float]:
    """Microseconds a text for the engine's parts, each found by a run that leaves others out, and the work in them."""
    model: Any = hf_quasitree.load(checkpoint, threads=1)
    model.predict(earlier)
    seconds: dict[str, float] = defaultdict(float)
    for start in range(0, len(texts), _TURN):
        chunks = [texts[first : first + _CHUNK] for first in range(start, start + _TURN, _CHUNK)]
        seconds["split"] += sum(timed(model.splitter.split, chunk) for chunk in chunks)
        real = list(map(model.splitter.split, chunks))
        one_word = [words._replace(spans=words.spans[:1].repeat(len(words.spans), axis=0)) for words in real]
        for name, given in (("real", real), ("known", real), ("one word", one_word)):
            seconds[name] += sum(timed(model._compute, words) for words in given)
        for words in real:
            seconds["answers"] += timed(model.task.quick_answers, model._compute(words).logits, None, likeliest)
    weights = model.network.weights
    return {name: 1e6 * total / len(texts) for name, total in seconds.items()} | {
        "new words": _new_words(model, earlier, texts) / len(texts),
        "products of a text": weights.for_heads.embed.products + weights.head.layer.products,
        "products of a word": sum(part.products for part in weights.words if isinstance(part, Dense)),
        "products a second": _best_rate(),
    }


def _new_words(model: Any, earlier: list[str], texts: list[str]) -> int:
    """How many words of `texts` a cache lacks that has met the `earlier` ones."""
    index = Index.empty(model.network.slots)

    def count(some: list[str]) -> int:
        chunks = (model.splitter.split(some[start : start + _CHUNK]) for start in range(0, len(some), _CHUNK))
        return sum(_look_up(index, words.spans) for words in chunks)

    count(earlier)
    return count(texts)


@numba.njit(pipeline_class=KernelCompiler)
def _look_up(index: Index, spans: np.ndarray) -> int:
    slots, new = borrow(index, spans)
    give_back(index, slots)
    return len(new)


def _best_rate() -> float:
    """Products a second in a layer that stays in the processor's cache, in the best of many tries."""
    layer = Dense.of(np.random.default_rng(0).standard_normal((256, 256)))
    rows = np.ones((BLOCK, 512), np.float32)
    return BLOCK * layer.products / min(timed(_apply, layer, rows) for _ in range(1000))


@numba.njit(pipeline_class=KernelCompiler)
def _apply(layer: Dense, rows: np.ndarray) -> None:
    apply(layer, BLOCK, rows, 0, rows, 256)


def write_tables(parts: dict[str, float], *, fast_text_rate: float) -> None:
    new_products = parts["new words"] * parts["products of a word"]
    stages = [
        ("Splitting into words", parts["split"], 0.0),
        ("Arithmetic: the gates, the embedding and the head", parts["one word"], parts["products of a text"]),
        ("Waiting for known words' records", parts["known"] - parts["one word"], 0),
        (f"The records of {parts['new words']:.2f} new words", parts["real"] - parts["known"], new_products),
        ("Making the answers", parts["answers"], 0),
    ]
    stages.append(("In all", sum(stage[1] for stage in stages), sum(stage[2] for stage in stages)))
    rows = [
        [name, f"{microseconds:.1f}", *_products(count, parts["products a second"])]
        for name, microseconds, count in stages
    ]
    rows.append(["*fastText, in all*", f"*{1e6 / fast_text_rate:.1f}*", "", ""])
    header = ["For one text", "Microseconds", "Products in its layers", "Microseconds that those need at the least"]
    write_table("stages", header, rows, page="serving")


def _products(count: float, rate: float) -> list[str]:
    return [f"{round(count, -3):,.0f}", f"{1e6 * count / rate:.1f}"] if count else ["", ""]
