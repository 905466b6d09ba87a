"""Parsers by name. A name only ever selects from this list."""

from __future__ import annotations

import logging
from pathlib import Path

from ..text.balanced_parser import BalancedParser
from ..text.chain_parser import ChainParser
from ..text.parser import OTHER_PARSERS, Parser
from .builtin import PARSER_FILE, BuiltinParser
from .spacy_parser import SpacyParser
from .stanza_parser import StanzaParser

logger = logging.getLogger(__name__)


def make_parser(name: str, language: str = "en") -> Parser:
    family, _, model = name.partition(":")
    if family == "spacy":
        return SpacyParser(model, language)
    if name == "stanza":
        return StanzaParser(language)
    if name == "builtin":
        return BuiltinParser.packaged(language)
    if name == "chain":
        return ChainParser(language)
    if name == "balanced":
        return BalancedParser(language)
    raise ValueError(
        f"There is no parser {name!r}. Choose stanza, spacy, spacy:NAME_OR_PATH, builtin, chain or balanced."
    )


def restore_parser(name: str, language: str, saved_version: str | None, file: str | Path | None) -> Parser:
    """A checkpoint's parser. One that was saved with a built-in parser has its own, in `file`."""
    has_its_own = name == "builtin" and (saved_version or "").startswith("builtin==")
    if not has_its_own:
        return make_parser(name, language)
    if not file:
        raise ValueError(f"This checkpoint has lost its {PARSER_FILE}. Fetch it again. {OTHER_PARSERS}")
    return BuiltinParser(Path(file).read_bytes())


def warn_of_change(saved_version: str, parser: Parser) -> None:
    name, _, version = saved_version.partition("==")
    if name == parser.name and parser.version not in (None, version):
        logger.warning(f"This checkpoint names {saved_version}, but has {name}=={parser.version}: trees may differ.")
