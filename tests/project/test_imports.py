"""Imports point one way."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from helpers import ROOT, run_python

LAYERS = [
    *("flat_code", "code_cache", "packaged", "messages", "encoder_names", "migrations"),
    *("text", "tasks", "engine", "configuration", "kernels", "layouts", "layers", "parsers", "models"),
    *("formats", "storage", "data", "serving", "searching", "clustering", "explaining", "export", "evaluation"),
    *("publishing", "loop", "augmentation", "distillation", "fitting", "papers", "planning", "training"),
    *("estimator", "cli"),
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


def test_the_folders_that_serving_needs_import_no_torch():
    folders = ("text", "tasks", "engine")
    modules = [name.removesuffix(".__init__") for name in imports() if name.split(".")[1] in folders]
    modules += [f"hf_quasitree.cli.{command}" for command in ("predict", "duplicates", "topics")]
    program = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    assert not {"torch", "transformers", "datasets"} & set(run_python("-c", program, cwd=ROOT).split())


@pytest.mark.parametrize(
    "first",
    [
        "transformers, hf_quasitree",
        "hf_quasitree, peft",
        "hf_quasitree, sentence_transformers",
        *(f"hf_quasitree.{name}" for name in ("configuration.base", "layers.basic", "models.modeling_base")),
    ],
)
@pytest.mark.slow
def test_the_auto_classes_know_ours_whatever_is_imported_first(first):
    program = f"""
import {first}, transformers as hf
print(type(hf.AutoModelForSequenceClassification.from_pretrained("tests/checkpoints/v2/mcsm")).__module__)
"""
    assert run_python("-c", program, cwd=ROOT).strip() == "hf_quasitree.models.modeling_mcsm"


def files_that(pattern):
    found = (path for path in ROOT.glob("hf_quasitree/**/*.py") if re.search(pattern, path.read_text(encoding="utf-8")))
    return {path.relative_to(ROOT / "hf_quasitree").as_posix() for path in found}


def test_only_the_tables_know_the_kinds_of_label():
    tables = {"tasks/heads.py", "data/labels/readers.py", "layers/head.py", "evaluation/evaluators.py"}
    tables |= {"planning/task_defaults.py", "distillation/targets.py"}
    assert files_that(r"import .*\b(Classes|SeveralLabels|Score)\b|(task|heads).kind ==") == tables


def test_few_files_ask_about_the_backend():
    kernels = {f"kernels/{name}.py" for name in ("backend", "dispatch", "rows")}
    assert files_that("is_static|backend_for") == kernels | {"layouts/choosing.py", "loop/trainer.py"}


def test_no_folder_has_more_than_twenty_files_of_code():
    roots = ("hf_quasitree", "tests", "benchmarks", "train_scripts")
    files = (path for root in roots for path in (ROOT / root).rglob("*.py") if "checkpoints" not in path.parts)
    assert {folder: count for folder, count in Counter(path.parent for path in files).items() if count > 20} == {}
