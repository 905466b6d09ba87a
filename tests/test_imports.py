"""Imports point one way."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from helpers import ROOT

LAYERS = [
    *("models", "messages", "formats", "hub.downloads", "hub.folders"),
    *("data", "inference", "evaluation", "hub", "training", "cli"),
]
"""A module may import from its own layer, and from those before it."""


def imports():
    """For each module of the package, those that it imports, inside functions too."""
    paths = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("hf_quasitree/**/*.py")}
    found = {}
    for module, path in paths.items():
        found[module] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
                found[module] |= {source, *(f"{source}.{alias.name}" for alias in node.names)} & paths.keys()
    return {module: used for module, used in found.items() if not module.startswith("hf_quasitree.__")}


def layer(module):
    return next(at for at, name in enumerate(LAYERS) if f"{module}.".startswith(f"hf_quasitree.{name}."))


def test_no_module_imports_from_a_later_layer():
    found = imports()
    assert "hf_quasitree.formats.tables" in found["hf_quasitree.data.reading"]
    assert [(module, other) for module, used in found.items() for other in used if layer(other) > layer(module)] == []


def test_no_imports_go_round_in_a_circle():
    found = imports()
    assert set(TopologicalSorter(found).static_order()) >= found.keys()  # It raises CycleError.
