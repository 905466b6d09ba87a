"""From typed text to label on one core: every way to call a model, beside its peers. About two minutes.

Writes the tables of docs/serving.md, which describes the method. Keep the machine otherwise idle.
"""

from __future__ import annotations

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import pandas as pd
import psutil
import torch
import transformers as hf
from huggingface_hub import hf_hub_download
from nltk.tokenize.treebank import TreebankWordDetokenizer
from threadpoolctl import threadpool_limits
from tokenizers import Tokenizer

from hf_quasitree import Tree, load, read_trees
from hf_quasitree.inference import exported
from hf_quasitree.inference.export import export
from hf_quasitree.models.kernel_dispatch import expect_much_work
from hf_quasitree.models.parser_builtin import packaged_checkpoint

from .runs import read_results, write_results, write_table

BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MINILM = "Xenova/all-MiniLM-L6-v2"

_TINY, _DISTIL, _MINI = "BERT-Tiny, stock pipeline", "DistilBERT", "MiniLM in int8, ONNX Runtime"
_MODES = ("one", "bulk")


class Contender(NamedTuple):
    label: Callable[[list[str]], Any]
    one: int = 100
    """How many texts a round gives it one at a time."""
    bulk: int = 1024
    """And how many in one call."""


def typed(tree: Tree) -> str:
    """The sentence as a person would type it: "don't", straight quotes, no space before a comma."""
    return TreebankWordDetokenizer().detokenize(tree.words)


def through_pipeline(model: Any, tokenizer: Any = None) -> Contender:
    classify = hf.pipeline("text-classification", model=model, tokenizer=tokenizer, device="cpu")
    return Contender(lambda texts: classify(texts[0]) if len(texts) == 1 else classify(texts, batch_size=32), bulk=256)


def bert_tiny() -> Contender:
    """Its classifier is untrained, which takes no time off."""
    model = hf.BertForSequenceClassification.from_pretrained(BERT_TINY, num_labels=5)
    return through_pipeline(model, hf.BertTokenizer.from_pretrained(BERT_TINY))


def distilbert() -> Contender:
    model = hf.AutoModelForSequenceClassification.from_pretrained(DISTILBERT)

    @torch.inference_mode()
    def logits(ids: np.ndarray) -> np.ndarray:
        return model(torch.from_numpy(ids), torch.from_numpy(ids > 0)).logits.numpy()

    tokenizer = hf.AutoTokenizer.from_pretrained(DISTILBERT).backend_tokenizer
    return Contender(partial(_by_length, tokenizer, logits), one=20, bulk=128)


def minilm() -> Contender:
    """Up to the sentence embedding. A classifier on top would add a little."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), options)

    def embeddings(ids: np.ndarray) -> np.ndarray:
        mask = (ids > 0).astype(np.int64)
        states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
        return (mask[:, None].astype(np.float32) @ states)[:, 0] / mask.sum(1, keepdims=True)

    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    return Contender(partial(_by_length, tokenizer, embeddings), bulk=512)


def _by_length(tokenizer: Any, compute: Callable[[np.ndarray], np.ndarray], texts: list[str]) -> np.ndarray:
    """A transformer at its best: in small batches of nearly equal length, so that little goes on padding."""
    rows = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    order, outputs = np.argsort(list(map(len, rows))), []
    for start in range(0, len(rows), 16):
        batch = [rows[number] for number in order[start : start + 16]]
        outputs.append(compute(np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch], np.int64)))
    return np.concatenate(outputs)[order.argsort()]


def race(contenders: Mapping[str, Contender], texts: list[str], rounds: int) -> dict[str, dict[str, float]]:
    """Texts a second, in the median round. Turns are short, so that a slow spell of the machine falls on all alike."""
    unseen = {name: iter(random.Random(name).sample(texts, len(texts))) for name in contenders}
    rates: dict[str, dict[str, list[float]]] = {name: {mode: [] for mode in _MODES} for name in contenders}
    for _ in range(1 + rounds):  # The first warms up.
        for name, (label, one, bulk) in contenders.items():
            calls = {"one": [[text] for text in islice(unseen[name], one)], "bulk": [list(islice(unseen[name], bulk))]}
            if len(calls["bulk"][0]) < bulk:
                raise ValueError(f"{len(texts):,} texts are too few for {rounds} rounds. Lower --rounds.")
            for mode, batches in calls.items():
                start = time.process_time()
                for batch in batches:
                    label(batch)
                rates[name][mode].append(sum(map(len, batches)) / (time.process_time() - start))
    return {name: {mode: median(found[1:]) for mode, found in by_mode.items()} for name, by_mode in rates.items()}


def start_up(arguments: list[str], folder: Path, runs: int) -> dict[str, float]:
    """A new Python process, with nothing in numba's cache: its median seconds, and its peak resident memory."""
    seconds, peak = [], 0
    for _ in range(runs):
        with TemporaryDirectory() as cache:
            environment, start = {**os.environ, "NUMBA_CACHE_DIR": cache}, time.perf_counter()
            process = psutil.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL)
            while process.poll() is None:
                with suppress(psutil.Error):  # It has just ended.
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.005)
            seconds.append(time.perf_counter() - start)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, arguments)
    return {"seconds": median(seconds), "megabytes": peak / 1e6}


def write_rates(name: str, rates: dict[str, dict[str, float]], peers: Mapping[str, str]) -> None:
    """`peers` gives each row to compare with, and its short name."""
    header = ["Model", "One text, ms", "In bulk, texts/s", *(f"Against {short}" for short in peers.values())]
    rows = [
        [
            *(model, f"{1000 / rate['one']:.2f}", f"{rate['bulk']:,.0f}"),
            *(" / ".join(f"{rate[mode] / rates[peer][mode]:.1f}×" for mode in _MODES) for peer in peers),
        ]
        for model, rate in rates.items()
    ]
    write_table(name, header, rows, page="serving")


def write_tables() -> None:
    results = read_results("serving") or {}
    sentiment, intents, starts = (results[name] for name in ("sentiment", "intents", "start_up"))
    write_rates("sentiment", sentiment, {_TINY: "BERT-Tiny", _MINI: "MiniLM", _DISTIL: "DistilBERT"})
    write_rates("intents", intents, {_MINI: "MiniLM"})
    rows = ([name, f"{found['seconds']:.1f}", f"{found['megabytes']:.0f}"] for name, found in starts.items())
    write_table("start-up", ["A new process", "Seconds", "Peak memory, MB"], rows, page="serving")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds sst and tasks/banking77.")
    parser.add_argument("--intents", required=True, help="What `hf-quasitree train custom` made of banking77-few.")
    parser.add_argument("--checkpoint", default=str(packaged_checkpoint()), help="By default, the sentiment model.")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    torch.set_num_threads(1)
    threadpool_limits(1)
    expect_much_work()
    checkpoint, rounds, peer = str(Path(arguments.checkpoint).resolve()), arguments.rounds, minilm()
    trees = (tree for split in ("train", "dev", "test") for tree in read_trees(arguments.data / "sst" / f"{split}.txt"))
    tables = (pd.read_csv(path) for path in sorted((arguments.data / "tasks" / "banking77").glob("*.csv*")))
    sentences = list(dict.fromkeys(map(typed, trees)))
    questions = list(dict.fromkeys(text for table in tables for text in table["text"]))

    with TemporaryDirectory() as work:
        plain, int8 = Path(work, "plain"), Path(work, "int8")
        export(checkpoint, plain)
        export(checkpoint, int8, int8=True)
        contenders = {
            "Stock pipeline": through_pipeline(checkpoint),
            "`load().predict`": Contender(load(checkpoint, device="cpu").predict),
            "Exported": Contender(exported.load(plain).predict),
            "Exported with `--int8`": Contender(exported.load(int8).predict),
            _TINY: bert_tiny(),
            _MINI: peer,
            _DISTIL: distilbert(),
        }
        sentiment = race(contenders, sentences, rounds)
        export(arguments.intents, router := Path(work, "router"), int8=True)
        contenders = {
            "`load().predict`": Contender(load(arguments.intents, device="cpu").predict),
            "Exported with `--int8`": Contender(exported.load(router).predict),
            _MINI: peer,
        }
        intents = race(contenders, questions, rounds)
        commands = {
            "`from transformers import PreTrainedModel`": ["-c", "from transformers import PreTrainedModel"],
            '`hf-quasitree predict "Fine."`': ["-m", "hf_quasitree", "predict", "--checkpoint", checkpoint, "Fine."],
            '`exported.load().predict("Fine.")`': ["-c", "import exported; exported.load().predict('Fine.')"],
        }
        starts = {name: start_up(command, plain, runs=min(rounds, 3)) for name, command in commands.items()}

    write_results("serving", {"sentiment": sentiment, "intents": intents, "start_up": starts})
    write_tables()


if __name__ == "__main__":
    main()
