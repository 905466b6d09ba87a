"""The parser that lives in a checkpoint, so that raw text needs only torch and transformers."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from .parser_base import OTHER_PARSERS
from .parser_gaps import GapParser
from .parser_network import ParserNetwork

PARSER_FILE = "parser.safetensors"


class BuiltinParser(GapParser):
    """Made from the bytes of a `parser.safetensors`: half-precision weights, and one tensor of JSON."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        try:
            description = json.loads(safetensors.torch.load(content)["description"].numpy().tobytes())
        except (safetensors.SafetensorError, KeyError) as error:
            raise ValueError(f"{PARSER_FILE} is damaged ({error}). Copy or download the checkpoint again.") from error
        super().__init__(description)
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
    def network(self) -> ParserNetwork:
        if "network" not in self._loaded:
            weights = safetensors.torch.load(self.content)
            with torch.device("meta"):
                network = ParserNetwork(self.description["words"], self.description["relations"])
            network.load_state_dict({name: weights[name].float() for name in network.state_dict()}, assign=True)
            self._loaded["network"] = network.eval()
        return self._loaded["network"]

    def _score(self, features: np.ndarray, sentences: np.ndarray) -> Sequence[np.ndarray]:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            scores = self.network.score(torch.from_numpy(features), torch.from_numpy(sentences))
        return [each.numpy() for each in scores]


def packaged_checkpoint(name: str = "sentiment") -> Path:
    """The folder of the package's "sentiment" model or "base"."""
    spec = find_spec("hf_quasitree")  # This file may be a checkpoint's copy.
    if spec is None or spec.origin is None:
        raise ImportError(
            f"This checkpoint has no {PARSER_FILE}, and hf_quasitree, which has one, is not installed. {OTHER_PARSERS}"
        )
    return Path(spec.origin).with_name("pretrained") / name
