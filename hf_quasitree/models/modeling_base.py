"""What the tree models and MCSM share as `PreTrainedModel`s."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..flat_code import CarriesCode
from ..kernels.backend import require
from ..layers.head import Head
from ..layers.linear_path import LinearPath
from ..layers.words import Words
from ..layouts.packing import Packing
from ..packaged import REMEDY
from ..text.vocabulary import WRONG_TOKENIZER
from .unreadable import count_characters, readable_margins

_SPELLING = ("piece_ids", "character_ids")
_SAME_VECTOR = 1e-4
_SURE = 10.0
_TASK_WEIGHTS = ("head.", "span_head.", "linear_path.")


class Batch(NamedTuple):
    """The inputs of a `forward`, in the batch format. Each is a tensor or None."""

    input_ids: Any = None
    inputs_embeds: Any = None
    piece_ids: Any = None
    character_ids: Any = None
    attention_mask: Any = None
    token_type_ids: Any = None
    exact_match: Any = None
    vocabulary_id: Any = None
    parents: Any = None
    word_positions: Any = None
    relation_ids: Any = None
    phrase_ids: Any = None

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Batch:
        """Picks its fields from a mapping that may have others."""
        return cls._make(map(fields.get, cls._fields))

    @property
    def words(self) -> Any:
        return self.input_ids if self.inputs_embeds is None else self.inputs_embeds

    def spelling(self, packing: Packing) -> Words:
        ids, pieces, characters = pack_all(packing, self.words, self.piece_ids, self.character_ids)
        return Words(ids, pieces, characters, packing.bags)


class Encoded(NamedTuple):
    """What a model makes of whole texts."""

    layers: list[Tensor]
    """The first layer's input, and the states after each layer."""
    texts: Tensor
    """`[batch, texts in a row, channels]`."""
    features: Tensor
    """`[batch, pooled_size]`: what a head reads. It is the text's vector, or a pair's matching vector."""
    subtrees: Tensor | None = None
    """On request, the features of each node's subtree."""


class SentencePreTrainedModel(CarriesCode, PreTrainedModel):
    """Every model works in three stages, which the engine and the ONNX export follow.

    `read_words` computes what comes from a word alone, `read_texts` what comes from a text, and a `head` the answer.
    """

    base_model_prefix = "model"
    accepts_loss_kwargs = False

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As for any model, but from safetensors only, and with an error for missing or damaged weights."""
        source = pretrained_model_name_or_path
        try:
            model, report = super().from_pretrained(
                source, *args, **{**kwargs, "use_safetensors": True, "output_loading_info": True}
            )
        except SafetensorError as error:
            raise OSError(f"The weights of {source} are damaged ({error}). {REMEDY}") from error
        had_head = cls.__name__ in (model.config.architectures or ())
        if missing := [name for name in report["missing_keys"] if had_head or not name.startswith(_TASK_WEIGHTS)]:
            raise OSError(f"{source} lacks weights that its config needs, such as {min(missing)}. {REMEDY}")
        for name, weight in model.state_dict().items():
            if not (weight.is_meta or weight.isfinite().all()):
                raise OSError(f"The weights of {source} are damaged ({name} has NaN or infinity). {REMEDY}")
        return (model, report) if kwargs.get("output_loading_info") else model

    def _init_weights(self, module: nn.Module) -> None:
        # transformers guards `torch.nn.init` here, so torch's own modules leave loaded weights alone too.
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()  # type: ignore[operator]

    def get_input_embeddings(self) -> Any:
        return self.base_model.inputs.words.table

    def set_input_embeddings(self, table: nn.Embedding) -> None:
        self.base_model.inputs.words.replace_table(table)

    def resize_token_embeddings(self, new_num_tokens: int | None = None, *args: Any, **kwargs: Any) -> Any:
        """As for any model. A table in 4 bits first becomes one of floats, so that its new rows can be trained."""
        if self.config.table_bits == 4 and new_num_tokens in (None, self.config.vocab_size):
            return self.get_input_embeddings()
        self.unquantize_table()
        return super().resize_token_embeddings(new_num_tokens, *args, **kwargs)

    def unquantize_table(self) -> None:
        """Makes the table of pieces one of floats, with the same vectors, if it is not that already."""
        if self.config.table_bits == 4:
            self.set_input_embeddings(self.get_input_embeddings().in_floats())
            self.config.table_bits = 32

    def _hidden_states(self, encoded: Encoded, packing: Packing, asked: bool | None) -> tuple[Tensor, ...] | None:
        is_wanted = self.config.output_hidden_states if asked is None else asked
        return tuple(map(packing.unpack, encoded.layers)) if is_wanted else None

    def _check_fields(self, batch: Batch, needed: Mapping[str, object]) -> None:
        """`needed` says for each field that this model may read whether it must be there."""
        config = self.config
        words = batch.words
        if (batch.input_ids is None) == (batch.inputs_embeds is None):
            raise ValueError("Pass either input_ids or inputs_embeds.")
        vector_shape = () if batch.inputs_embeds is None else (config.embedding_size,)
        if words.ndim < 2 or words.shape[2:] != vector_shape:
            raise ValueError(
                f"The input has shape {list(words.shape)}. input_ids must be [batch, nodes], "
                f"and inputs_embeds [batch, nodes, {config.embedding_size}]."
            )
        if config.vocabulary_id and (theirs := batch.vocabulary_id) is not None:
            require(theirs[..., 0] == config.vocabulary_id, WRONG_TOKENIZER)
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


class SentenceClassifier(SentencePreTrainedModel):
    """A base model under a `head` for whole texts. It also tells PEFT of that head, whose name PEFT does not know."""

    head: Head
    linear_path: LinearPath | None

    def classify(
        self,
        encoded: Encoded,
        linear_logits: Tensor | None,
        readable: Tensor | None,
        batch: Batch,
        packing: Packing,
        labels: Tensor | None,
    ) -> tuple[Tensor, Tensor | None]:
        """The logits of whole texts, and the loss if there are `labels`. `readable` is from `_readable_margins`."""
        logits, loss = self.head(encoded.features, labels, linear_logits)
        if readable is not None:
            logits = self.head.task.apply_off_topic(logits, readable, torch)
        if self.config.same_label and not self.training:
            logits = self._for_copies(logits, encoded.texts, batch, packing)
        return logits, loss

    def _readable_margins(self, words: Words, packing: Packing) -> Tensor | None:
        """`[batch, 1]`, and below 0 for a text in a script that the model lacks. None if the model does not ask."""
        if self.config.doubts_unreadable and self.training:
            self.config.doubts_unreadable = False  # It may be learning such a script.
        if not self.config.doubts_unreadable or words.ids.is_floating_point():
            return None
        return readable_margins(count_characters(words), packing)

    def _linear_logits(self, words: Words, batch: Batch, packing: Packing) -> Tensor | None:
        if self.linear_path is None:
            return None
        (exact_match,) = pack_all(packing, batch.exact_match)
        return self.linear_path(words, self.model.word_positions(batch, packing), exact_match, packing)

    def _for_copies(self, logits: Tensor, texts: Tensor, batch: Batch, packing: Packing) -> Tensor:
        """Lifts `same_label` above the others for two texts with the same words and the same vector."""
        label = (self.config.label2id or {}).get(self.config.same_label)
        if label is None or batch.exact_match is None:
            return logits
        is_word = self.model.word_positions(batch, packing) > 0
        unmatched = packing.sum((is_word & (packing.pack(batch.exact_match) == 0))[:, None].float()).sum(1)
        distance = (texts[:, 0] - texts[:, 1]).abs().amax(1, keepdim=True) / texts.abs().amax((1, 2))[:, None]
        is_its_column = torch.arange(logits.shape[1], device=logits.device) == label
        is_copy = (unmatched == 0) & (distance < _SAME_VECTOR)
        return torch.where(is_copy & is_its_column, logits.amax(1, keepdim=True) + _SURE, logits)

    def __setattr__(self, name: str, value: Any) -> None:
        # transformers' own `add_adapter` has by now chosen what to train, and is left to its own rules.
        if name == "peft_config" and not self._hf_peft_config_loaded:
            for adapter in value.values():
                self._prepare_for(adapter)
        super().__setattr__(name, value)

    def _prepare_for(self, adapter: Any) -> None:
        """PEFT has put in an adapter's layers, to train or to load them, and is about to copy `modules_to_save`."""
        for module in self.modules():
            if isinstance(module, Head):
                module.calibrate()  # Training would remove the calibration, and an adapter could not record that.
        saved = getattr(adapter, "modules_to_save", None) or []
        if adapter.task_type != "SEQ_CLS" or "head" in saved:
            return
        names = ["head.output", "head.hidden.0"] if self.config.classifier_hidden_size else ["head.output"]
        adapter.modules_to_save = list(dict.fromkeys([*saved, *names]))
        for name in names:  # They may be new, so they train in full, as a stock `classifier` does.
            if hasattr(layer := self.get_submodule(name), "base_layer"):
                self.set_submodule(name, layer.base_layer)


def pack_all(packing: Packing, *fields: Tensor | None) -> list[Any]:
    return [None if field is None else packing.pack(field) for field in fields]


def make_linear_path(head: Head) -> LinearPath | None:
    buckets = head.config.linear_buckets
    return LinearPath(buckets, head.output.out_features) if buckets else None
