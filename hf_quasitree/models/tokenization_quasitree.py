"""Raw text or trees in, the batch format out. Parsing lives here because stock pipelines call only the tokenizer."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from transformers import BatchEncoding, TokenizersBackend

from ..flat_code import CarriesCode
from ..parsers.builtin import PARSER_FILE, BuiltinParser
from ..parsers.registry import make_parser, restore_parser, warn_of_change
from ..text.padding import FILL, NODE_FIELDS, NodeRows
from ..text.parser import MAX_NODES, Parser
from ..text.reader import TextReader, is_tree
from ..text.segmenting import WordRules
from ..text.special_tokens import INNER_ID, SPECIAL_TOKENS
from ..text.tree import Tree, TreeKind
from ..text.vocabulary import ClosedVocabulary, OpenVocabulary, spell, vocabulary_id
from ..text.words import normalize, or_stand_in, spellings
from .tokenizer_arguments import (
    NO_PADDING,
    ONLY_SIDE,
    PADDINGS,
    TRUNCATIONS,
    refuse_left,
    require_list,
    require_one_of,
    sides_of,
)
from .tokenizer_outputs import as_encoding, choose_masks, empty_blank_rows
from .word_places import for_the_pipeline, places_of

logger = logging.getLogger(__name__)

MAX_PAIR_NODES = 4096  # Aligning two texts is quadratic.
_SAVED = (
    "tree",
    "parser",
    "parser_version",
    "language",
    "do_lower_case",
    "pairs",
    "noun_chunks",
    "relations",
    "open_words",
    "word_shapes",
    "word_rules",
)


class QuasiTreeTokenizer(CarriesCode, TokenizersBackend):
    """The tokenizer of every model in this package.

    Args:
        vocab: The known words, or a mapping from token to id that starts with the special tokens.
        tree: The kind of tree that the model reads, or None for plain words in order (MCSM).
        parser: What parses raw text: "stanza", "spacy", "spacy:NAME_OR_PATH", "builtin", "chain" or "balanced".
        parser_version: The parser's name and version when the checkpoint was saved. A change draws a warning.
        language: The parser's language code.
        do_lower_case: Whether words are looked up in lower case. The parser always sees the original.
        pairs: Whether a row is two texts.
        noun_chunks: Whether to return `phrase_ids`.
        relations: The dependency relations that `relation_ids` numbers from 1. Any other is 0.
        open_words: Whether `vocab` holds pieces of words, those that continue a word starting with "##". `input_ids`
            is then each word's first piece, `piece_ids` its next ones and `character_ids` its spelling.
        word_shapes: Whether to return `shape_ids`, by which a tagger sees capitals and digits.
        word_rules: What the model was trained to expect beyond the plain splitting, such as HTML without its tags.
    """

    _code_file = __file__
    _auto_map = {"AutoTokenizer": ["tokenization_quasitree.QuasiTreeTokenizer", None]}
    vocab_files_names = {"tokenizer_file": "tokenizer.json", "parser_file": PARSER_FILE}
    model_input_names = ["input_ids", "attention_mask"]

    def __init__(
        self,
        vocab: Mapping[str, int] | Sequence[str] = (),
        *,
        tree: TreeKind | None = "constituency",
        parser: str | Parser = "balanced",
        parser_version: str | None = None,
        language: str = "en",
        do_lower_case: bool = True,
        pairs: bool = False,
        noun_chunks: bool = False,
        relations: Sequence[str] = (),
        open_words: bool = False,
        word_shapes: bool = False,
        word_rules: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        if tree not in ("constituency", "dependency", None):
            raise ValueError(f"tree is {tree!r}; it must be 'constituency', 'dependency' or None.")
        refuse_left(kwargs.get("padding_side"), kwargs.get("truncation_side"))
        if not isinstance(vocab, Mapping):
            tokens = dict.fromkeys([*SPECIAL_TOKENS, *(normalize(word, lower=do_lower_case) for word in vocab)])
            vocab = {token: number for number, token in enumerate(tokens)}
        pad, unknown, _ = SPECIAL_TOKENS
        if file := kwargs.get("tokenizer_file"):
            vocab = json.loads(Path(file).read_bytes())["model"]["vocab"]
        else:
            self._tokenizer = Tokenizer(WordLevel(dict(vocab), unk_token=unknown))
        self._own_ids = dict(vocab)
        """Without the tokens of `add_tokens`, with which a model may grow."""
        self.tree = tree
        self.language = language
        self.do_lower_case = do_lower_case
        self.pairs = pairs
        self.noun_chunks = noun_chunks
        self.relations = list(relations)
        self.open_words = open_words
        self.word_shapes = word_shapes
        self.word_rules = dict(word_rules or {})
        parser_file = kwargs.pop("parser_file", None)
        if isinstance(parser, str):
            parser = restore_parser(parser, language, parser_version, parser_file)
        self.parser = parser
        self._saved_parser_version = parser_version
        defaults = {"pad_token": pad, "unk_token": unknown, "model_max_length": MAX_PAIR_NODES if pairs else MAX_NODES}
        # Whatever is passed up is saved, with the value that its attribute has by then.
        super().__init__(**{**defaults, **kwargs}, **{name: getattr(self, name) for name in _SAVED})
        self._index_words()
        self._vocabulary_id = vocabulary_id(self._own_ids, tree, do_lower_case)

    def get_vocab(self) -> dict[str, int]:
        """As the backend gives it, which for the pieces of many languages takes a third of a second each time."""
        return self._own_ids | self.get_added_vocab()

    @property
    def parser(self) -> str:
        """The name of the parser for raw text. Assign another name to change it."""
        return self._parser.name

    @parser.setter
    def parser(self, parser: str | Parser) -> None:
        has_builtin = isinstance(getattr(self, "_parser", None), BuiltinParser)
        if parser == "builtin" and has_builtin:  # The checkpoint's own parser is kept over the packaged one.
            return
        self._parser = make_parser(parser, self.language) if isinstance(parser, str) else parser

    @property
    def parser_version(self) -> str | None:
        """As in "stanza==1.10.1". For a parser that is not installed, what the checkpoint said."""
        if self._parser.version:
            return f"{self.parser}=={self._parser.version}"
        return self._saved_parser_version if self._names_this_parser() else None

    def __call__(
        self,
        text: Any,
        text_pair: Any = None,
        *,
        padding: bool | str = False,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_tensors: str | None = None,
        return_attention_mask: bool | None = None,
        return_token_type_ids: bool | None = None,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool = False,
        return_overflowing_tokens: bool = False,
        return_length: bool = False,
        is_split_into_words: bool = False,
        add_special_tokens: bool = True,
        split_special_tokens: bool = True,
        verbose: bool = True,
    ) -> BatchEncoding:
        """Encode a text or a list of texts, each a string or a `Tree`. Trees skip the parser.

        The options are those of any tokenizer, with lengths counted in nodes. `offset_mapping` holds the characters
        that each node covers, and `special_tokens_mask` marks inner nodes and padding. No special token is added, and
        none is looked for in the text. A text with no words has no nodes, and once padded has that of a full stop.
        """
        sides, is_batch = sides_of(text, text_pair, pairs=self.pairs, is_split=is_split_into_words)
        is_padded = padding not in NO_PADDING
        if return_tensors == "pt" and len(sides[0]) > 1:
            require_list(text, is_padded=is_padded)
        if return_overflowing_tokens or stride:
            raise ValueError(
                "A tree cannot be cut into overlapping windows. Leave out return_overflowing_tokens and stride: "
                f"a row takes {self.model_max_length:,} nodes."
            )
        require_one_of("truncation", truncation, TRUNCATIONS)
        if truncation is None:  # As in any tokenizer, max_length alone truncates.
            truncation = max_length is not None and padding is False
        truncate = truncation not in (False, "do_not_truncate")
        limit = self.model_max_length
        if truncate:
            refuse_left(self.truncation_side)
            limit = min(max_length or limit, limit)
        self._warn_of_changed_parser(sides[0])
        rows = self._reader().encode(
            [list(map(or_stand_in, side)) for side in sides],
            limit=limit,
            truncate=truncate,
            allow_words=is_split_into_words,
            offsets=return_offsets_mapping,
            only_side=ONLY_SIDE.get(truncation) if isinstance(truncation, str) else None,
        )
        choose_masks(rows, return_token_type_ids, return_attention_mask, return_special_tokens_mask)
        # The token-classification pipeline is known by its call: one text, with exactly these options.
        is_call_to_tag = (
            return_offsets_mapping
            and return_special_tokens_mask
            and return_tensors == "pt"
            and truncation is True
            and max_length is None
            and not (is_batch or is_padded)
        )
        if is_call_to_tag and self.tree == "dependency" and not self.pairs:  # No tagger has any other tokenizer.
            for_the_pipeline(rows, is_split=is_split_into_words)
        batch = self._to_batch(rows, padding, max_length, pad_to_multiple_of, padding_side, return_tensors)
        if not (self.pairs or return_tensors or is_padded):
            empty_blank_rows(batch, sides[0])
        widths = list(map(len, batch["input_ids"]))
        places = places_of(rows, widths, len(sides))
        encoding = as_encoding(batch, return_tensors, places)
        if return_length:
            encoding.update(BatchEncoding({"length": widths}, tensor_type=return_tensors))
        if not (is_batch or return_tensors):
            encoding.data = {name: field[0] for name, field in encoding.items()}
        return encoding

    def parse(self, texts: Sequence[Any], *, truncation: bool = False) -> list[Tree]:
        """The trees that the model would see for these texts: strings, trees, or the words of one sentence."""
        if isinstance(texts, str):
            raise TypeError("parse takes a list of texts: call parse([text]).")
        self._warn_of_changed_parser(texts)
        return self._reader().trees(texts, limit=self.model_max_length, truncate=truncation, allow_words=True)

    def pad(
        self,
        encoded_inputs: Any,
        padding: bool | str = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: str | None = None,
        verbose: bool = True,
    ) -> BatchEncoding:
        """Pad every per-node field, which the stock method does not. Collators call this."""
        if isinstance(encoded_inputs, Mapping):
            if _is_one_row(encoded_inputs.get("input_ids", ())):
                options = (padding, max_length, pad_to_multiple_of, padding_side, return_attention_mask, return_tensors)
                return BatchEncoding({name: rows[0] for name, rows in self.pad([encoded_inputs], *options).items()})
            columns = {name: list(values) for name, values in encoded_inputs.items()}
        else:
            columns = {name: [row[name] for row in encoded_inputs] for name in next(iter(encoded_inputs), ())}
        if not columns:
            return BatchEncoding({"input_ids": [], "attention_mask": []})
        if "input_ids" not in columns:
            raise ValueError(f"pad takes rows with input_ids, as the tokenizer gives them. These have {list(columns)}.")
        others = {name: columns.pop(name) for name in list(columns) if name not in NODE_FIELDS}
        self._fill_empty_rows(columns)
        rows = NodeRows.from_lists(columns)
        if return_attention_mask is not False:
            rows.fields.setdefault("attention_mask", np.ones_like(rows.fields["input_ids"]))
        batch = self._to_batch(rows, padding, max_length, pad_to_multiple_of, padding_side, return_tensors)
        encoding = as_encoding(batch, return_tensors)
        encoding.update(BatchEncoding(others, tensor_type=return_tensors))
        return encoding

    def _fill_empty_rows(self, columns: dict[str, list[Any]]) -> None:
        """Give each row with no nodes those of a full stop, in place, since a model cannot read an empty row."""
        empty = [number for number, ids in enumerate(columns["input_ids"]) if not len(ids)]
        if not empty:
            return
        stand_in = self("", padding=True, return_offsets_mapping=True, return_special_tokens_mask=True)
        for name, number in product(columns, empty):
            columns[name][number] = stand_in.get(name, [FILL.get(name, 0)] * len(stand_in["input_ids"]))

    def tokenize(self, text: str, **kwargs: Any) -> list[str]:
        """The words of a text, spelled as the vocabulary spells them."""
        if not text.strip():
            return []
        (tree,) = self._parser.parse([text], None, segmenter=self._vocabulary.segmenter)
        return list(map(self._vocabulary.spelling, tree.words))

    def encode(self, text: Any, text_pair: Any = None, **kwargs: Any) -> Any:
        return self(text, text_pair, **kwargs)["input_ids"]

    def _decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any:
        """Ids give their tokens, without inner nodes. A whole encoding gives its words, in reading order.

        The two differ where nodes are not in reading order, and for open words, whose ids are only their first pieces.
        """
        if not isinstance(token_ids, Mapping):
            ids = [token_ids] if isinstance(token_ids, int) else token_ids
            return super()._decode([number for number in ids if number != INNER_ID], skip_special_tokens, **kwargs)
        if not _is_one_row(token_ids["input_ids"]):
            rows = (dict(zip(token_ids, row, strict=True)) for row in zip(*token_ids.values(), strict=True))
            return [self._decode(row, skip_special_tokens, **kwargs) for row in rows]
        ids = token_ids["input_ids"]
        sides = token_ids.get("token_type_ids") or [0] * len(ids)
        positions = token_ids.get("word_positions") or range(1, len(ids) + 1)
        nodes = sorted((node for node in range(len(ids)) if positions[node]), key=lambda at: (sides[at], positions[at]))
        if "character_ids" in token_ids:
            return " ".join(spell(token_ids["character_ids"][node]) for node in nodes)
        return self._decode([ids[node] for node in nodes], skip_special_tokens, **kwargs)

    def _save_pretrained(self, save_directory: Any, file_names: tuple[str, ...], *args: Any, **kwargs: Any) -> Any:
        if isinstance(self._parser, BuiltinParser):
            path = Path(save_directory, PARSER_FILE)
            path.write_bytes(self._parser.content)
            file_names += (str(path),)
        return super()._save_pretrained(save_directory, file_names, *args, **kwargs)

    def _add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        added = super()._add_tokens(new_tokens, special_tokens)
        self._index_words()
        if not added:
            return added
        for token in map(str, new_tokens):
            if token not in SPECIAL_TOKENS and len(spellings(token)) > 1:
                logger.warning(f"Raw text never gives the added token {token!r}: it is split into {spellings(token)}.")
        return added

    def _index_words(self) -> None:
        kind = OpenVocabulary if self.open_words else ClosedVocabulary
        self._vocabulary: Any = kind(self.get_vocab(), lower=self.do_lower_case, rules=WordRules.of(self.word_rules))

    def _reader(self) -> TextReader:
        """The reader that encodes texts, with the tokenizer's settings as they are now."""
        return TextReader(
            self._parser,
            self._vocabulary,
            self._vocabulary_id,
            self.tree,
            self.noun_chunks,
            self.relations,
            self.word_shapes,
        )

    def _to_batch(
        self,
        rows: NodeRows,
        padding: bool | str,
        max_length: int | None,
        multiple: int | None,
        padding_side: str | None,
        return_tensors: str | None,
    ) -> dict[str, Any]:
        """The rows' fields, padded as asked. They are arrays if tensors are wanted, and otherwise lists."""
        require_one_of("padding", padding, PADDINGS)
        refuse_left(padding_side or self.padding_side)
        lengths = rows.lengths.tolist()
        if not lengths:
            return {"input_ids": [], "attention_mask": []}
        width = max(lengths)
        if padding in NO_PADDING:
            if return_tensors is None:
                return rows.to_lists()
            if min(lengths) < width:
                raise ValueError("The rows differ in length, so they make no tensor. Pass padding=True.")
        elif padding == "max_length":
            max_length = max_length or self.model_max_length
            if width > max_length:
                raise ValueError(f"A row has {width} nodes, and max_length is {max_length}. Pass truncation=True.")
            width = max_length
        if multiple:
            width += -width % multiple
        padded = rows.pad(width=width)
        if return_tensors is None:
            return {name: field.tolist() for name, field in padded.items()}
        return padded

    def _names_this_parser(self) -> bool:
        """Whether the version that the checkpoint recorded is that of the parser now in use."""
        return (self._saved_parser_version or "").startswith(f"{self.parser}==")

    def _warn_of_changed_parser(self, texts: Sequence[Any]) -> None:
        if self._names_this_parser() and not all(map(is_tree, texts)):
            warn_of_change(str(self._saved_parser_version), self._parser)
            self._saved_parser_version = self.parser_version


def _is_one_row(input_ids: Any) -> bool:
    return len(input_ids) > 0 and np.ndim(input_ids[0]) == 0
