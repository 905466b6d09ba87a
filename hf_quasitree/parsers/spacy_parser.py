"""spaCy as a parser: dependency trees, their binarised form, and noun chunks."""

from __future__ import annotations

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..text.parser import OTHER_PARSERS, Parser
from ..text.tree import Tree, TreeKind
from ..text.words import Sentence, normalize


def find_spacy_model(name_or_path: str) -> Path | None:
    """The folder of a spaCy model. It imports nothing, since the name may come from a stranger's checkpoint."""
    spec = find_spec(name_or_path) if name_or_path.isidentifier() else None
    package_folders = spec.submodule_search_locations if spec else None
    for folder in map(Path, [*(package_folders or ()), name_or_path]):
        for config in (folder / "config.cfg", *sorted(folder.glob("*/config.cfg"))):
            if config.is_file() and config.with_name("meta.json").is_file():
                return config.parent
    return None


class SpacyParser(Parser):
    """English is split into words as the treebanks do it; other languages by the model's own tokenizer."""

    def __init__(self, model: str = "", language: str = "en") -> None:
        super().__init__(language)
        genre = "web" if language in ("en", "zh") else "news"
        self.model = model or f"{language}_core_{genre}_sm"
        self.folder = find_spacy_model(self.model)
        self.meta = json.loads((self.folder / "meta.json").read_bytes()) if self.folder else {}
        self.name = f"spacy:{self.meta['lang']}_{self.meta['name']}" if self.meta else f"spacy:{Path(self.model).name}"

    @property
    def version(self) -> str | None:
        return self.meta.get("version")

    @property
    def fingerprint(self) -> str:
        saved_at = (self.folder / "meta.json").stat().st_mtime_ns if self.folder else None
        return f"{super().fingerprint} {self.folder} {saved_at}"

    @property
    def gives_noun_chunks(self) -> bool:  # type: ignore[override]
        return self._nlp.vocab.get_noun_chunks is not None

    @property
    def _nlp(self) -> Any:
        if not self._loaded:
            spacy = self._import("spacy")
            if self.folder is None:
                raise OSError(
                    f"Raw text needs the spaCy model {self.model}, which is neither installed nor a folder: "
                    f"run `python -m spacy download {self.model}`. {OTHER_PARSERS}"
                )
            if self.meta["lang"] != self.language:
                raise ValueError(
                    f"{self.name} parses {self.meta['lang']!r}, but the language is {self.language!r}. "
                    "Name a model for that language, or correct --language."
                )
            self._loaded["nlp"] = spacy.load(self.folder, exclude=["ner", "lemmatizer", "senter"])
        return self._loaded["nlp"]

    def _split(self, texts: list[str], max_words: int) -> list[list[Sentence]]:
        documents = super()._split(texts, max_words)
        if self.language == "en":
            return documents
        return [
            [self._own_words(text, found) for found in document]
            for text, document in zip(texts, documents, strict=True)
        ]

    def _own_words(self, text: str, sentence: Sentence) -> Sentence:
        """The sentence as the model's own tokenizer splits it."""
        assert sentence.offsets
        start = sentence.offsets[0][0]
        end = sentence.offsets[-1][1]
        tokens = [token for token in self._nlp.tokenizer(text[start:end]) if not token.is_space]
        offsets = [(start + token.idx, start + token.idx + len(token)) for token in tokens]
        return Sentence([token.text for token in tokens], offsets)

    def _parse(self, sentences: list[Sentence], kind: TreeKind | None, noun_chunks: bool) -> list[Tree]:
        nlp = self._nlp
        make_doc = self._import("spacy").tokens.Doc
        docs = (
            make_doc(nlp.vocab, words=list(map(normalize, words)), sent_starts=[True] + [False] * (len(words) - 1))
            for words, _ in sentences
        )
        taggers = [name for name in ("tagger", "morphologizer", "attribute_ruler") if name in nlp.pipe_names]
        parsed = nlp.pipe(docs, batch_size=128, disable=[] if noun_chunks else taggers)
        trees = []
        for (words, offsets), doc in zip(sentences, parsed, strict=True):
            if not doc.has_annotation("DEP"):
                raise ValueError(f"{self.name} has no parser component. {OTHER_PARSERS}")
            heads = [0 if token.head.i == token.i else token.head.i + 1 for token in doc]
            chunks = None
            if noun_chunks:
                inside = {token.i for chunk in doc.noun_chunks for token in chunk}
                chunks = [place in inside for place in range(len(words))]
            tree = Tree.from_heads(words, heads, [token.dep_ for token in doc], offsets=offsets, noun_chunks=chunks)
            trees.append(tree.binarize() if kind == "constituency" else tree)
        return trees
