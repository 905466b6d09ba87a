"""What the tree models and MCSM share as `PreTrainedModel`s."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import PreTrainedModel

from .configuration_base import SentenceModelConfig
from .inputs_packing import Packing
from .kernel_backend import require
from .modeling_linear_path import LinearPath

_SPELLING = ("piece_ids", "character_ids")


class Batch(NamedTuple):
    """The inputs of a `forward`, in the batch format. Each is a tensor or None."""

    input_ids: Any
    inputs_embeds: Any
    piece_ids: Any
    character_ids: Any
    attention_mask: Any
    token_type_ids: Any
    exact_match: Any
    vocabulary_id: Any
    parents: Any = None
    word_positions: Any = None
    relation_ids: Any = None
    phrase_ids: Any = None


class SentencePreTrainedModel(PreTrainedModel):
    base_model_prefix = "model"
    accepts_loss_kwargs = False

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As for any model, but from safetensors only, and with missing weights an error and not a warning."""
        source, remedy = pretrained_model_name_or_path, "Copy or download the checkpoint again."
        try:
            model, report = super().from_pretrained(
                source, *args, **{**kwargs, "use_safetensors": True, "output_loading_info": True}
            )
        except SafetensorError as error:
            raise OSError(f"The weights of {source} are damaged ({error}). {remedy}") from error
        had_head = cls.__name__ in (model.config.architectures or ())
        if missing := [name for name in report["missing_keys"] if had_head or not name.startswith("head.")]:
            raise OSError(f"{source} lacks weights that its config needs, such as {min(missing)}. {remedy}")
        return (model, report) if kwargs.get("output_loading_info") else model

    def _init_weights(self, module: nn.Module) -> None:
        # transformers guards `torch.nn.init` here, so torch's own modules leave loaded weights alone too.
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()  # type: ignore[operator]

    def get_input_embeddings(self) -> nn.Embedding:
        return self.base_model.inputs.words.table

    def set_input_embeddings(self, table: nn.Embedding) -> None:
        self.base_model.inputs.words.table = table

    def _read(self, batch: Batch, needed: Mapping[str, object]) -> Tensor:
        """Check a batch, given which fields this model needs. Returns whichever of ids and vectors it has."""
        config, ids, vectors = self.config, batch.input_ids, batch.inputs_embeds
        words = ids if vectors is None else vectors
        if words is None or (ids is not None and vectors is not None):
            raise ValueError("Pass either input_ids or inputs_embeds.")
        if words.shape[2:] != (() if vectors is None else (config.embedding_size,)) or words.ndim < 2:
            raise ValueError(
                f"The input has shape {list(words.shape)}. input_ids must be [batch, nodes], "
                f"and inputs_embeds [batch, nodes, {config.embedding_size}]."
            )
        if config.vocabulary_id and (theirs := batch.vocabulary_id) is not None:
            problem = "This tokenizer does not belong to this model. Load both from the same checkpoint."
            require(theirs[..., 0] == config.vocabulary_id, problem)
        needed = {**needed, **dict.fromkeys(_SPELLING, config.word_inputs == "open")}
        for name, is_needed in needed.items():
            field = getattr(batch, name)
            if field is None and is_needed:
                remedy = "tokenizer(text, text_pair)" if config.pairs else "tokenizer(text)"
                raise ValueError(
                    f"This model needs {name}. Pass all that {remedy} returns, with the model's own tokenizer."
                )
            if field is not None and (field.shape[:-1] if name in _SPELLING else field.shape) != words.shape[:2]:
                raise ValueError(
                    f"{name} has shape {list(field.shape)}; it must be {list(words.shape[:2])}, like the input."
                )
        return words


def pack_all(packing: Packing, *fields: Tensor | None) -> list[Any]:
    return [None if field is None else packing.pack(field) for field in fields]


def make_linear_path(config: SentenceModelConfig) -> LinearPath | None:
    return LinearPath(config.linear_buckets, config.score_bins or config.num_labels) if config.linear_buckets else None
