"""What all parsers share: splitting text, keeping to limits, and joining sentences into one tree per text."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import islice
from typing import Any

from .segmenting import Segmenter
from .tree import Tree, TreeKind
from .tree_building import Nodes
from .words import Sentence, split_sentences

MAX_SENTENCE_WORDS = 8192
MAX_NODES = 2 * MAX_SENTENCE_WORDS
OTHER_PARSERS = (
    "Or choose another parser: stanza, spacy, builtin, chain or balanced (--parser when training, "
    'parser="..." in AutoTokenizer.from_pretrained). Ready-made trees need no parser.'
)
_SHORTEN = "Shorten it, or pass truncation=True."


class TextError(ValueError):
    """One text of a batch cannot be used. `index` says which, so that callers can name its file and line."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index = index
        self.problem = problem

    @classmethod
    def blank(cls, index: int) -> TextError:
        return cls(index, "has no words. Remove empty and blank texts.")

    @classmethod
    def too_long(cls, index: int, max_words: int) -> TextError:
        return cls(index, f"has more than the {max_words:,} words that fit in a row. {_SHORTEN}")

    def __str__(self) -> str:
        return f"The text at index {self.index} {self.problem}"

    def for_command_line(self) -> str:
        return f"the text {self.problem.replace('truncation=True', '--truncation')}"


class Parser(ABC):
    """Turns raw text into trees. Making one is cheap: its model loads at first use, and is never pickled."""

    name: str
    """What a checkpoint calls this parser. It is never a local path."""
    max_sentence_words = MAX_SENTENCE_WORDS
    gives_noun_chunks = True

    def __init__(self, language: str = "en") -> None:
        self.language = language
        self._loaded: dict[Any, Any] = {}

    @property
    def version(self) -> str | None:
        """The installed model's version, where trees depend on one."""
        return None

    @property
    def fingerprint(self) -> str:
        """A key for caches, which changes whenever the parser's trees may."""
        return f"{self.name} {self.version} {self.language}"

    def parse(
        self,
        texts: Sequence[str | Sequence[str]],
        kind: TreeKind | None,
        *,
        noun_chunks: bool = False,
        max_words: int = MAX_SENTENCE_WORDS,
        truncation: bool = False,
        segmenter: Segmenter | None = None,
    ) -> list[Tree]:
        """One tree per text, where a text is a string or the words of one sentence.

        Constituency trees are binary. With `kind=None` only the words are wanted, and each may be a root.
        A vocabulary's `segmenter` fits the words to it.
        """
        if noun_chunks and not self.gives_noun_chunks:
            raise ValueError(f"This model needs noun chunks, and the {self.name} parser gives none. {OTHER_PARSERS}")
        needs_model = kind is not None or noun_chunks
        documents = self.split(
            texts,
            max_words=max_words,
            sentence_limit=self.max_sentence_words if needs_model else MAX_SENTENCE_WORDS,
            truncation=truncation,
            segmenter=segmenter or Segmenter(),
        )
        sentences = [sentence for document in documents for sentence in document]
        if needs_model and sentences:
            trees = iter(self._parse(sentences, kind, noun_chunks))
        else:
            trees = map(_unconnected, sentences)
        return [Tree.join(list(islice(trees, len(document)))) for document in documents]

    def split(
        self,
        texts: Sequence[str | Sequence[str]],
        *,
        max_words: int,
        sentence_limit: int,
        truncation: bool,
        segmenter: Segmenter,
    ) -> list[list[Sentence]]:
        """The first half of `parse`: each text's sentences, within the limits."""
        strings = [segmenter.visible(text) for text in texts if isinstance(text, str)]
        # One word more than fits is read, so that a text that is too long can be told from one that just fits.
        to_read = max((segmenter.words_to_read(text, max_words + 1) for text in strings), default=0)
        split = iter(self._split(strings, to_read))
        always_fits = min(max_words, sentence_limit)
        documents = []
        for index, text in enumerate(texts):
            sentences = next(split) if isinstance(text, str) else [Sentence(list(text))]
            if not sentences or not sentences[0].words:
                raise TextError.blank(index)
            if sentences[0].offsets:
                sentences = list(map(segmenter.segment, sentences))
            size = 0
            for sentence in sentences:
                size += len(sentence.words)
            if size > always_fits:
                sentences = self._fit(index, sentences, max_words, sentence_limit, truncation)
            documents.append(sentences)
        return documents

    @abstractmethod
    def _parse(self, sentences: list[Sentence], kind: TreeKind | None, noun_chunks: bool) -> list[Tree]:
        """One tree per sentence, with the sentence's own words and offsets. With no `kind`, any tree will do."""

    def _split(self, texts: list[str], max_words: int) -> list[list[Sentence]]:
        return [list(split_sentences(text, max_words)) for text in texts]

    def _fit(
        self, index: int, sentences: list[Sentence], max_words: int, sentence_limit: int, truncation: bool
    ) -> list[Sentence]:
        """Keep text `index` to `max_words`, and each of its sentences to `sentence_limit`, or raise a TextError."""
        fitted = []
        room = max_words
        for words, offsets in sentences:
            keep = min(room, sentence_limit)
            if len(words) > keep and not truncation:
                if keep == room:
                    raise TextError.too_long(index, max_words)
                excess = f"has a sentence of more than {keep:,} words, the limit of the {self.name} parser"
                raise TextError(index, f"{excess}. {_SHORTEN}")
            if keep:
                fitted.append(Sentence(words[:keep], offsets and offsets[:keep]))
                room -= len(fitted[-1].words)
        return fitted

    def _import(self, package: str) -> Any:
        try:
            return importlib.import_module(package)
        except ImportError as error:
            raise ImportError(
                f"Raw text needs the parser {self.name}, but {package} is not installed: "
                f"run `pip install {package}`. {OTHER_PARSERS}"
            ) from error

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_loaded": {}}


def _unconnected(sentence: Sentence) -> Tree:
    size = len(sentence.words)
    nodes = Nodes([0] * size, list(range(1, size + 1)), [None] * size)
    return Tree._unchecked(sentence.words, nodes, "dependency", offsets=sentence.offsets)
