"""What a run says of itself: its choices at the start, its settings for the results, and its figures at the end."""

from __future__ import annotations

import platform
from dataclasses import asdict

import torch
from transformers import PreTrainedModel

from ..data.prepared_corpus import PreparedCorpus, portable
from ..data.raw_corpus import RawCorpus
from ..encoder_names import as_tree_encoder
from ..evaluation.abstaining import describe
from ..evaluation.by_language import describe_languages
from ..evaluation.head_reviews import BASELINES
from ..evaluation.metrics import SHOWN
from ..loop.trainer import word_tables
from ..planning.plan import Plan
from ..publishing.cards import NO_ESTIMATE
from .output import Results

_MOST_LABELS_SHOWN = 20
_SETTINGS = (
    *("learning_rate", "weight_decay", "warmup_steps", "max_grad_norm", "per_device_train_batch_size"),
    *("gradient_accumulation_steps", "num_train_epochs", "seed", "bf16", "fp16", "load_best_model_at_end"),
)
_OWN_SETTINGS = (
    *("embedding_learning_rate", "muon_learning_rate", "optimizer_ladder", "average_decay", "early_stopping_patience"),
    *("class_weights", "calibrate"),
)


def describe_choices(plan: Plan, corpus: RawCorpus) -> str:
    """Two lines for the start of a run on a user's own data: what the data is, and which defaults it led to."""
    outline = corpus.outline
    uses_own_trees = outline.tree and plan.data.tree
    chosen = {
        "model": plan.model.model,
        "tree": plan.data.tree,
        "language": plan.data.language,
        "parser": None if uses_own_trees else plan.data.parser,
        "vectors": plan.data.vectors,
        "num_train_epochs": plan.training.num_train_epochs,
        "metric_for_best_model": plan.training.metric_for_best_model if plan.training.load_best_model_at_end else None,
        "class_weights": plan.model.class_weights,
        "tune_threshold": plan.model.tune_threshold,
    }
    flags = " ".join(f"--{name} {value}" for name, value in chosen.items() if value)
    if not corpus.has_rows:
        count = len(corpus.heads.class_names)
        return f"There are no rows, so the model learns from the names of its {count} labels.\nUsing {flags}"
    rows = f"{outline.rows:,} {'pairs' if outline.pairs else 'texts'}"
    trees = " with their own trees" if outline.tree else ""
    return f"{corpus.name}: {rows}{trees}, {_describe_labels(corpus)}.\nUsing {flags}"


def describe_run(plan: Plan, prepared: PreparedCorpus, model: PreTrainedModel) -> Results:
    """The results' entries on the data, the model and the training. They are published, so they hold no local path."""
    training = plan.training
    tokenizer = prepared.tokenizer
    unpublished = ("label_texts", "task_fields")
    data = {name: fact for name, fact in asdict(prepared.facts).items() if name not in unpublished}
    data["train_samples"] = len(prepared.splits["train"]) if prepared.facts.has_rows else 0
    needs_parser = tokenizer.tree or tokenizer.noun_chunks or tokenizer.language != "en"
    data["inference_parser"] = tokenizer.parser if needs_parser else None
    if prepared.heads.spans:
        data["intents"] = list(prepared.heads.labels)

    of_the_model = {"name": plan.model.model, "recipe": plan.model.recipe, "pairs": model.config.pairs}
    if plan.model.model_name_or_path:
        of_the_model["base_model"] = portable(plan.model.model_name_or_path)
    of_the_model |= as_tree_encoder(plan.config) | plan.overrides | {"encoder": model.config.encoder}

    in_tables = sum(table.weight.numel() for table in word_tables(model))
    hardware = f"{platform.machine()} {training.device.type.upper()}, {torch.get_num_threads()} thread(s)"
    return {
        "data": data,
        "model": of_the_model,
        "training": {
            **{name: getattr(training, name) for name in _SETTINGS},
            **{name: getattr(plan.model, name) for name in _OWN_SETTINGS},
            "optim": training.optim.value,
            "lr_scheduler_type": training.lr_scheduler_type.value,
        },
        "hardware": torch.cuda.get_device_name() if training.device.type == "cuda" else hardware,
        "processes": training.world_size,
        "parameters": model.num_parameters() - in_tables,
        "word_table_parameters": in_tables,
    }


def summarize(results: Results) -> str:
    """The text for the end of a run: the model's figures beside the baselines', a verdict, and advised cut-offs."""
    if "reranking" in results:
        return (
            "For {queries:,} held-out queries, a known duplicate comes first for {reranker:.1%} with the reranker, and "
            "for {retriever:.1%} without (± {margin:.1%}): {verdict}."
        ).format(**results["reranking"])
    prefix = "test" if "test_samples" in results else "eval"
    if f"{prefix}_samples" not in results:
        return NO_ESTIMATE
    ours = {name: results[f"{prefix}_{name}"] for name in SHOWN if f"{prefix}_{name}" in results}
    is_cross_validated = f"{prefix}_loss" not in results
    split = "folds" if is_cross_validated else {"eval": "dev", "test": "test"}[prefix]

    lines = _table(f"{split}, {results[f'{prefix}_samples']:,} rows", ours, results)
    if margin := results.get("margin"):
        lines.append(f"On other such rows, the model's {results['deciding_metric']} may differ by ± {margin:.4f}.")
    if is_cross_validated:
        lines.append("These figures are from cross-validation. The model itself learned from all the rows.")
    for name, count in results["data"]["repeats_of_training"].items():
        lines.append(f"{count:,} of the given {name} rows are in training too, and were left out.")
    if lead := results.get("lead"):
        verdict = "against {rival}: {value:+.4f} ± {margin:.4f}, {verdict}.".format(**lead)
        advice = " Try more rows, other --vectors, or --model_name_or_path." if lead["value"] <= 0 else ""
        lines.append(f"By {results['deciding_metric']}, {verdict}{advice}")
    if "by_language" in results:
        lines += ["", describe_languages(results["by_language"])]
    if copied := results.get("copy_of"):
        agreement = f"{ours['accuracy']:.1%}" if "accuracy" in ours else f"a correlation of {ours['pearson']:.3f}"
        lines.append(f"On held-out texts, the copy's agreement with {copied['name']} is {agreement}.")
        lines.append(f"It is {copied['times_as_fast']:,.0f} times as fast.")
    if results["data"]["dataset"] == "custom" and results.get("abstaining"):
        lines += ["", describe(results["abstaining"]), ""]
        if "intent" in results:
            lines += ["For the intents:", describe(results["intent"]["abstaining"]), ""]
    return "\n".join(lines)


def _describe_labels(corpus: RawCorpus) -> str:
    heads = corpus.heads
    sizes = zip(heads.class_names, corpus.outline.class_sizes, strict=True)
    classes = _listed([f"{name} ({size:,})" for name, size in sizes])
    if not heads.spans:
        return f"labelled {classes}" if classes else "with a score"
    spans = f"with {corpus.outline.spans:,} spans of {_listed(list(heads.spans.types))}"
    return f"{spans}, and the intents {classes}" if classes else spans


def _listed(names: list[str]) -> str:
    return ", ".join(names if len(names) <= _MOST_LABELS_SHOWN else [*names[:_MOST_LABELS_SHOWN], "..."])


def _table(heading: str, ours: dict[str, float], results: Results) -> list[str]:
    """A line for each of the model's metrics, with a column for the model and for each baseline."""
    columns = {"model": ours}
    columns |= {BASELINES[name]: figures for name, figures in results.get("baselines", {}).items()}
    if "raw_text" in results:
        columns["from text"] = results["raw_text"]
    width = max(20, *map(len, ours))
    lines = [f"{heading:<{width}}" + "".join(f"{name:>11}" for name in columns)]
    for name in ours:
        cells = (f"{figures[name]:>11.4f}" if name in figures else f"{'-':>11}" for figures in columns.values())
        lines.append(f"{name:<{width}}" + "".join(cells))
    return lines
