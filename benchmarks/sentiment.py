"""The packaged sentiment model beside DistilBERT, on text of other kinds than either learned from.

Writes the tables of docs/packaged.md.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import hf_quasitree
from hf_quasitree.distillation.teachers import ClassifierTeacher

from .runs import read_results, typed, write_results, write_table
from .sentiment_probes import GROUPS, probe

TURNS = ("late negations", "changed opinions")
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CHECKS = {"amazon": "Amazon", "yelp": "Yelp", "dynasent-1": "DynaSent 1", "dynasent-2": "DynaSent 2"}


def measure(data: Path) -> dict[str, dict[str, float]]:
    trees = list(hf_quasitree.read_trees(data / "sst" / "test.txt"))
    texts, classes = np.array(list(map(typed, trees))), np.array([int(str(tree.labels[-1])) for tree in trees])
    polar = {"SST-2": (texts[classes != 2].tolist(), classes[classes != 2] > 2)}
    for file, name in CHECKS.items():
        rows = pd.read_csv(data / "sentiment" / "checks" / f"{file}.csv.gz").query("label != 'neutral'")
        polar[name] = list(rows["text"]), (rows["label"] == "positive").to_numpy()

    model, peer = hf_quasitree.load(), ClassifierTeacher(DISTILBERT)
    ours = {name: ((model.predict_proba(x) @ [-1, -1, 0, 1, 1] > 0) == y).mean() for name, (x, y) in polar.items()}
    theirs = {name: (peer.answers(x).argmax(1) == y).mean() for name, (x, y) in polar.items()}
    ours["SST-5"] = (model.predict_proba(texts.tolist()).argmax(1) == classes).mean()
    return {"Packaged": ours | probe(model.predict_proba), "DistilBERT": theirs}


def write_tables() -> None:
    columns, results = ["SST-5", "SST-2", *CHECKS.values()], read_results("sentiment") or {}
    rows = [
        [name, *(f"{100 * results[name][column]:.1f}" if column in results[name] else "" for column in columns)]
        for name in sorted(results, reverse=True)
    ]
    write_table("sentiment", ["", *columns], rows, page="packaged")
    turns = [[f"{name.capitalize()} that are right", results["Packaged"][name]] for name in TURNS]
    swaps = [[f"Labels that a swap changes: {kind}", results["Packaged"][kind]] for kind in GROUPS]
    write_table("probes", ["", "%"], [[name, f"{100 * share:.1f}"] for name, share in turns + swaps], page="packaged")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder that holds sst and sentiment/checks.")
    write_results("sentiment", measure(parser.parse_args().data))
    write_tables()


if __name__ == "__main__":
    main()
