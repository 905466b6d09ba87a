"""What the tree models and MCSM share as `PreTrainedModel`s."""

from __future__ import annotations

from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import PreTrainedModel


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

    def _check_vocabulary(self, vocabulary_id: Tensor | None) -> None:
        if vocabulary_id is None or not self.config.vocabulary_id:
            return
        matches = (vocabulary_id[..., 0] == self.config.vocabulary_id).all()
        problem = "This tokenizer does not belong to this model. Load both from the same checkpoint."
        if not matches.is_cpu:
            torch._assert_async(matches, problem)
        elif not matches:
            raise ValueError(problem)

    def _check_fields(
        self, input_ids: Tensor | None, inputs_embeds: Tensor | None, **fields: tuple[Tensor | None, object]
    ) -> Tensor:
        """Each field comes with whether this model needs it. Returns whichever of ids and vectors was given."""
        words = input_ids if inputs_embeds is None else inputs_embeds
        if words is None or (input_ids is not None and inputs_embeds is not None):
            raise ValueError("Pass either input_ids or inputs_embeds.")
        if words.shape[2:] != (() if inputs_embeds is None else (self.config.embedding_size,)) or words.ndim < 2:
            raise ValueError(
                f"The input has shape {list(words.shape)}. input_ids must be [batch, nodes], "
                f"and inputs_embeds [batch, nodes, {self.config.embedding_size}]."
            )
        for name, (field, needed) in fields.items():
            if field is None and needed:
                remedy = "tokenizer(text, text_pair)" if self.config.pairs else "tokenizer(text)"
                raise ValueError(
                    f"This model needs {name}. Pass all that {remedy} returns, with the model's own tokenizer."
                )
            if field is not None and field.shape != words.shape[:2]:
                raise ValueError(
                    f"{name} has shape {list(field.shape)}; it must be {list(words.shape[:2])}, like the input."
                )
        return words
