"""From a command line to the settings of a run: the recipe supplies the defaults, and flags override them."""

from __future__ import annotations

import argparse
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import torch
from transformers import HfArgumentParser, TrainingArguments

from ..data.examples import Corpus, Outline
from ..data.prepared import Prepared
from ..inference.predictor import Predictor
from .arguments import DataArguments, ModelArguments
from .fine_tuning import inherit
from .preparation import read_corpus
from .recipes import TASKS, find_recipe
from .recipes_custom import custom_recipe


@dataclass(frozen=True)
class Plan:
    dataset: str
    data: DataArguments
    model: ModelArguments
    training: TrainingArguments
    config: dict[str, Any]
    """The recipe's config fields."""
    overrides: dict[str, Any]
    """The user's, which win."""
    corpus: Corpus | None
    """The data, where it had to be read to choose the defaults."""
    base: Predictor | None
    """The checkpoint to fine-tune."""


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See `{self.prog} --help`.")


def make_plan(dataset: str, argv: Sequence[str], objects: Mapping[str, Any] | None = None) -> Plan:
    """`objects` has the splits of custom data that come from Python and not from flags."""
    argv = list(argv)
    if argv and not argv[0].startswith("-"):
        argv.insert(0, "--data")
    kinds = (ModelArguments, DataArguments, TrainingArguments)
    parser = _Parser(kinds, prog=f"hf-quasitree train {dataset}", allow_abbrev=False)
    parser.set_defaults(task=TASKS[dataset][0])
    chosen = parser.parse_args(argv)
    if chosen.task not in TASKS[dataset]:
        raise ValueError(f"--task {chosen.task} is not a task of {dataset}. Choose {' or '.join(TASKS[dataset])}.")
    base = Predictor.load(chosen.model_name_or_path, device="cpu") if chosen.model_name_or_path else None
    inherited = inherit(base, chosen) if base else None
    vars(chosen).update(inherited.flags if inherited else {})

    corpus = None
    if dataset != "custom":
        recipe = find_recipe(dataset, chosen.task, chosen.model, chosen.recipe, chosen.tree)
    elif Prepared.is_at(chosen.data):
        recipe = custom_recipe(_saved_outline(chosen.data), chosen)
    else:
        corpus = read_corpus(dataset, chosen, objects)
        assert corpus.outline
        recipe = custom_recipe(corpus.outline, chosen)
    config = recipe.config
    parser.set_defaults(**{**_common_flags(dataset, chosen), **recipe.flags})
    if inherited:
        config = {**inherited.config, "score_bins": config.get("score_bins", 0)}
        parser.set_defaults(**inherited.flags, vectors=None, parser=None)
    if chosen.data == "sample":  # A few hundred rows need small batches, and have no pretrained vectors to freeze.
        parser.set_defaults(per_device_train_batch_size=16, num_train_epochs=8)
        parser.set_defaults(**{} if base else {"parser": "builtin", "vectors": "random"})
    model, data, training = parser.parse_args_into_dataclasses(argv, look_for_args_file=False)
    return Plan(dataset, data, model, training, config, _parse_overrides(model.config_overrides), corpus, base)


def _saved_outline(folder: str) -> Outline:
    facts = Prepared.read_manifest(Path(folder))["facts"]
    if facts["dataset"] != "custom":
        raise ValueError(f"{folder} was prepared for {facts['dataset']}. Run `hf-quasitree train {facts['dataset']}`.")
    return Outline(*facts["outline"])


def _common_flags(dataset: str, chosen: argparse.Namespace) -> dict[str, Any]:
    on_cpu = not torch.accelerator.is_available()
    return {
        "language": "en",
        "output_dir": f"out/{dataset}",
        "use_cpu": on_cpu,
        "dataloader_pin_memory": not on_cpu,
        "per_device_eval_batch_size": 128,
        "train_sampling_strategy": "group_by_length",
        "eval_strategy": "epoch",
        "logging_strategy": "epoch",
        "save_strategy": "epoch",
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "metric_for_best_model": "pearson" if chosen.task == "relatedness" else "accuracy",
        "report_to": "none",
    }


def _parse_overrides(text: str) -> dict[str, Any]:
    overrides = {}
    for item in filter(str.strip, text.split(",")):
        name, equals, value = map(str.strip, item.partition("="))
        if not equals:
            raise ValueError(f"--config_overrides has {item!r}. Write each change as name=value, with commas between.")
        try:
            overrides[name] = json.loads(value.lower())
        except ValueError:
            overrides[name] = value
    return overrides
