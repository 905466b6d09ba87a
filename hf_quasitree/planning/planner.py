"""Making a plan from the flags that a user gave. A recipe supplies the defaults, and the user's flags override them."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from ..data.arguments import DataArguments
from ..data.custom import read_custom
from ..data.prepared_corpus import Manifest
from ..data.raw_corpus import DataRules, RawCorpus
from ..evaluation.metrics import LOWER_IS_BETTER
from ..loop.devices import device_flags
from ..papers.recipes import PAPERS_TASKS, Recipe, find_recipe
from ..serving.with_torch import TorchModel
from ..tasks.heads import KINDS, Heads
from .arguments import BASE_VECTORS, ModelArguments, Request
from .checkpoint_defaults import config_from_checkpoint, flags_from_checkpoint
from .flags import FlagParser, asks_for_steps, fields_for, read_overrides
from .plan import Plan, Stage
from .recipes import custom_recipe, has_few_rows, needs_dev, takes_base_shape
from .refusals import check_flags, check_overrides, check_run_from_a_base
from .saved_plan import FIXED_FLAGS, SavedPlan

logger = logging.getLogger(__name__)

TASKS = {**PAPERS_TASKS, "custom": ("auto", *KINDS)}
"""For each data set, the values of `--task`. The first is the default."""
_MAX_TAUGHT_EPOCHS = 6
_SHAPE_THE_RECIPE = ("model", "recipe", "tree", "vectors", "keep_rare_words")

Flags = dict[str, Any]
Splits = Mapping[str, Any]
"""Custom data that comes from Python, and not from files."""


def flag_parser(dataset: str) -> FlagParser:
    kinds = (ModelArguments, DataArguments, TrainingArguments)
    return FlagParser(kinds, f"hf-quasitree train {dataset}", takes_any_table=dataset in ("custom", "reranker"))


def plan_from_command_line(dataset: str, argv: Sequence[str]) -> Plan:
    return make_plan(dataset, flag_parser(dataset).read_command_line(argv))


def plan_from_values(dataset: str, flags: Mapping[str, Any], splits: Splits | None = None) -> Plan:
    return make_plan(dataset, flag_parser(dataset).read_values(flags), splits)


def make_plan(dataset: str, given: Flags, splits: Splits | None = None) -> Plan:
    """`given` has the flags that the user gave, as `FlagParser` reads them."""
    given = {"task": TASKS[dataset][0], "output_dir": f"out/{dataset}", **given}
    check_flags(dataset, TASKS[dataset], given)
    resumed = SavedPlan.to_resume(given.get("resume_from_checkpoint"), given["output_dir"])
    source = given.get("model_name_or_path")
    checkpoint = TorchModel.load(source, device="cpu") if source else None
    manifest = Manifest.find(given.get("data"))
    request = _request(dataset, given, checkpoint, manifest, resumed)

    rules = resumed.rules if resumed else DataRules()
    corpus = None
    if dataset != "custom":
        heads = None
        recipe = find_recipe(dataset, given["task"], request.model.model, request.model.recipe, request.data.tree)
    elif manifest:
        assert manifest.facts.outline is not None
        heads = manifest.facts.heads
        recipe = custom_recipe(manifest.facts.outline, heads, request, has_dev="validation" in manifest.splits)
    else:
        corpus = _read_and_split(request, splits, rules)
        rules = replace(rules, has_dev=corpus.has_split("validation"))
        heads = corpus.heads
        recipe = custom_recipe(corpus.outline, heads, request, has_dev=corpus.has_split("validation"))

    defaults = _default_flags(dataset, recipe, request, flags_from_checkpoint(checkpoint, given) if checkpoint else {})
    config = recipe.config | (config_from_checkpoint(checkpoint) if checkpoint else {})
    if resumed:
        defaults |= resumed.flags
        config = resumed.config
    flags = _with_implied_flags(device_flags(given) | defaults | given)
    model = ModelArguments(**fields_for(ModelArguments, flags))
    data = DataArguments(**fields_for(DataArguments, flags))
    training = TrainingArguments(**fields_for(TrainingArguments, flags))
    resolved = vars(training) | vars(model) | vars(data)

    plan = Plan(
        dataset=dataset,
        model=model,
        data=data,
        training=training,
        config=config,
        overrides=read_overrides(model.config_overrides),
        rules=rules,
        stages=_stages(model, heads),
        checkpoint=checkpoint,
        vectors=manifest.facts.vectors if manifest and data.vectors != BASE_VECTORS else data.vectors,
        corpus=corpus,
        manifest=manifest,
        flags_to_save={name: flags[name] for name in defaults}
        | {name: resolved[name] for name in FIXED_FLAGS if name in resolved},
        is_resumed=resumed is not None,
        keeps_steps=asks_for_steps(given),
    )
    check_overrides(plan.overrides)
    if plan.is_from_a_base:
        check_run_from_a_base(given, plan.config, plan.overrides)
    plan.make_config()  # A wrong field is refused now, before any long work.
    return plan


def _request(
    dataset: str, given: Flags, checkpoint: TorchModel | None, manifest: Manifest | None, resumed: SavedPlan | None
) -> Request:
    decided: Flags = {}
    has_base_shape = None
    if manifest and dataset == "custom":
        decided |= _flags_from_prepared(given["data"], manifest)
    if resumed:
        decided |= {name: resumed.flags[name] for name in _SHAPE_THE_RECIPE if name in resumed.flags}
        has_base_shape = resumed.has_base_shape
    if checkpoint:
        decided |= flags_from_checkpoint(checkpoint, given)
        has_base_shape = checkpoint.tokenizer.open_words
    values = decided | given
    return Request(
        model=ModelArguments(**fields_for(ModelArguments, values)),
        data=DataArguments(**fields_for(DataArguments, values)),
        given=frozenset(given),
        switched_on=frozenset(name for name, value in given.items() if value),
        has_base_shape=has_base_shape,
    )


def _flags_from_prepared(folder: str, manifest: Manifest) -> Flags:
    made_for = manifest.facts.dataset
    if made_for != "custom":
        raise ValueError(f"{folder} was prepared for {made_for}. Run `hf-quasitree train {made_for}`.")
    tree = json.loads(Path(folder, "tokenizer_config.json").read_bytes())["tree"]
    return {"vectors": manifest.facts.vectors, "tree": tree}


def _read_and_split(request: Request, splits: Splits | None, rules: DataRules) -> RawCorpus:
    """A user's own data. If its rows are few, none are held out, and the run will cross-validate."""
    corpus = read_custom(request.data, splits, finds_near_copies=rules.finds_near_copies)
    outline = corpus.outline
    wants_dev = rules.has_dev
    if wants_dev is None:
        wants_dev = not has_few_rows(outline, has_test=corpus.has_split("test"))
    holds_out = wants_dev or corpus.has_split("validation") or needs_dev(outline, request)
    if holds_out and not (corpus.has_rows or "validation" in corpus.splits):
        raise ValueError("With no rows, a run starts from a base and has no dev split. Leave out the other flags.")

    limit = request.data.max_train_samples
    if limit is None and rules.most_rows and outline.rows > rules.most_rows and takes_base_shape(outline, request):
        limit = rules.most_rows
        logger.warning(f"Training on {limit:,} of the rows, drawn at random. --max_train_samples sets how many.")
    if holds_out:
        corpus = corpus.with_held_out(at_most=rules.most_held_out)
    return corpus.for_training(limit)


def _default_flags(dataset: str, recipe: Recipe, request: Request, from_checkpoint: Flags) -> Flags:
    """Those of every run, then the recipe's, and then those that a checkpoint decides."""
    defaults = {
        "language": "en",
        "keep_rare_words": dataset != "custom",  # The papers' data is public.
        "calibrate": dataset == "custom",
        "per_device_eval_batch_size": 128,
        "train_sampling_strategy": "group_by_length",
        "eval_strategy": "epoch",
        "logging_strategy": "epoch",
        "save_strategy": "epoch",
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "metric_for_best_model": "pearson" if request.data.task == "relatedness" else "accuracy",
        "report_to": "none",
        **recipe.flags,
        **from_checkpoint,
    }
    if request.data.data == "sample" and (request.data.vectors or recipe.flags.get("vectors")) != BASE_VECTORS:
        # A few hundred rows need small batches, and have no pretrained vectors to freeze.
        defaults.update(per_device_train_batch_size=16, num_train_epochs=8)
        if not from_checkpoint:
            defaults.update(parser="builtin", vectors="random")
    if request.model.teacher and request.model.recipe == "best":  # An epoch then has several times as many rows.
        defaults["num_train_epochs"] = min(defaults["num_train_epochs"], _MAX_TAUGHT_EPOCHS)
    return defaults


def _with_implied_flags(flags: Flags) -> Flags:
    """Adds the `TrainingArguments` that follow from other flags, unless the user gave them."""
    # Tree-LSTM works level by level, so its graph, and the weights that it uses, change with a batch's trees.
    is_treelstm = flags["model"] == "treelstm"
    compiling = [name for name, value in flags.items() if name.startswith("torch_compile") and value]
    if is_treelstm and compiling:
        logger.warning("Tree-LSTM cannot be one graph, so it trains without --torch_compile.")
        flags = {name: value for name, value in flags.items() if name not in compiling}
    implied = {
        "ddp_find_unused_parameters": is_treelstm,
        "ddp_broadcast_buffers": False,  # A table of pieces is one, and would be sent at every step.
        "restore_callback_states_from_checkpoint": bool(flags.get("early_stopping_patience")),
    }
    if str(flags["metric_for_best_model"]).endswith(LOWER_IS_BETTER):
        implied["greater_is_better"] = False
    return implied | flags


def _stages(flags: ModelArguments, heads: Heads | None) -> tuple[Stage, ...]:
    """`heads` is None for the papers' data, which has not been read yet. Its labels are for whole texts."""
    has_spans = bool(heads and heads.spans)
    has_text_head = heads is None or bool(heads.text)
    tells_off_topic = flags.calibrate or bool(heads and heads.none_label)
    is_wanted = {
        Stage.ADAPT_TO_UNLABELLED: bool(flags.unlabelled and not flags.teacher),
        Stage.FIND_CENTRES: has_text_head and tells_off_topic,
        Stage.FIT_LINEAR_PATH: has_text_head and flags.linear_path,
        Stage.BALANCE_TAGS: has_spans,
        Stage.CALIBRATE_SPANS: has_spans and flags.calibrate,
        Stage.CALIBRATE_TEXTS: has_text_head and (tells_off_topic or flags.tune_threshold),
        Stage.DOUBT_UNREADABLE: True,
        Stage.FIND_SAME_LABEL: flags.recipe == "best",
        Stage.MEASURE_DEV: True,
        Stage.LEARN_FROM_DEV: has_text_head and flags.linear_path,
        Stage.MEASURE_TEST: True,
    }
    return tuple(stage for stage in Stage if is_wanted[stage])
