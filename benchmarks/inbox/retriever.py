"""`train retriever` on 500 pairs of one domain, beside MiniLM. Writes a table of docs/duplicates.md."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from transformers import set_seed

from hf_quasitree import Index
from hf_quasitree.planning.recipes import ENGLISH_ENCODER
from hf_quasitree.training.for_search.retriever import train_retriever

from ..runs import write_table
from .contenders import SEED, Figures, cell, figure, read_rows, run_all

_PAIRS = 500
_DRAWS = (0, 1, 2)
_BODY_CHARACTERS = 1500
_LINES = {
    ("ours", "before"): "`Index`",
    ("ours", "after"): "**after `train retriever`**",
    ("minilm", "before"): "MiniLM",
    ("minilm", "after"): "after tuning on the same pairs",
}


class Search(NamedTuple):
    pairs: pd.DataFrame
    """With the columns question and answer."""
    entries: list[str]
    queries: list[str]
    right: np.ndarray
    """The number of each query's entry."""

    def found_first(self, firsts: Sequence[int]) -> float:
        return 100 * float(np.mean(self.right == firsts))


def faq(data: Path, draw: int, task: str, *, without_pairs: bool = False) -> Search:
    """Each intent's entry is one of its training texts. `without_pairs` asks for a third that then get no pairs."""
    train = read_rows(data, task, "train").sample(frac=1, random_state=draw)
    test = read_rows(data, task, "test")
    firsts = train.drop_duplicates("label")
    entries = firsts.set_index("label")["text"]
    asked = entries.index[::3] if without_pairs else entries.index
    train = train.drop(firsts.index)
    train = (train[~train["label"].isin(asked)] if without_pairs else train).head(_PAIRS)
    test = test[test["label"].isin(asked)]
    pairs = pd.DataFrame({"question": train["text"], "answer": train["label"].map(entries)})
    return Search(pairs, list(entries), list(test["text"]), entries.index.get_indexer(test["label"]))


def issues(data: Path, draw: int) -> Search:
    """A title must find its own issue's body. No pair has a title or a body of the test."""

    def read(split: str) -> pd.DataFrame:
        rows = read_rows(data, "github_issues-en", split)
        rows = pd.DataFrame({"question": rows["text"], "answer": rows["body"].str.strip().str[:_BODY_CHARACTERS]})
        return rows[rows["answer"] != ""].drop_duplicates("question").drop_duplicates("answer")

    test = read("test")
    train = read("train")
    train = train[~(train["question"].isin(test["question"]) | train["answer"].isin(test["answer"]))]
    pairs = train.sample(_PAIRS, random_state=draw)
    return Search(pairs, list(test["answer"]), list(test["question"]), np.arange(len(test)))


_SEARCHES: dict[str, tuple[str, Callable[[Path, int], Search]]] = {
    "banking77": ("A bank's FAQ", partial(faq, task="banking77")),
    "banking77-unseen": ("Its entries that have no pairs", partial(faq, task="banking77", without_pairs=True)),
    "curekart": ("A shop's FAQ", partial(faq, task="hint3_curekart-en")),
    "github": ("Issues by their titles", issues),
}


def ours(search: Search) -> Figures:
    def found_first(model: str | Path) -> float:
        found = Index(search.entries, model=model).search(search.queries, k=1)
        return search.found_first([hits[0]["id"] if hits else -1 for hits in found])

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        search.pairs.to_csv(folder / "pairs.csv", index=False)
        train_retriever([str(folder / "pairs.csv"), f"--output_dir={folder / 'out'}"])
        return {"before": found_first("base"), "after": found_first(folder / "out")}


def minilm(search: Search) -> Figures:
    from sentence_transformers import SentenceTransformer

    def found_first() -> float:
        queries, entries = (
            model.encode(texts, normalize_embeddings=True) for texts in (search.queries, search.entries)
        )
        return search.found_first((queries @ entries.T).argmax(axis=1))

    set_seed(SEED)
    model = SentenceTransformer(ENGLISH_ENCODER, device="cpu")
    before = found_first()
    _tune(model, search.pairs)
    return {"before": before, "after": found_first()}


def _tune(model: Any, pairs: pd.DataFrame) -> None:
    """With Sentence Transformers' ranking loss, and its usual rate."""
    from datasets import Dataset
    from sentence_transformers import SentenceTransformerTrainer, SentenceTransformerTrainingArguments
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    with tempfile.TemporaryDirectory() as folder:
        arguments = SentenceTransformerTrainingArguments(
            folder, per_device_train_batch_size=16, batch_sampler="no_duplicates", save_strategy="no", report_to=[]
        )
        rows = Dataset.from_pandas(pairs, preserve_index=False)
        SentenceTransformerTrainer(model, arguments, rows, loss=MultipleNegativesRankingLoss(model)).train()


def measure(contender: Callable[[Search], Figures], data: Path, name: str, draw: int) -> Figures:
    _, make_search = _SEARCHES[name]
    return contender(make_search(data, draw))


def runs(data: Path) -> Iterator[tuple[str, Callable[[], Figures]]]:
    for contender, name, draw in product((ours, minilm), _SEARCHES, _DRAWS):
        yield f"retriever.{contender.__name__}.{name}.draw{draw}", partial(measure, contender, data, name, draw)


def write_tables() -> None:
    def mean(contender: str, name: str, when: str) -> str:
        return cell(fmean([figure(f"retriever.{contender}.{name}.draw{draw}", when) for draw in _DRAWS]))

    rows = [
        [title, *(mean(contender, name, when) for name in _SEARCHES)] for (contender, when), title in _LINES.items()
    ]
    write_table("retriever", ["Found first, %", *(title for title, _ in _SEARCHES.values())], rows, page="duplicates")


if __name__ == "__main__":
    run_all(__doc__, runs)
    write_tables()
