"""The JavaScript export in Node: its speed beside onnxruntime-web, its start-up, its size and its answers.

Writes the tables of docs/javascript.md, which describes the method. Run `npm ci` first, and keep the machine otherwise
idle. About 20 minutes.
"""

from __future__ import annotations

import argparse
import json
import subprocess
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

import hf_quasitree
from hf_quasitree.export.exporting import export
from hf_quasitree.export.js.exporting import export_js

from .. import tagging
from ..runs import ROOT, lines_of, read_results, timed, write_results, write_table
from ..serving import distinct_texts

HERE = Path(__file__).parent
MODELS = {
    "banking77": ("Banking77, 77 classes", "tasks/banking77/{}.csv.gz", "en"),
    "massive-de": ("German MASSIVE, 60 classes", "more-tasks/massive-de/{}.csv.gz", "de"),
    "goemotions": ("GoEmotions, several of 28 labels", "tasks/goemotions/{}.csv.gz", "en"),
    "snips": ("SNIPS, spans and 7 intents", "words/snips/{}", "en"),
}
CONTENDERS = {
    "module": "**`index.js`**",
    "plain": "The same, where WebAssembly is forbidden",
    "onnx": "Our int8 ONNX export on onnxruntime-web",
    "onnx_cached": "The same, with a cache of words",
}
RACES = {"first": "The first 100", "questions": "Bank questions", "mixed": "Mixed texts"}
_WARM_UP = 3000
_EARLIER = 30_000
_MIXED = 6000
_PROCESSES = 5


def node(script: str, *arguments: Any) -> Any:
    return json.loads(subprocess.check_output(["node", HERE / script, *arguments]))


def texts_of(data: Path, name: str) -> list[str]:
    """Those of the test split."""
    if name == "snips":
        return [text for text, _ in tagging.read(data, name, "test")]
    return distinct_texts(pd.read_csv(data / MODELS[name][1].format("test"))["text"])


def races(data: Path, checkpoint: Path, js: Path) -> dict[str, Any]:
    onnx = checkpoint.with_name("onnx")
    export(checkpoint, onnx, int8=True)
    questions = texts_of(data, "banking77")
    mixed = distinct_texts(lines_of(data / "unlabelled", "*.txt.gz"))
    texts = {
        "first": {"earlier": questions[-1:], "timed": questions[:100]},
        "questions": {"earlier": mixed[:_WARM_UP], "timed": questions},
        "mixed": {"earlier": mixed[:_EARLIER], "timed": mixed[_EARLIER : _EARLIER + _MIXED]},
    }
    file = checkpoint.with_name("race.json")
    results = {}
    for name, own in texts.items():
        file.write_text(json.dumps(own), encoding="utf-8")
        results[name] = node("race.js", js, onnx, file)
    return results


def export_figures(checkpoint: Path, texts: list[str], folder: Path, languages: list[str]) -> dict[str, float]:
    """Of one export: its size, its start-up, and how its answers differ from the engine's with all languages."""
    megabytes = export_js(checkpoint, folder, languages=languages).megabytes
    file = folder.with_name("texts.json")
    file.write_text(json.dumps(texts[:1]), encoding="utf-8")
    seconds = median(timed(node, "answers.js", folder, file) for _ in range(_PROCESSES))
    memory = node("answers.js", folder, file)["megabytes"]

    file.write_text(json.dumps(texts), encoding="utf-8")
    found = node("answers.js", folder, file)
    engine = hf_quasitree.load(checkpoint)
    differences = np.abs(found["probabilities"] - engine.predict_proba(texts)).max(axis=1)
    pairs = zip(found["answers"], engine.predict(texts), strict=True)
    return {
        "megabytes": megabytes,
        "seconds": seconds,
        "memory": memory,
        "largest_difference": float(differences.max()),
        "close": float((differences <= 0.02).mean()),
        "same": float(np.mean([_decisions(ours) == _decisions(theirs) for ours, theirs in pairs])),
    }


def _decisions(answer: dict[str, Any]) -> Any:
    spans = [(span["label"], span["text"]) for span in answer.get("entities", ())]
    return answer.get("label"), sorted(answer.get("labels", ())), spans


def measure(data: Path, work: Path) -> dict[str, Any]:
    exports = {}
    for name, (_, files, language) in MODELS.items():
        checkpoint = work / name
        if not (checkpoint / "config.json").exists():
            hf_quasitree.train(data / files.format("train"), output_dir=checkpoint)
        texts = texts_of(data, name)
        exports[name] = {
            "all": export_figures(checkpoint, texts, work / f"{name}-all", []),
            language: export_figures(checkpoint, texts, work / f"{name}-{language}", [language]),
        }
    return {"exports": exports, "races": races(data, work / "banking77", work / "banking77-all")}


def write_tables() -> None:
    results = read_results("javascript") or {}
    times = [results["races"][race]["milliseconds"] for race in RACES]
    rows = [[title, *(f"{own[name]:.2f}" for own in times)] for name, title in CONTENDERS.items()]
    for peer, title in (("onnx", "ONNX"), ("onnx_cached", "ONNX with the cache")):
        rows.append([f"*`index.js` against {title}*", *(f"*{own[peer] / own['module']:.0f}×*" for own in times)])
    write_table("speed", ["Milliseconds for one text", *RACES.values()], rows, page="javascript")

    header = ["Model", "Languages", "Folder, MB", "First answer, s", "Memory, MB"]
    header += ["Largest difference", "Within 0.02", "Same answer"]
    rows = [
        [
            MODELS[name][0] if languages == "all" else "",
            languages,
            f"{own['megabytes']:.1f}",
            f"{own['seconds']:.2f}",
            f"{own['memory']:.0f}",
            f"{own['largest_difference']:.3f}",
            f"{own['close']:.2%}",
            f"{own['same']:.2%}",
        ]
        for name, exports in results["exports"].items()
        for languages, own in exports.items()
    ]
    write_table("exports", header, rows, page="javascript")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="It holds tasks, more-tasks, words and unlabelled.")
    parser.add_argument("--work", type=Path, default=ROOT / "runs" / "javascript", help="Models there are reused.")
    arguments = parser.parse_args()
    write_results("javascript", measure(arguments.data, arguments.work))
    write_tables()


if __name__ == "__main__":
    main()
