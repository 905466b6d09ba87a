"""What the tree models and MCSM share as `PreTrainedModel`s."""

from __future__ import annotations

from torch import Tensor, nn
from transformers import PreTrainedModel


class SentencePreTrainedModel(PreTrainedModel):
    base_model_prefix = "model"
    accepts_loss_kwargs = False

    def _init_weights(self, module: nn.Module) -> None:
        # transformers guards `torch.nn.init` here, so torch's own modules leave loaded weights alone too.
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()  # type: ignore[operator]

    def get_input_embeddings(self) -> nn.Embedding:
        return self.base_model.inputs.words.table

    def set_input_embeddings(self, table: nn.Embedding) -> None:
        self.base_model.inputs.words.table = table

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
