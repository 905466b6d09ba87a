"""The JavaScript module's words, places and ids, against `text/`, on generated texts in many scripts."""

import sys
import unicodedata
from functools import partial
from html.entities import html5
from itertools import compress

import pytest
from generated_texts import FRAGMENTS, STYLES, generated_texts, in_every_setting
from javascript import in_node, in_utf16, needs_node

from hf_quasitree.engine.checkpoint import Checkpoint
from hf_quasitree.export.js.joining import joined_module
from hf_quasitree.export.js.weights_file import write_weights
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.serving.checkpoints import fetch_file
from hf_quasitree.text.chain_parser import ChainParser
from hf_quasitree.text.markup import without_markup
from hf_quasitree.text.reader import TextReader
from hf_quasitree.text.vocabulary import OpenVocabulary
from hf_quasitree.text.words import is_blank

pytestmark = [needs_node, pytest.mark.slow]
HTML = [
    *("<p>", "</p>", "<BR/>", "</b>", "<a href='x'>", "<style>", "</STYLE >", "<title x>", "<!--", "-->", "<?x?>"),
    *("<", ">", "</", "&", "#", "x", ";", "amp", "notit", "eacute", "nbsp", "146", "0", "1F60D", "D800", "99999999"),
    *("&#146;", "&#1;", "&#xFFFF;", "&#65x;", "&constructor;", "&valueOf;", "&nvlt;", "&zwnj;", "&#x1F60D;", "𝐁"),
]


@pytest.fixture(scope="module")
def readers(made_once):
    """For a style, the folder of a module with the base's pieces, and the reader that it must agree with."""

    def readers(style):
        checkpoint = Checkpoint("base", partial(fetch_file, str(packaged_checkpoint("base"))))
        ids = dict(checkpoint.vocabulary.ids)
        for piece, replaced in zip(["and/or", "a/b"], list(ids)[-2:], strict=True):
            ids[piece] = ids.pop(replaced)
        lower, rules = STYLES[style]
        vocabulary = OpenVocabulary(ids, lower=lower, rules=rules)

        def write(folder):
            write_weights(checkpoint, vocabulary, folder / "weights.bin")
            (folder / "index.js").write_text(joined_module(), encoding="utf-8")
            (folder / "package.json").write_text('{"type": "module"}')

        return made_once(f"js words {style}", write), TextReader(ChainParser(), vocabulary, 0, "dependency", False, ())

    return readers


def place_in_javascript(text, place):
    """An emoji that an entity stands for takes one place of that entity in Python, and two in JavaScript."""
    visible = without_markup(text)
    wide = [at for at, (written, read) in enumerate(zip(text, visible, strict=True)) if written != read > "\uffff"]
    is_inside_an_entity = any(place == (at + 1 if text[at] == "&" else at) for at in wide)
    return pytest.approx(in_utf16(text, place), abs=int(is_inside_an_entity))


def tokens_of(text, reader):
    (tree,) = reader.trees([text], limit=1000)
    fields = {name: values.tolist() for name, values in reader.vocabulary.look_up(tree.words).items()}
    return [
        {
            "text": word,
            "start": place_in_javascript(text, start),
            "end": place_in_javascript(text, end),
            "pieces": list(filter(None, [fields["input_ids"][number], *fields["piece_ids"][number]])),
            "characters": list(filter(None, fields["character_ids"][number])),
        }
        for number, (word, (start, end)) in enumerate(zip(tree.words, tree.offsets, strict=True))
    ]


def assert_same_words(texts, folder, reader):
    found = in_node(folder, "const model = await load(); return given.map((text) => model.tokenize(text));", texts)
    differences = [text for text, tokens in zip(texts, found, strict=True) if tokens != tokens_of(text, reader)]
    assert differences == []


@pytest.mark.parametrize("style", STYLES)
def test_words_places_and_pieces_are_the_tokenizers(style, readers):
    assert_same_words(generated_texts(20_000), *readers(style))


def test_html_is_read_as_the_tokenizer_reads_it(readers):
    mixed = [f"{text}</p>" for text in generated_texts(10_000, [*HTML * 5, *FRAGMENTS])]
    entities = [f"<p>a&{name}b &{name}; &{name}x;</p>" for name in html5]
    numbers = [f"<p>a&#{code};b &#x{code:x};</p>" for code in [*range(300), *range(0xFDC0, 0xFE00), 0x10FFFF, 0x110000]]
    assert_same_words([*mixed, *entities, *numbers, "<p></p>"], *readers("the base's"))


def test_every_character_is_read_as_the_tokenizer_reads_it(readers):
    """Those on whose category both languages' versions of Unicode agree, and of the ideographs every 97th."""
    folder, reader = readers("the base's")
    characters = [
        character
        for character in map(chr, range(sys.maxunicode + 1))
        if unicodedata.category(character) not in ("Cn", "Co", "Cs")
        and (ord(character) % 97 == 0 or "UNIFIED" not in unicodedata.name(character, ""))
    ]
    forms = [character + unicodedata.normalize("NFKC", character) for character in characters]
    patterns = ["".join(rf"\p{{{unicodedata.category(each)}}}" for each in form) for form in forms]
    program = 'return given.map(([form, pattern]) => new RegExp(pattern, "u").test(form));'
    in_both = list(compress(characters, in_node(folder, program, list(zip(forms, patterns, strict=True)))))
    assert len(in_both) > 40_000
    assert_same_words(list(map(in_every_setting, in_both)), folder, reader)


def test_the_same_texts_are_blank(readers):
    texts = [first + second for first in ("", *FRAGMENTS) for second in ("", " ", "\u200b", "\ufe0f", "\x00")]
    program = """
const model = await load();
return Promise.all(given.map((text) => model.embed(text).then(() => false, (error) => error instanceof TextError)));
"""
    found = in_node(readers("the base's")[0], program, texts)
    assert found == list(map(is_blank, texts))
    assert 10 < sum(found) < len(texts)
