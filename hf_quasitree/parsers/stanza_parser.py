"""Stanza as a parser: both kinds of tree and noun chunks, in every language that it has."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from ..text.parser import OTHER_PARSERS, Parser
from ..text.tree import Tree, TreeKind
from ..text.words import Sentence, normalize

logger = logging.getLogger(__name__)

_PROCESSORS = {"dependency": "tokenize,pos,lemma,depparse", "constituency": "tokenize,pos,constituency"}
_STANZAS_CODES = {"ku": "kmr"}
_NOMINALS = ("NOUN", "PROPN", "PRON")
_MODIFIERS = ("det", "amod", "compound", "nummod", "flat", "nmod:poss", "clf")


class StanzaParser(Parser):
    """Models download at first use, into `STANZA_RESOURCES_DIR` if that is set, and run on a GPU if there is one.

    English is split into words as the treebanks do it; other languages by Stanza's own tokenizer.
    """

    name = "stanza"
    max_sentence_words = 300  # Stanza's cost is worse than quadratic in a sentence's length.

    @property
    def version(self) -> str | None:
        return _installed_version()

    @property
    def fingerprint(self) -> str:
        return f"{super().fingerprint} {os.environ.get('STANZA_RESOURCES_DIR')}"

    def _split(self, texts: list[str], max_words: int) -> list[list[Sentence]]:
        documents = super()._split(texts, max_words)
        if self.language == "en" or not texts:
            return documents
        # Our rough count bounds the text that reaches Stanza, whose words may each be several of ours.
        longer = super()._split(texts, 8 * max_words)
        ends = [document[-1].offsets[-1][1] if document and document[-1].offsets else 0 for document in longer]
        pipeline = self._pipeline("tokenize", pretokenized=False)
        parsed = pipeline.bulk_process([text[:end] for text, end in zip(texts, ends, strict=True)])
        return [list(map(_as_sentence, document.sentences)) for document in parsed]

    def _parse(self, sentences: list[Sentence], kind: TreeKind | None, noun_chunks: bool) -> list[Tree]:
        source: TreeKind = "constituency" if kind == "constituency" and self._has_constituency() else "dependency"
        processors = _PROCESSORS[source]
        if noun_chunks and source == "constituency":  # Noun chunks are read off the dependencies.
            processors += ",lemma,depparse"
        document = self._pipeline(processors)([list(map(normalize, words)) for words, _ in sentences])
        trees = []
        for (words, offsets), parsed in zip(sentences, document.sentences, strict=True):
            chunks = _noun_chunks(parsed.words) if noun_chunks else None
            tree = Tree.from_stanza(parsed, source).replace(words=words, offsets=offsets, noun_chunks=chunks)
            trees.append(tree.binarize() if kind == "constituency" else tree)
        return trees

    @property
    def _code(self) -> str:
        return _STANZAS_CODES.get(self.language, self.language)

    @property
    def _folder(self) -> str:
        return os.environ.get("STANZA_RESOURCES_DIR") or self._import("stanza").resources.common.DEFAULT_MODEL_DIR

    def _has_constituency(self) -> bool:
        if "has_constituency" not in self._loaded:
            self._loaded["has_constituency"] = "constituency" in self._resources()
            if not self._loaded["has_constituency"]:
                logger.warning(f"Stanza has no constituency model for {self.language!r}: binarising its dependencies.")
        return self._loaded["has_constituency"]

    def _resources(self) -> dict[str, Any]:
        """Stanza's list of its models for our language."""
        common = self._import("stanza").resources.common
        path = Path(self._folder) / "resources.json"
        if not path.is_file():
            self._download(lambda: common.download_resources_json(self._folder))
        languages = json.loads(path.read_bytes())
        entry = languages.get(self._code, {})
        entry = languages.get(entry.get("alias"), entry)
        if "tokenize" not in entry:
            raise ValueError(f"Stanza has no models for the language {self.language!r}. {OTHER_PARSERS}")
        return entry

    def _pipeline(self, processors: str, *, pretokenized: bool = True) -> Any:
        if processors not in self._loaded:
            stanza = self._import("stanza")
            if "depparse" not in self._resources() and "depparse" in processors:
                raise ValueError(f"Stanza can split {self.language!r} into words, but not parse it. {OTHER_PARSERS}")

            def build(download_method: Any) -> Any:
                return stanza.Pipeline(
                    self._code,
                    dir=self._folder,
                    processors=processors,
                    tokenize_pretokenized=pretokenized,
                    download_method=download_method,
                    logging_level="WARNING",
                )

            try:  # Any other download method would call the network even when the models are here.
                self._loaded[processors] = build(None)
            except FileNotFoundError:
                self._loaded[processors] = self._download(lambda: build(stanza.DownloadMethod.REUSE_RESOURCES))
        return self._loaded[processors]

    def _download(self, fetch: Callable[[], Any]) -> Any:
        common = self._import("stanza").resources.common
        url = common.DEFAULT_RESOURCES_URL
        if url.lower() in ("stanford", "stanfordnlp"):
            url = common.STANFORDNLP_RESOURCES_URL
        try:  # Stanza itself would wait minutes on a dead network. We ask as it does, with the same certificates.
            self._import("requests").head(f"{url}/resources_{common.DEFAULT_RESOURCES_VERSION}.json", timeout=5)
            return fetch()
        except Exception as error:  # Stanza downloads through several HTTP libraries, each with errors of its own.
            raise OSError(
                f"Stanza's models for {self.language!r} could not be downloaded ({error}). Go online, or point "
                f"STANZA_RESOURCES_DIR at a copy. {OTHER_PARSERS}"
            ) from error


@cache
def _installed_version() -> str | None:
    try:
        return metadata.version("stanza")
    except metadata.PackageNotFoundError:
        return None


def _as_sentence(found: Any) -> Sentence:
    """The words of a Stanza sentence. Those of a contraction share their token's characters."""
    words = [word.text for word in found.words]
    offsets = [(word.parent.start_char, word.parent.end_char) for word in found.words]
    return Sentence(words, offsets)


def _noun_chunks(words: list[Any]) -> list[bool]:
    """Whether each word is in a chunk, which runs from a noun's or pronoun's first determiner or modifier to itself."""
    starts = {word.id: word.id for word in words if word.upos in _NOMINALS}
    for word in words:
        if word.head in starts and word.deprel.startswith(_MODIFIERS):
            starts[word.head] = min(starts[word.head], starts.get(word.id, word.id))
    inside = {place for noun, start in starts.items() for place in range(start, noun + 1)}
    return [word.id in inside for word in words]
