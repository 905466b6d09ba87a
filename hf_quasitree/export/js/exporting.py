"""Writing a checkpoint as an npm package, with a page to try it in. It needs no torch."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...encoder_names import CHAIN
from ...engine.checkpoint import Checkpoint
from ...engine.network import CACHE_BYTES
from ...formats.pages import render_part
from ...serving.checkpoints import fetch_file, find_checkpoint
from ...serving.engine_support import why_not_compiled
from ...serving.threads import Threads
from ...serving.with_engine import compiled_model
from ...storage.folders import locked, swapped_in
from ...storage.markers import JS_WEIGHTS
from ...text.chain_parser import ChainParser
from ...text.reader import TextReader
from ..trials import TEST_VECTORS, trial_texts, write_test_vectors
from .joining import SOURCE, joined_module
from .languages import for_languages, without_gaps
from .weights_file import write_weights

_FILES = Path(__file__).with_name("files")
_COPIED = ("check.js", "index.html", "page.css", "page.js", "worker.js")
_NAMES = {*_COPIED, "index.js", "index.d.ts", "package.json", "README.md", JS_WEIGHTS, TEST_VECTORS}
_OLDEST_NODE = "20.16"


class Package(NamedTuple):
    megabytes: float
    check: str | None
    """What `check.js` said. None if there was no Node to run it."""


def export_js(checkpoint: str | Path | None, output_dir: str | Path, *, languages: Sequence[str] = ()) -> Package:
    """Export a checkpoint, as `load` takes it. With Node, nothing is written unless the result answers as it does."""
    folder = Path(output_dir)
    with locked(folder):
        present = {name for name in _NAMES if (folder / name).exists()}
        if present and not {JS_WEIGHTS, TEST_VECTORS} <= present:
            raise FileExistsError(
                f"{folder} holds {min(present)}, which export would replace. Choose another --output_dir."
            )
        source = find_checkpoint(checkpoint)
        files = Checkpoint(source, partial(fetch_file, source))
        _check_exportable(files)
        with swapped_in(folder, outdated=present) as stage:
            _write_model(files, languages, stage)
            _write_package(files, languages, _package_name(folder), stage)
            return Package(sum(file.stat().st_size for file in stage.iterdir()) / 1e6, _run_check(stage))


def _check_exportable(checkpoint: Checkpoint) -> None:
    encoder = checkpoint.config["encoder"]
    lacking = why_not_compiled(checkpoint) if encoder == CHAIN else f"encoder={encoder}"
    if lacking:
        raise ValueError(
            f"--format js is for models of single texts that start from the base, and {checkpoint.name} has {lacking}. "
            "Train with the defaults of `train custom`, or leave out --format to export to ONNX."
        )


def _write_model(checkpoint: Checkpoint, languages: Sequence[str], folder: Path) -> None:
    """The weights, and the test vectors. Those have the engine's answers, with the same pieces left out."""
    if languages:
        checkpoint.vocabulary = for_languages(checkpoint, languages)
    vocabulary = checkpoint.vocabulary  # The engine leaves a smaller one in its place.
    engine = compiled_model(checkpoint, truncation=False, cache_bytes=CACHE_BYTES, threads=Threads(1))
    write_weights(checkpoint, vocabulary, folder / JS_WEIGHTS)

    has_shapes = bool(checkpoint.heads.spans)
    reader = TextReader(ChainParser(), without_gaps(vocabulary), 0, "dependency", False, (), has_shapes)
    limit = checkpoint.reading["model_max_length"]
    write_test_vectors(engine, reader, trial_texts(engine, vocabulary.ids, limit), folder)


def _write_package(checkpoint: Checkpoint, languages: Sequence[str], name: str, folder: Path) -> None:
    (folder / "index.js").write_bytes(joined_module().encode())
    shutil.copyfile(SOURCE / "index.d.ts", folder / "index.d.ts")
    for file in _COPIED:
        shutil.copyfile(_FILES / file, folder / file)
    card = render_part("export/js/card.md", name=name, languages=languages, is_base=not checkpoint.heads)
    (folder / "README.md").write_text(f"{card}\n", encoding="utf-8")
    manifest = {
        "name": name,
        "version": "1.0.0",
        "description": "A small text model, exported by hf_quasitree",
        "type": "module",
        "exports": {".": {"types": "./index.d.ts", "default": "./index.js"}, f"./{JS_WEIGHTS}": f"./{JS_WEIGHTS}"},
        "main": "./index.js",
        "types": "./index.d.ts",
        "files": sorted(_NAMES),
        "scripts": {"test": "node check.js"},
        "engines": {"node": f">={_OLDEST_NODE}"},
    }
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def _package_name(folder: Path) -> str:
    """The folder's name, as npm allows it."""
    return "-".join(re.findall("[a-z0-9]+", folder.resolve().name.lower())) or "model"


def _run_check(folder: Path) -> str | None:
    node = shutil.which("node")
    if not node:
        return None
    version = subprocess.run([node, "--version"], capture_output=True, text=True).stdout
    if _version_numbers(version) < _version_numbers(_OLDEST_NODE):
        return None
    done = subprocess.run([node, "check.js"], cwd=folder, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise ValueError(
            "The JavaScript does not answer as the checkpoint does, so nothing was written. Leave out --format to "
            f"export to ONNX. Node said:\n{done.stderr.strip()}"
        )
    return done.stdout.strip()


def _version_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
