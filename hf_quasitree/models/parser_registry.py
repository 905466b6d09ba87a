"""Parsers by name. A name only ever selects from this list."""

from __future__ import annotations

from .parser_balanced import BalancedParser
from .parser_base import Parser
from .parser_builtin import BuiltinParser
from .parser_chain import ChainParser
from .parser_spacy import SpacyParser
from .parser_stanza import StanzaParser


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
