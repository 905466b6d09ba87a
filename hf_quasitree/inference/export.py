"""Writing a checkpoint as a folder of ONNX graphs, with the Python that runs them without torch."""

from __future__ import annotations

import json
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from ..hub.folders import swapped_in
from ..models.parser_builtin import BuiltinParser
from .loading import LoadedModel
from .predictor import Predictor

if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]:
    raise ImportError(f'Exporting needs {", ".join(missing)}: run `pip install "hf_quasitree[export]"`.')

from . import exported
from .export_graphs import model_graph, parser_graph, words_graph
from .export_weights import WEIGHTS, save_graph

TOLERANCE = 1e-4
INT8_TOLERANCE = 0.05
"""On the mean difference, where `TOLERANCE` is on the largest."""

_PARSERS = ("builtin", "chain", "balanced")
_GRAPHS = (exported.MODEL_GRAPH, exported.WORDS_GRAPH, exported.PARSER_GRAPH)
_NAMES = {exported.SETTINGS, exported.VOCABULARY, exported.PARSER, *_GRAPHS, WEIGHTS, "exported", "__init__.py"}
_RELATIVE_IMPORT = re.compile(r"^from (\.\.models)?\.(\w+) import", re.MULTILINE)


class Comparison(NamedTuple):
    """Between the exported model's probabilities and the checkpoint's. For a base, between their embeddings."""

    rows: int
    largest_difference: float
    mean_difference: float


def export(
    checkpoint: str | Path | None, output_dir: str | Path, *, int8: bool = False, parser: str | None = None
) -> Comparison:
    """Export a checkpoint, as `load` takes it. Nothing is written unless the result answers as the checkpoint does."""
    folder = Path(output_dir)
    present = {name for name in _NAMES if (folder / name).exists()}
    if present and exported.SETTINGS not in present:
        raise FileExistsError(
            f"{folder} holds {min(present)}, which export would replace. Choose another --output_dir."
        )
    predictor = Predictor.load(checkpoint, parser=parser, device="cpu")
    predictor.model.float()
    _check_exportable(predictor)
    with swapped_in(folder, outdated=present) as stage:
        _write_settings(predictor, stage)
        with _without_library_chatter():
            _write_graphs(predictor, stage, int8)
        _write_code(stage)
        return _compare(LoadedModel(predictor), exported.load(stage), _trial_texts(predictor.tokenizer), int8)


def _check_exportable(predictor: Predictor) -> None:
    if (encoder := predictor.model.config.encoder) in ("treelstm", "bilstm"):
        raise ValueError(
            f"A model with the {encoder} encoder cannot be exported, since it goes through a text step by step. "
            "Train a quasi, tbcnn or mcsm model, or serve this one with hf_quasitree.load."
        )
    if (parser := _parser_name(predictor.tokenizer)) not in _PARSERS:
        raise ValueError(
            f"The {parser} parser cannot be exported. Train with --parser builtin, chain or balanced. Or export with "
            "one of those as --parser, after seeing with `evaluate --parser` what that does to the accuracy."
        )


def _parser_name(tokenizer: Any) -> str:
    """A model that reads neither trees nor noun chunks uses its parser only to split words. Those all split alike."""
    needs_no_network = tokenizer.parser == "builtin" and not (tokenizer.tree or tokenizer.noun_chunks)
    return "chain" if needs_no_network else tokenizer.parser


def _write_settings(predictor: Predictor, folder: Path) -> None:
    tokenizer, task = predictor.tokenizer, predictor.task if predictor.has_head else None
    names = ("pairs", "tree", "noun_chunks", "relations", "open_words", "do_lower_case")
    settings = {name: getattr(tokenizer, name) for name in names}
    settings.update(parser=_parser_name(tokenizer), max_nodes=tokenizer.model_max_length)
    settings.update(task=task and task.kind, labels=task.labels if task else [])
    _write_json(folder / exported.SETTINGS, settings)
    _write_json(folder / exported.VOCABULARY, dict(sorted(tokenizer.get_vocab().items(), key=lambda item: item[1])))


def _write_graphs(predictor: Predictor, folder: Path, int8: bool) -> None:
    model, tokenizer = predictor.model, predictor.tokenizer
    sides = [["One text , of seven words .", "Two", "Three"]] * (1 + tokenizer.pairs)
    batch = dict(tokenizer(*sides, padding=True, return_tensors="pt"))
    save_graph(model_graph(model, batch), folder / exported.MODEL_GRAPH, int8=int8)
    if tokenizer.open_words:
        save_graph(words_graph(model, batch), folder / exported.WORDS_GRAPH, int8=int8)
    if _parser_name(tokenizer) == "builtin":  # Never in int8: a small change of a score is another tree.
        parser = cast("BuiltinParser", tokenizer._parser)
        save_graph(parser_graph(parser.network), folder / exported.PARSER_GRAPH, int8=False)
        _write_json(folder / exported.PARSER, parser.description)


def _write_code(folder: Path) -> None:
    """The package `exported`, from `exported.py` and all that it imports. The folder can be imported itself, too."""
    package, sources = folder / "exported", [Path(exported.__file__)]
    package.mkdir()
    for source in sources:
        code = source.read_text(encoding="utf-8")
        name = "__init__.py" if source is sources[0] else source.name
        (package / name).write_text(_RELATIVE_IMPORT.sub(r"from .\2 import", code), encoding="utf-8")
        for in_models, module in _RELATIVE_IMPORT.findall(code):
            imported = (source.parent.with_name("models") if in_models else source.parent) / f"{module}.py"
            if imported not in sources:
                sources.append(imported)
    (folder / "__init__.py").write_text('from .exported import load\n\n__all__ = ["load"]\n', encoding="utf-8")


def _trial_texts(tokenizer: Any) -> list[Any]:
    """Texts of the model's own words, whatever its language, from one word to a sentence of several hundred."""
    draw, vocabulary = np.random.default_rng(0), tokenizer.get_vocab()
    words = sorted((word for word in vocabulary if word.isalpha()), key=vocabulary.__getitem__)[:5000] or ["a"]
    longest = min(300, tokenizer.model_max_length // 8)
    texts = [" ".join(draw.choice(words, min(size, longest))) for size in [*range(1, 41), longest]]
    texts += ["Not bad at all. Isn't it (well) worth $3.50?", "Zzyzxq 猫 😍"]
    return list(zip(texts, reversed(texts), strict=True)) if tokenizer.pairs else texts


def _compare(original: LoadedModel, copy: exported.ExportedModel, texts: list[Any], int8: bool) -> Comparison:
    """In batches and, for some of the texts, one at a time."""
    method = "predict_proba" if original.task else "embed"
    expected, compute = getattr(original, method)(texts), getattr(copy, method)
    found = np.concatenate([compute(texts), *(compute([text]) for text in texts[::4])])
    differences = np.abs(found - np.concatenate([expected, expected[::4]])) / max(1, np.abs(expected).max())
    comparison = Comparison(len(texts), float(differences.max()), float(differences.mean()))
    if int8 and not comparison.mean_difference <= INT8_TOLERANCE:
        raise ValueError(
            f"In int8 this model's answers move by {comparison.mean_difference:.2g} on average, so nothing was "
            "written. Leave out --int8."
        )
    if not int8 and not comparison.largest_difference <= TOLERANCE:
        raise ValueError(
            f"The exported model's answers differ from the checkpoint's by {comparison.largest_difference:.2g}, so "
            "nothing was written. Upgrade torch, onnxscript and onnxruntime, or serve with hf_quasitree.load."
        )
    return comparison


@contextmanager
def _without_library_chatter() -> Iterator[None]:
    """The exporter and the quantiser warn of much that does not concern the user. The comparison is the check."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
