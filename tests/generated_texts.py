"""Texts in many scripts, on which the splitters are compared."""

import unicodedata
from random import Random

from hf_quasitree.text.segmenting import WordRules
from hf_quasitree.text.words import is_blank

ENGLISH = [
    *("not", "can", "gon", "wan", "na", "got", "ta", "nt", "NT", "Nt", "n't", "N’T", "is", "Is", "ca", "should"),
    *("a", "b", "I", "A", "U", "S", "D", "Ph", "www", "com", "jpeg", "Dr", "Mr", "Mrs", "No", "etc", "al", "and", "or"),
    *("5", "90", "0s", "s", "re", "LL", "d", "em", "til", "wonderfull", "wondreful", "wonderul", "y" * 250),
]
MARKS = [
    *"...,;:?!()-/\\*''’`´ʼ‘“—+#&@_",
    *("--", "++", "-LRB-", "-RSB-", "-LCB", "B-", "\\/", "\\*", "<p>", "</p>", "&amp;"),
]
LETTERS = [
    *("é", "e\u0301", "\u0301", "\u0316", "\u0323", "\u0301" * 29, *"İıſﬁßΣΑςёЁ½²٣™㈱¨ﷺ"),
    *("Привет", "κόσμε", "مرحبا", "שלום", "नमस्ते", "Việt", *"أیـ\u064e\u0651क\u094d\u093c\u093eᄀ\u1161\u11a8가을"),
]
UNSPACED = [
    *("天気", "教えて", "ください", "ต้องการ", "โทรศัพท์", *"猫天気のかアｱｰーﾞ゛\u3099。"),
    *"ก\u0e31\u0e49ำเ๑កឲយ\u17d2က\u1039\u103aါཀ\u0f90\u0f73",
]
SYMBOLS = [*"😍🏽❤©ℹ🇩🇪\u200b\u200c\u200d\u200d\ufe0f\u00ad\u2065\U000e0067\x00\x1c\x85\ud83d"]
SPACES = [*" " * 25, "\n", "\n\n", "\t", "\xa0"]
FRAGMENTS = [*ENGLISH, *MARKS, *LETTERS, *UNSPACED, *SYMBOLS, *SPACES]
STYLES = {
    "the base's": (True, WordRules(skip_markup=True, join_unspaced=True, fold_letters=True, english_ids=28_003)),
    "cased, with affixes": (False, WordRules(prefixes=("al", "i\u0307"), suffixes=("'s", "을", "ς", "nt"))),
}


def generated_texts(count, fragments=FRAGMENTS):
    """Each text is drawn from a few fragments, so that the rare meetings of those are tried. None is blank."""
    random = Random(0)
    pools = (random.sample(fragments, random.choice([3, 6, 12, 60])) for _ in range(count))
    texts = ("".join(random.choices(pool, k=random.randint(1, 12))) for pool in pools)
    return [text for text in texts if not is_blank(text)]


def in_every_setting(character):
    """Alone, inside a word, in a script without spaces, and decomposed."""
    return f"{character} a{character}b 猫{character}{character}Σ {unicodedata.normalize('NFD', character)}"
