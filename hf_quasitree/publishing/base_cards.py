"""The card of a base, written from the results of its distillation or of `train retriever`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

from .cards import as_text


def make_base_card(results: dict[str, Any]) -> ModelCard:
    files = as_text(", ".join(results["files"]))
    return _card("base_card_template.md", results, teacher=as_text(results["teacher"]), files=files)


def make_retriever_card(results: dict[str, Any]) -> ModelCard:
    base = "the base of hf_quasitree" if results["base"] == "base" else as_text(results["base"])
    return _card("retriever_card_template.md", results, base=base)


def _card(template: str, results: dict[str, Any], **contents: str) -> ModelCard:
    metadata = ModelCardData(
        language=results["language"],
        library_name="transformers",
        pipeline_tag="feature-extraction",
        tags=["hf_quasitree", "custom_code"],
    )
    text = Path(__file__).with_name(template).read_text(encoding="utf-8")
    return ModelCard.from_template(metadata, template_str=text, results=results, **contents)
