"""What a run records about itself, and the model card that is written from it."""

from __future__ import annotations

import platform
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..data.prepared import Prepared
from .plan import Plan
from .trainer import QuasiTreeTrainer

_MODELS = {"quasi": "Quasi-TreeLSTM", "treelstm": "Tree-LSTM", "tbcnn": "TBCNN", "mcsm": "MCSM"}
HEADLINE_METRICS = ("accuracy", "binary_accuracy", "f1", "auc", "pearson", "spearman", "mse")
_SETTINGS = (
    *("learning_rate", "weight_decay", "warmup_steps", "max_grad_norm", "per_device_train_batch_size"),
    *("gradient_accumulation_steps", "num_train_epochs", "seed", "bf16", "fp16"),
)
_AGREEMENTS = {"bracket_f1": "bracket F1", "heads": "heads", "noun_chunks": "noun chunks"}
_INSTALL = {"spacy": "spacy, with `python -m spacy download {model}`", "stanza": "stanza"}
_EXAMPLE_TEXT = '"A gorgeous, witty film."'
_EXAMPLE_PAIR = '{"text": "How do I learn Go?", "text_pair": "How can I study Go?"}'
_TEMPLATE = """---
{{ card_data }}
---

# {{ title }}

Trained with `hf_quasitree`. It loads without that package: it needs torch and transformers
{%- if parser_needs %}, and for raw text {{ parser_needs }}{% endif %}.

```python
from transformers import pipeline

classify = pipeline("text-classification", model="FOLDER_OR_REPO", trust_remote_code=True)
print(classify({{ example }}))
```

## Results

| Metric | Dev | Test |
|---|---|---|
{% for name in metrics %}| {{ name }} | {{ shown["eval_" + name] }} | {{ shown["test_" + name] }} |
{% endfor %}
The epoch was chosen on dev.

## Training

| | |
|---|---|
{% for name, value in facts %}| {{ name }} | {{ value }} |
{% endfor %}
## Limits

The model knows only its training data's language and domain, and reads every word outside its vocabulary alike.
Raw text goes through the parser named above. Where that is not the source of the training trees, accuracy on raw
text can differ from the table's.
"""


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
            **plan.config,
            **plan.overrides,
        },
        "training": {
            **{name: getattr(settings, name) for name in _SETTINGS},
            **{
                name: getattr(plan.model, name)
                for name in ("embedding_learning_rate", "optimizer_ladder", "average_decay")
            },
            "optim": settings.optim.value,
            "lr_scheduler_type": settings.lr_scheduler_type.value,
        },
        "hardware": torch.cuda.get_device_name() if settings.device.type == "cuda" else hardware,
        "processes": settings.world_size,
        "parameters": model.num_parameters() - table,
        "word_table_parameters": table,
    }


def write_card(folder: Path, results: dict[str, Any]) -> None:
    data, model = results["data"], results["model"]
    title = f"{_MODELS[model['name']]} on {data['name']}"
    tested = [
        EvalResult("text-classification", data["dataset"], data["name"], name, score, dataset_split="test")
        for name in HEADLINE_METRICS
        if (score := results.get(f"test_{name}")) is not None
    ]
    metadata = ModelCardData(
        model_name=title,
        language=data["language"],
        library_name="transformers",
        pipeline_tag="text-classification",
        tags=["hf_quasitree", "custom_code"],
        eval_results=tested or None,
    )
    family, _, spacy_model = (data["inference_parser"] or "").partition(":")
    card = ModelCard.from_template(
        metadata,
        template_str=_TEMPLATE,
        title=title,
        parser_needs=_INSTALL.get(family, "").format(model=spacy_model),
        example=_EXAMPLE_PAIR if model["pairs"] else _EXAMPLE_TEXT,
        metrics=[name for name in HEADLINE_METRICS if f"eval_{name}" in results],
        shown={key: f"{value:.4f}" for key, value in results.items() if isinstance(value, float)},
        facts=_facts(results).items(),
    )
    card.save(folder / "README.md")


def _facts(results: dict[str, Any]) -> dict[str, Any]:
    data, model = results["data"], results["model"]
    teacher = "the data's trees" if data["trees"] == "given" else data["trees"]
    agreed = data["parser_agreement"].items()
    return {
        "Data": f"{data['name']}, {data['train_samples']:,} training examples",
        "Labels": ", ".join(data["label_names"]) or "a score",
        "Recipe": model["recipe"],
        "Training trees": f"{model['tree']}, {data['trees']}" if "tree" in model else "none",
        "Parser for raw text": data["inference_parser"] or "none needed",
        **{f"Its agreement on dev with {teacher}: {_AGREEMENTS[name]}": f"{share:.1%}" for name, share in agreed},
        "Word vectors": data["vectors"],
        "Parameters": f"{results['parameters']:,}, and {results['word_table_parameters']:,} in the word table",
        "Epochs": f"{results['epoch']:g}",
        "Seed": results["training"]["seed"],
        "Hardware": results["hardware"],
    }
