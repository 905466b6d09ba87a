"""From a command line to the settings of a run: the recipe supplies the defaults, and flags override them."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import HfArgumentParser, TrainingArguments

from .arguments import DataArguments, ModelArguments
from .recipes import TASKS, find_recipe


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


def make_plan(dataset: str, argv: Sequence[str]) -> Plan:
    parser = HfArgumentParser(
        (ModelArguments, DataArguments, TrainingArguments), prog=f"hf-quasitree train {dataset}", allow_abbrev=False
    )
    parser.set_defaults(task=TASKS[dataset][0], model="mcsm" if dataset == "qqp" else "quasi")
    chosen = parser.parse_args(argv)
    if chosen.push_to_hub:
        raise ValueError(
            "--push_to_hub would upload training_args.bin, which holds local paths and any token. "
            "Train first, then run `hf upload REPO OUTPUT_DIR --exclude 'checkpoint-*'`."
        )
    recipe = find_recipe(dataset, chosen.task, chosen.model, chosen.recipe, chosen.tree)
    parser.set_defaults(**{**_common_flags(dataset, chosen), **recipe.flags})
    if chosen.data == "sample":  # A few hundred rows need small batches, and have no pretrained vectors to freeze.
        parser.set_defaults(per_device_train_batch_size=16, num_train_epochs=8)
    model, data, training = parser.parse_args_into_dataclasses(list(argv), look_for_args_file=False)
    return Plan(dataset, data, model, training, recipe.config, _parse_overrides(model.config_overrides))


def _common_flags(dataset: str, chosen: argparse.Namespace) -> dict[str, Any]:
    on_cpu = not torch.accelerator.is_available()
    return {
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
