"""Writing a checkpoint as a folder of ONNX graphs, with the Python that runs them without torch."""

from __future__ import annotations

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from ..flat_code import flat_sources
from ..parsers.builtin import BuiltinParser
from ..serving.text_model import TextModel
from ..serving.with_torch import TorchModel
from ..storage.folders import locked, swapped_in

if missing := [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]:
    raise ImportError(f'Exporting needs {", ".join(missing)}: run `pip install "hf_quasitree[export]"`.')

from . import exported
from .graphs import model_graph, parser_graph, words_graph
from .trials import TEST_VECTORS, trial_texts, write_test_vectors
from .weights import WEIGHTS, save_graph

TOLERANCE = 1e-4
INT8_TOLERANCE = 0.05
"""On the mean difference, where `TOLERANCE` is on the largest."""

_PARSERS = ("builtin", "chain", "balanced")
_GRAPHS = (exported.MODEL_GRAPH, exported.WORDS_GRAPH, exported.PARSER_GRAPH)
_DATA = (exported.SETTINGS, exported.VOCABULARY, exported.PARSER, WEIGHTS, TEST_VECTORS)
_NAMES = {*_GRAPHS, *_DATA, "exported", "__init__.py"}


class Comparison(NamedTuple):
    """Between the exported model's probabilities and the checkpoint's. For a base, between their embeddings."""

    rows: int
    largest_difference: float
    mean_difference: float


def export(
    checkpoint: str | Path | None, output_dir: str | Path, *, int8: bool = False, parser: str | None = None
) -> Comparison:
    """Export a checkpoint, as `load` takes it. Nothing is written unless the result answers as the checkpoint does."""
    with locked(Path(output_dir)):
        return _export(checkpoint, Path(output_dir), int8, parser)


def _export(checkpoint: str | Path | None, folder: Path, int8: bool, parser: str | None) -> Comparison:
    present = {name for name in _NAMES if (folder / name).exists()}
    if present and exported.SETTINGS not in present:
        raise FileExistsError(
            f"{folder} holds {min(present)}, which export would replace. Choose another --output_dir."
        )
    classifier = TorchModel.load(checkpoint, parser=parser, device="cpu")
    classifier.model.float()
    _check_exportable(classifier)
    with swapped_in(folder, outdated=present) as stage:
        _write_settings(classifier, stage)
        with _without_library_chatter():
            _write_graphs(classifier, stage, int8)
        _write_code(stage)
        tokenizer = classifier.tokenizer
        texts = trial_texts(classifier, tokenizer.get_vocab(), tokenizer.model_max_length)
        write_test_vectors(classifier, tokenizer._reader(), texts, stage)
        return _compare(classifier, exported.load(stage), texts, int8)


def _check_exportable(classifier: TorchModel) -> None:
    if (encoder := classifier.model.config.encoder) in ("treelstm", "bilstm"):
        raise ValueError(
            f"A model with the {encoder} encoder cannot be exported, since it goes through a text step by step. "
            "Train a quasi, tbcnn or mcsm model, or serve this one with hf_quasitree.load."
        )
    if (parser := _parser_name(classifier.tokenizer)) not in _PARSERS:
        raise ValueError(
            f"The {parser} parser cannot be exported. Train with --parser builtin, chain or balanced. Or export with "
            "one of those as --parser, after seeing with `evaluate --parser` what that does to the accuracy."
        )


def _parser_name(tokenizer: Any) -> str:
    """A model that reads neither trees nor noun chunks uses its parser only to split words. Those all split alike."""
    needs_no_network = tokenizer.parser == "builtin" and not (tokenizer.tree or tokenizer.noun_chunks)
    return "chain" if needs_no_network else tokenizer.parser


def _write_settings(classifier: TorchModel, folder: Path) -> None:
    tokenizer = classifier.tokenizer
    heads = classifier._heads
    names = ("pairs", "tree", "noun_chunks", "relations", "open_words", "do_lower_case", "word_shapes", "word_rules")
    settings = {name: getattr(tokenizer, name) for name in names}
    settings.update(parser=_parser_name(tokenizer), max_nodes=tokenizer.model_max_length)
    settings.update(task=None, labels=[], config=None)
    if heads:
        config = heads.config_fields()
        settings.update(task=heads.kind, labels=list(config["id2label"].values()), config=config)
    _write_json(folder / exported.SETTINGS, settings)
    _write_json(folder / exported.VOCABULARY, dict(sorted(tokenizer.get_vocab().items(), key=lambda item: item[1])))


def _write_graphs(classifier: TorchModel, folder: Path, int8: bool) -> None:
    model, tokenizer = classifier.model, classifier.tokenizer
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
    package, sources = folder / "exported", flat_sources(Path(exported.__file__))
    sources["__init__.py"] = sources.pop("export_exported.py")
    package.mkdir()
    for name, code in sources.items():
        (package / name).write_text(code, encoding="utf-8")
    (folder / "__init__.py").write_text('from .exported import load\n\n__all__ = ["load"]\n', encoding="utf-8")


def _compare(original: TorchModel, copy: exported.ExportedModel, texts: list[Any], int8: bool) -> Comparison:
    """In batches and, for some of the texts, one at a time."""

    expected = _figures(original, texts)
    found = np.concatenate([_figures(copy, texts), *(_figures(copy, [text]) for text in texts[::4])])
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


def _figures(model: TextModel, texts: list[Any]) -> np.ndarray:
    """`[texts, any number]`: the probabilities, and a tagger's mean score for a span, or else a base's embeddings."""
    if not model._heads:
        return model.embed(texts)
    outputs = model._outputs(texts)
    columns = [model.task.probabilities(outputs.logits)] if model.labels else []
    if model.heads.spans:
        sums = np.array([sum(entity["score"] for entity in own) for own in outputs.entities])
        columns.append(sums / (1 + np.array(list(map(len, outputs.entities)))))
    return np.column_stack(columns)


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
