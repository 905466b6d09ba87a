"""What a run records about itself, and what it tells the user at its start and end."""

from __future__ import annotations

import platform
from typing import Any

import torch

from ..data.prepared import Prepared
from ..evaluation.metrics import SHOWN
from .plan import Plan
from .preparation import portable
from .trainer import QuasiTreeTrainer

_SETTINGS = (
    *("learning_rate", "weight_decay", "warmup_steps", "max_grad_norm", "per_device_train_batch_size"),
    *("gradient_accumulation_steps", "num_train_epochs", "seed", "bf16", "fp16"),
)
_OWN_SETTINGS = ("embedding_learning_rate", "optimizer_ladder", "average_decay", "class_weights")
_BASELINES = {"majority": "majority", "tfidf": "TF-IDF"}


def announce(plan: Plan) -> str:
    """The choices that were made for a user's own data."""
    assert plan.corpus and plan.corpus.outline
    outline, data, model = plan.corpus.outline, plan.data, plan.model
    classes = [f"{name} ({size:,})" for name, size in zip(plan.corpus.label_names, outline.class_sizes, strict=True)]
    chosen = {
        "model": model.model,
        "tree": data.tree,
        "language": data.language,
        "parser": None if outline.tree and data.tree else data.parser,
        "vectors": data.vectors,
        "num_train_epochs": plan.training.num_train_epochs,
        "metric_for_best_model": plan.training.metric_for_best_model,
        "class_weights": model.class_weights,
        "tune_threshold": model.tune_threshold,
    }
    return (
        f"{plan.corpus.name}: {outline.rows:,} {'pairs' if outline.pairs else 'texts'}"
        f"{' with their own trees' if outline.tree else ''}, "
        f"{'labelled ' + ', '.join(classes[:20]) + ', ...' * (len(classes) > 20) if classes else 'with a score'}.\n"
        f"Using {' '.join(f'--{name} {value}' for name, value in chosen.items() if value)}"
    )


def describe_run(plan: Plan, prepared: Prepared, trainer: QuasiTreeTrainer) -> dict[str, Any]:
    """Enough to repeat the run, and no local path."""
    model, settings = trainer.model, plan.training
    table = model.get_input_embeddings().weight.numel()
    tokenizer = prepared.tokenizer
    needs_parser = tokenizer.tree or tokenizer.noun_chunks or tokenizer.language != "en"
    hardware = f"{platform.machine()} {settings.device.type.upper()}, {torch.get_num_threads()} thread(s)"
    return {
        "data": {
            **prepared.facts,
            "train_samples": len(prepared.splits["train"]),
            "inference_parser": tokenizer.parser if needs_parser else None,
        },
        "model": {
            "name": plan.model.model,
            "recipe": plan.model.recipe,
            "pairs": model.config.pairs,
            **({"base_model": portable(base)} if (base := plan.model.model_name_or_path) else {}),
            **plan.config,
            **plan.overrides,
        },
        "training": {
            **{name: getattr(settings, name) for name in _SETTINGS},
            **{name: getattr(plan.model, name) for name in _OWN_SETTINGS},
            "optim": settings.optim.value,
            "lr_scheduler_type": settings.lr_scheduler_type.value,
        },
        "hardware": torch.cuda.get_device_name() if settings.device.type == "cuda" else hardware,
        "processes": settings.world_size,
        "parameters": model.num_parameters() - table,
        "word_table_parameters": table,
    }


def summarize(results: dict[str, Any]) -> str:
    """The model's figures beside the baselines', and a verdict."""
    prefix = "test" if "test_loss" in results else "eval"
    ours = {name: results[key] for name in SHOWN if (key := f"{prefix}_{name}") in results}
    columns = {"model": ours, **{_BASELINES[name]: found for name, found in results.get("baselines", {}).items()}}
    if "raw_text" in results:
        columns["from text"] = results["raw_text"]
    heading = f"{'test' if prefix == 'test' else 'dev'}, {results[f'{prefix}_samples']:,} rows"
    lines = [f"{heading:<20}" + "".join(f"{name:>11}" for name in columns)]
    lines += [f"{name:<20}" + "".join(f"{found[name]:>11.4f}" for found in columns.values()) for name in ours]
    metric = results["deciding_metric"]
    if "baselines" in results:
        rival = max(_BASELINES.values(), key=lambda name: columns[name][metric])
        lead = ours[metric] - columns[rival][metric]
        advice = "Try more rows, other --vectors, or --model_name_or_path."
        verdict = (
            "beats both baselines." if lead > 0 else f"{'LOSES to' if lead else 'only ties with'} {rival}. {advice}"
        )
        lines.append(f"By {metric}, the model {verdict}")
    return "\n".join(lines)
