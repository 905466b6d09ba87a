"""The parser that lives in a checkpoint, so that raw text needs only torch and transformers."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from ..packaged import packaged_checkpoint
from ..text.gap_parser import GapParser
from ..text.parser import OTHER_PARSERS

if TYPE_CHECKING:
    from .network import ParserNetwork

PARSER_FILE = "parser.safetensors"


class BuiltinParser(GapParser):
    """A parser made from the bytes of a `parser.safetensors`: half-precision weights, and one tensor of JSON.

    It imports torch when it first parses.
    """

    def __init__(self, content: bytes) -> None:
        self.content = content
        try:
            description = json.loads(safetensors.numpy.load(content)["description"].tobytes())
        except (safetensors.SafetensorError, KeyError) as error:
            raise ValueError(f"{PARSER_FILE} is damaged ({error}). Copy or download the checkpoint again.") from error
        super().__init__(description)
        self._version = hashlib.sha256(content).hexdigest()[:12]

    @classmethod
    def from_network(cls, network: ParserNetwork, language: str, skills: Sequence[str]) -> BuiltinParser:
        """`skills` says what the network was taught, of "constituency", "dependency" and "noun_chunks"."""
        description = {
            "language": language,
            "skills": list(skills),
            "words": network.words,
            "relations": network.relations,
        }
        tensors = {name: weight.half().numpy(force=True) for name, weight in network.state_dict().items()}
        tensors["description"] = np.frombuffer(json.dumps(description, separators=(",", ":")).encode(), np.uint8)
        return cls(safetensors.numpy.save(tensors))

    @classmethod
    def packaged(cls, language: str) -> BuiltinParser:
        """The English parser that comes with the package."""
        if language != "en":
            raise ValueError(
                f"The packaged builtin parser is for English, and the language is {language!r}. Use stanza or chain."
            )
        try:
            return cls((packaged_checkpoint() / PARSER_FILE).read_bytes())
        except ModuleNotFoundError as error:
            raise ImportError(
                f"This checkpoint has no {PARSER_FILE}, and hf_quasitree, which has one, is not installed. "
                + OTHER_PARSERS
            ) from error

    @property
    def version(self) -> str:
        return self._version

    @property
    def network(self) -> ParserNetwork:
        if "network" not in self._loaded:
            from .network import ParserNetwork

            self._loaded["network"] = ParserNetwork.restored(self.description, safetensors.numpy.load(self.content))
        return self._loaded["network"]

    def _score(self, features: np.ndarray, sentences: np.ndarray) -> Sequence[np.ndarray]:
        return self.network.score_arrays(features, sentences)
