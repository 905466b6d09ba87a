"""The settings of a run, built once: the recipe supplies the defaults, and the user's flags override them."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from ..configuration.quasitree import QuasiTreeConfig
from ..data.arguments import DataArguments
from ..data.labels.readers import task_of_prepared
from ..data.prepared_corpus import PreparedCorpus, read_custom
from ..data.raw_corpus import Outline, RawCorpus
from ..distillation.bases import BASE
from ..evaluation.metrics import LOWER_IS_BETTER
from ..loop.devices import device_flags
from ..loop.resuming import began_with_dev, earlier_recipe, format_of_run, saved_config
from ..papers.recipes import TASKS, Recipe, are_pieces, find_recipe, refine
from ..serving.with_torch import TorchModel
from ..training.start import FromCheckpoint, Start, start_from
from .arguments import Asked, ModelArguments
from .flags import FlagParser, fields_for, read_overrides
from .recipes import ENGLISH_ENCODER, MOST_ROWS, custom_recipe, has_base_shape, has_few_rows

logger = logging.getLogger(__name__)


_MAX_TAUGHT_EPOCHS = 6
_MOST_HELD_OUT = 10_000
_SHAPE = (
    *("embedding_size", "ngram_size", "ngram_buckets", "word_mlp_size", "word_window", "hidden_size"),
    *("sentence_size", "encoder", "bidirectional", "pooling"),
)
_KINDS: tuple[Any, ...] = (ModelArguments, DataArguments, TrainingArguments)


@dataclass(frozen=True)
class Settings:
    dataset: str
    model: ModelArguments
    data: DataArguments
    training: TrainingArguments
    config: dict[str, Any]
    """The recipe's config fields."""
    overrides: dict[str, Any]
    """The user's, which win."""
    corpus: RawCorpus | None
    """The data, where it had to be read to choose the defaults."""
    start: Start
    run_format: int
    """The format of the release that began the run, if it is resumed, and otherwise today's."""
    given: frozenset[str]
    """The names of the flags that the user gave."""

    @classmethod
    def from_command_line(cls, dataset: str, argv: Sequence[str]) -> Settings:
        return make_settings(dataset, flag_parser(dataset).read_command_line(argv), None)

    @classmethod
    def from_values(cls, dataset: str, flags: Mapping[str, Any], splits: Mapping[str, Any] | None = None) -> Settings:
        """`splits` has custom data that comes from Python and not from files."""
        return make_settings(dataset, flag_parser(dataset).read_values(flags), splits)


def flag_parser(dataset: str) -> FlagParser:
    return FlagParser(_KINDS, f"hf-quasitree train {dataset}", takes_any_table=dataset in ("custom", "reranker"))


def make_settings(dataset: str, given: dict[str, Any], splits: Mapping[str, Any] | None) -> Settings:
    given = {"task": TASKS[dataset][0], "output_dir": f"out/{dataset}", **given}
    if given["task"] not in TASKS[dataset]:
        raise ValueError(f"--task {given['task']} is not a task of {dataset}. Choose {' or '.join(TASKS[dataset])}.")
    if "teacher" not in given and (idle := given.keys() & {"augmented_copies", "teacher_labels"}):
        raise ValueError(f"--{min(idle)} is for learning from a teacher. Name one with --teacher.")
    resumed = given.get("resume_from_checkpoint"), given["output_dir"]
    run_format = format_of_run(*resumed)
    given.setdefault("keep_rare_words", dataset != "custom" or run_format < 3)
    source = given.get("model_name_or_path")
    checkpoint = FromCheckpoint(TorchModel.load(source, device="cpu")) if source else None
    facts = _facts_of_prepared(given.get("data"), dataset)
    decided = checkpoint.flags(given) if checkpoint else {}
    from_the_data = {name: facts[name] for name in ("vectors", "tree") if facts.get(name) and dataset == "custom"}
    asked = _asked(from_the_data | decided | given, checkpoint, saved_config(*resumed), run_format)

    recipe, corpus = _choose_recipe(dataset, asked, facts, splits, resumes_with_dev=began_with_dev(*resumed))
    config, recipe_flags = refine(recipe, dataset, given["task"], asked.model.recipe, run_format)
    earlier_config, earlier_flags = earlier_recipe(*resumed)
    config |= (checkpoint.config() if checkpoint else {}) | earlier_config
    defaults = _common_flags(dataset, asked) | recipe_flags | decided | earlier_flags
    if asked.data.data == "sample" and not are_pieces(asked.data.vectors or recipe_flags.get("vectors")):
        # A few hundred rows need small batches, and have no pretrained vectors to freeze.
        defaults.update(per_device_train_batch_size=16, num_train_epochs=8)
        defaults.update({} if checkpoint else {"parser": "builtin", "vectors": "random"})
    if asked.model.teacher and asked.model.recipe == "best":  # An epoch then has several times as many rows.
        defaults["num_train_epochs"] = min(defaults["num_train_epochs"], _MAX_TAUGHT_EPOCHS)

    values = _fit_to_model(defaults | given)
    if str(values.get("metric_for_best_model")).endswith(LOWER_IS_BETTER):
        values.setdefault("greater_is_better", False)
    model, data, training = (kind(**fields_for(kind, values)) for kind in _KINDS)
    vectors = data.vectors if are_pieces(data.vectors) else facts.get("vectors", data.vectors)
    start = checkpoint or start_from(vectors, training, keep_rare_words=data.keep_rare_words)
    overrides = read_overrides(model.config_overrides)
    if start.open_words:
        _check_open_words(given, config, overrides)
    return Settings(dataset, model, data, training, config, overrides, corpus, start, run_format, frozenset(given))


def _asked(
    values: dict[str, Any], checkpoint: FromCheckpoint | None, resumed: Mapping[str, Any], run_format: int
) -> Asked:
    model, data = (kind(**fields_for(kind, values)) for kind in _KINDS[:2])
    is_base = resumed.get("pooling") == "weighted" if resumed else None
    if checkpoint:
        is_base = checkpoint.open_words
    return Asked(model, data, frozenset(values), frozenset(filter(values.get, values)), is_base, run_format)


def _facts_of_prepared(data: str | None, dataset: str) -> dict[str, Any]:
    if not PreparedCorpus.is_at(data):
        return {}
    manifest = PreparedCorpus.read_manifest(Path(str(data)))
    facts = manifest["facts"] | {"has_dev": "validation" in manifest["splits"]}
    if dataset == "custom" != (made_for := facts["dataset"]):
        raise ValueError(f"{data} was prepared for {made_for}. Run `hf-quasitree train {made_for}`.")
    return facts | {"tree": json.loads(Path(str(data), "tokenizer_config.json").read_bytes())["tree"]}


def _choose_recipe(
    dataset: str, asked: Asked, facts: Mapping[str, Any], splits: Mapping[str, Any] | None, *, resumes_with_dev: bool
) -> tuple[Recipe, RawCorpus | None]:
    """With the user's own data, if it had to be read for that."""
    if dataset != "custom":
        return find_recipe(dataset, str(asked.data.task), asked.model.model, asked.model.recipe, asked.data.tree), None
    if facts:
        outline = Outline(*facts["outline"])  # Formats 1 and 2 end with a truth value, which reads as little text.
        return custom_recipe(outline, task_of_prepared(facts), asked, has_dev=facts["has_dev"]), None
    run_format = asked.run_format
    corpus = read_custom(asked.data, splits, run_format)
    has_dev, has_test = (len(corpus.splits.get(name, ())) > 0 for name in ("validation", "test"))
    keep_all = not (has_dev or resumes_with_dev) and has_few_rows(corpus.outline, corpus.task, asked, has_test=has_test)
    if not (corpus.has_rows or keep_all or "validation" in corpus.splits):
        raise ValueError("With no rows, a run starts from a base and has no dev split. Leave out the other flags.")
    limit = asked.data.max_train_samples
    if limit is None and run_format > 2 and corpus.outline.rows > MOST_ROWS and has_base_shape(corpus.outline, asked):
        logger.warning(f"Training on {MOST_ROWS:,} of the rows, drawn at random. --max_train_samples sets how many.")
        limit = MOST_ROWS
    corpus = corpus.with_all_splits(limit, keep_all=keep_all, most_held_out=_MOST_HELD_OUT if run_format > 2 else None)
    return custom_recipe(corpus.outline, corpus.task, asked, has_dev=not keep_all), corpus


def _check_open_words(given: Mapping[str, Any], config: Mapping[str, Any], overrides: Mapping[str, Any]) -> None:
    """Refuses what a model from a base cannot honour."""
    remedy = f"Leave it out, or start from word vectors, as with --vectors hub:{ENGLISH_ENCODER}."
    idle = [name for name in ("vector_words", "inference_parser", "distill_parser") if given.get(name)]
    if idle := idle + ["do_lower_case"] * (not given.get("do_lower_case", True)):
        raise ValueError(
            f"This run starts from a base, which reads any word in lower case with one --parser throughout, so it "
            f"cannot honour --{idle[0]}. {remedy}"
        )
    if config.get("pooling") == BASE["pooling"]:
        fields = vars(QuasiTreeConfig()) | dict(config)
        if changed := [name for name in _SHAPE if overrides.get(name, fields[name]) != fields[name]]:
            raise ValueError(
                f"This run starts from a base, whose weights have {changed[0]}={fields[changed[0]]}, so "
                f"--config_overrides cannot change that. {remedy}"
            )


def _common_flags(dataset: str, asked: Asked) -> dict[str, Any]:
    return {
        "language": "en",
        **device_flags(asked.given),
        "calibrate": dataset == "custom",
        "per_device_eval_batch_size": 128,
        "train_sampling_strategy": "group_by_length",
        "eval_strategy": "epoch",
        "logging_strategy": "epoch",
        "save_strategy": "epoch",
        "save_total_limit": 2,
        "load_best_model_at_end": True,
        "metric_for_best_model": "pearson" if asked.data.task == "relatedness" else "accuracy",
        "restore_callback_states_from_checkpoint": bool(asked.model.early_stopping_patience),
        "report_to": "none",
    }


def _fit_to_model(values: dict[str, Any]) -> dict[str, Any]:
    """Tree-LSTM works level by level, so its graph, and the weights that it uses, change with a batch's trees."""
    is_treelstm = values["model"] == "treelstm"
    compiling = [name for name in values if name.startswith("torch_compile") and values[name]]
    if is_treelstm and compiling:
        logger.warning("Tree-LSTM cannot be one graph, so it trains without --torch_compile.")
        values = {name: value for name, value in values.items() if name not in compiling}
    return {"ddp_find_unused_parameters": is_treelstm, **values}
