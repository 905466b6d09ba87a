"""What the tree models and MCSM share as `PreTrainedModel`s."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import PreTrainedModel

from .configuration_base import SentenceModelConfig
from .inputs_packing import Packing
from .kernel_backend import is_static, require
from .modeling_heads import Head
from .modeling_linear_path import LinearPath

_SPELLING = ("piece_ids", "character_ids")
_TASK_WEIGHTS = ("head.", "linear_path.")
_PLAIN_TYPES = (nn.LayerNorm, nn.ModuleList, nn.Identity)
_PLAIN_WEIGHTS = {nn.Parameter, type(None)}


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

    @property
    def words(self) -> Any:
        return self.input_ids if self.inputs_embeds is None else self.inputs_embeds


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
        if missing := [name for name in report["missing_keys"] if had_head or not name.startswith(_TASK_WEIGHTS)]:
            raise OSError(f"{source} lacks weights that its config needs, such as {min(missing)}. {remedy}")
        return (model, report) if kwargs.get("output_loading_info") else model

    def _init_weights(self, module: nn.Module) -> None:
        # transformers guards `torch.nn.init` here, so torch's own modules leave loaded weights alone too.
        if hasattr(module, "reset_parameters"):
            module.reset_parameters()  # type: ignore[operator]

    def get_input_embeddings(self) -> nn.Embedding:
        return self.base_model.inputs.words.table

    def set_input_embeddings(self, table: nn.Embedding) -> None:
        self.base_model.inputs.words.replace_table(table)

    def _wants_hidden_states(self, asked: bool | None) -> bool:
        return self.config.output_hidden_states if asked is None else asked

    def _check_fields(self, batch: Batch, needed: Mapping[str, object]) -> None:
        """`needed` says for each field that this model may read whether it must be there."""
        config, words, ids, vectors = self.config, batch.words, batch.input_ids, batch.inputs_embeds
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


class SentenceClassifier(SentencePreTrainedModel):
    """A base model under a `head`, and what PEFT needs to know of that head, whose name it does not recognise."""

    head: Head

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


def plain_modules(model: nn.Module, device: torch.device) -> list[nn.Module] | None:
    """A model's modules, if a shortcut may stand in for them.

    That is so in inference on a CPU, unless a module is hooked, or it or a weight is replaced, as by an adapter.
    """
    if is_static(device) or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.jit.is_tracing():
        return None
    modules: list[Any] = [model]
    for module in modules:  # Several times as fast as `model.modules()`.
        if module.training or module._forward_hooks or module._forward_pre_hooks or not _is_plain(module.__class__):
            return None
        if not _PLAIN_WEIGHTS.issuperset(map(type, module._parameters.values())):
            return None
        modules += [child for child in module._modules.values() if child is not None]
    return modules


@cache
def _is_plain(kind: type) -> bool:
    return kind in _PLAIN_TYPES or kind.__module__.rpartition(".")[0] == __package__


def unpack_all(packing: Packing, states: list[Tensor]) -> tuple[Tensor, ...]:
    return tuple(map(packing.unpack, states))


def pack_all(packing: Packing, *fields: Tensor | None) -> list[Any]:
    return [None if field is None else packing.pack(field) for field in fields]


def make_linear_path(config: SentenceModelConfig) -> LinearPath | None:
    return LinearPath(config.linear_buckets, config.score_bins or config.num_labels) if config.linear_buckets else None
