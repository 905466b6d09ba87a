"""The parser that lives in a checkpoint, so that raw text needs only torch and transformers."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import safetensors.torch
import torch

from .parser_base import OTHER_PARSERS, Parser
from .parser_network import ParserNetwork
from .text_tree import Tree, TreeKind
from .text_tree_building import heads_from_splits, split_at_gaps
from .text_words import Sentence

PARSER_FILE = "parser.safetensors"
_BATCH_WORDS = 2048  # Its activations then stay in the cache.


class BuiltinParser(Parser):
    """Made from the bytes of a `parser.safetensors`: half-precision weights, and one tensor of JSON."""

    name = "builtin"

    def __init__(self, content: bytes) -> None:
        self.content = content
        try:
            self.description = json.loads(safetensors.torch.load(content)["description"].numpy().tobytes())
        except (safetensors.SafetensorError, KeyError) as error:
            raise ValueError(f"{PARSER_FILE} is damaged ({error}). Copy or download the checkpoint again.") from error
        super().__init__(self.description["language"])
        self.gives_noun_chunks = "noun_chunks" in self.description["skills"]
        self._version = hashlib.sha256(content).hexdigest()[:12]

    @classmethod
    def from_network(cls, network: ParserNetwork, language: str, skills: Sequence[str]) -> BuiltinParser:
        """`skills` are those it was taught, of "constituency", "dependency" and "noun_chunks"."""
        description = {
            "language": language,
            "skills": list(skills),
            "words": network.words,
            "relations": network.relations,
        }
        tensors = {name: weight.half() for name, weight in network.state_dict().items()}
        tensors["description"] = torch.frombuffer(
            bytearray(json.dumps(description, separators=(",", ":")).encode()), dtype=torch.uint8
        )
        return cls(safetensors.torch.save(tensors))

    @classmethod
    def packaged(cls, language: str) -> BuiltinParser:
        """The English parser that comes with the package."""
        if language != "en":
            raise ValueError(
                f"The packaged builtin parser is for English, and the language is {language!r}. Use stanza or chain."
            )
        return cls((packaged_checkpoint() / PARSER_FILE).read_bytes())

    @property
    def version(self) -> str:
        return self._version

    @property
    def _network(self) -> ParserNetwork:
        if not self._loaded:
            weights = safetensors.torch.load(self.content)
            with torch.device("meta"):
                network = ParserNetwork(self.description["words"], self.description["relations"])
            network.load_state_dict({name: weights[name].float() for name in network.state_dict()}, assign=True)
            self._loaded["network"] = network.eval()
        return self._loaded["network"]

    def _parse(self, sentences: list[Sentence], kind: TreeKind | None, noun_chunks: bool) -> list[Tree]:
        skills = self.description["skills"]
        if kind == "dependency" and kind not in skills:
            raise ValueError(f"This builtin parser was not taught dependency trees. {OTHER_PARSERS}")
        source = kind if kind in skills else kind and "dependency"
        trees, start, words = [], 0, 0
        for end, sentence in enumerate(sentences, 1):
            words += len(sentence.words)
            if words >= _BATCH_WORDS or end == len(sentences):
                trees += self._parse_batch(sentences[start:end], source, noun_chunks)
                start, words = end, 0
        return trees if source == kind else [tree.binarize() for tree in trees]

    def _parse_batch(self, sentences: list[Sentence], kind: TreeKind | None, noun_chunks: bool) -> list[Tree]:
        network, lengths = self._network, [len(words) for words, _ in sentences]
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            scores = network(network.features([words for words, _ in sentences]), torch.tensor(lengths))
        # Rounded, so that gaps which tie are not told apart by the last bits, which depend on the batch.
        ranks = (
            (-(scores.constituency_gap if kind == "constituency" else scores.dependency_gap)).round(decimals=3).tolist()
        )
        in_chunk = (scores.in_noun_chunk > 0).tolist() if noun_chunks else []
        head_is_left, relations = [], []
        if kind == "dependency":
            head_is_left = (scores.head_is_left > 0).tolist()
            relations = (
                [network.relations[best] for best in scores.relation.argmax(1).tolist()] if network.relations else []
            )
        trees, end = [], 0
        for words, offsets in sentences:
            start, end = end, end + len(words)
            chunks, nodes = in_chunk[start:end] or None, split_at_gaps(ranks[start : end - 1])
            if kind == "constituency":
                trees.append(Tree._unchecked(words, nodes, "constituency", noun_chunks=chunks, offsets=offsets))
            else:
                heads = heads_from_splits(nodes, head_is_left[start:end]) if kind else [0] * len(words)
                trees.append(
                    Tree.from_heads(words, heads, relations[start:end] or None, noun_chunks=chunks, offsets=offsets)
                )
        return trees


def packaged_checkpoint(name: str = "sentiment") -> Path:
    """The folder of the package's "sentiment" model or "base"."""
    spec = find_spec("hf_quasitree")  # This file may be a checkpoint's copy.
    if spec is None or spec.origin is None:
        raise ImportError(
            f"This checkpoint has no {PARSER_FILE}, and hf_quasitree, which has one, is not installed. {OTHER_PARSERS}"
        )
    return Path(spec.origin).with_name("pretrained") / name
