"""The card of a base, written from the results of its distillation."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

from .cards import as_text

_TEMPLATE = Path(__file__).with_name("base_card_template.md")


def make_base_card(results: dict[str, Any]) -> ModelCard:
    metadata = ModelCardData(
        language=results["language"],
        library_name="transformers",
        pipeline_tag="feature-extraction",
        tags=["hf_quasitree", "custom_code"],
    )
    return ModelCard.from_template(
        metadata,
        template_str=_TEMPLATE.read_text(encoding="utf-8"),
        teacher=as_text(results["teacher"]),
        files=as_text(", ".join(results["files"])),
        results=results,
    )
