"""Which encoder a config's fields describe. The engine asks too, so this works on plain dicts.

The default encoder is called "chain". A tree encoder can be given the same weights and, on the chain parser's trees,
the same answers. That is how a base serves a run with another parser or more layers.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

CHAIN = "chain"
_SWITCHED_ON = {"word_inputs": "open", "tree": "dependency", "bidirectional": True, "pooling": "weighted"}
ONLY_FOR_TREES = {
    "num_hidden_layers": 1,
    "layer_norm": False,
    "top_down": False,
    "num_relations": 0,
    "relation_embedding_size": 0,
    "word_window": 0,
    "shared_dropout": False,
    "inner_nodes": "learned",
    "num_slots": 2,
}
"""The switches that a chain leaves at these defaults. Its `config.json` does not list them."""
CHAIN_AS_A_TREE = _SWITCHED_ON | ONLY_FOR_TREES
"""The fields that make a tree encoder compute what the chain does."""


def as_tree_encoder(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A chain's fields, rewritten for the equivalent tree encoder. Those of any other encoder stay as they are."""
    if fields.get("encoder") != CHAIN:
        return dict(fields)
    return {**CHAIN_AS_A_TREE, **fields, "encoder": "quasi"}


def name_encoder(fields: Mapping[str, Any], parser: str) -> dict[str, Any]:
    """The same model, with the chain as its encoder exactly if the fields and the parser allow that."""
    fields = as_tree_encoder(fields)
    with_defaults = ONLY_FOR_TREES | fields
    has_its_shape = all(with_defaults.get(name) == value for name, value in CHAIN_AS_A_TREE.items())
    if parser == CHAIN and has_its_shape and fields.get("encoder", "quasi") == "quasi" and fields.get("word_mlp_size"):
        fields["encoder"] = CHAIN
    return fields


def has_sentence_embedding(fields: Mapping[str, Any]) -> bool:
    """Whether the model pools a text as a base does. Only then can it take all of a base's weights."""
    return as_tree_encoder(fields).get("pooling") == "weighted"
