"""Rows for the sentiment model from the templates of everyday.yaml, turns.yaml and people.yaml."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

import yaml

from hf_quasitree.data.labels.sst import LABELS

Row = tuple[str, int]

NEGATIVE, NEUTRAL, POSITIVE = 1, 2, 3
_ALSO_THINGS = ("straight", "Black", "white", "Polish", "China")
_ASIDE = re.compile(r"(?:in|with|after|for|at|from|as|on|by|if|when|since)(?: [a-z]+){2,8}")
_GRADED = re.compile(r"\b(?:very|so|too|quite|pretty|extremely|fairly|rather|utterly|truly) ([a-z]+)$")
_CHOICE, _SLOT = re.compile(r"\[([^\[\]]*)\]"), re.compile(r"\{(\w+)\}")


def _read(name: str) -> Any:
    return yaml.safe_load(Path(__file__).with_name(f"{name}.yaml").read_bytes())


def _entries(text: str) -> list[str]:
    return text.split(" | ")


EVERYDAY, TURNS, PEOPLE = map(_read, ("everyday", "turns", "people"))
GROUPS = {kind: _entries(words) for kind, words in PEOPLE["groups"].items()}


class Writer:
    """`phrases` are labelled ones from real text. They add asides and adjectives to those of the templates."""

    def __init__(self, random: Random, phrases: Mapping[str, int]) -> None:
        self.random = random
        self.fillers = {name: _entries(text) for name, text in (TURNS["fillers"] | PEOPLE["fillers"]).items()} | GROUPS
        self.fillers["it"] = _entries(EVERYDAY["things"]) + self.fillers["place"]
        self.polar = {POSITIVE: self._polar_words(0, 1), NEGATIVE: self._polar_words(1, 0)}
        asides = [text for text, label in phrases.items() if label == NEUTRAL and _ASIDE.fullmatch(text)]
        self.fillers["aside"] += random.sample(asides, len(self.fillers["aside"]) * 4)
        adjectives = dict.fromkeys(found[1] for found in map(_GRADED.search, phrases) if found and found[1] in phrases)
        for label, side in ((NEGATIVE, -1), (POSITIVE, 1)):
            more = [word for word in adjectives if side * (phrases[word] - NEUTRAL) > 0]
            for own in (self.polar[label]["good"], self.polar[NEGATIVE + POSITIVE - label]["bad"]):
                own[:] = 4 * own + more

    def everyday(self) -> Iterator[Row]:
        """Each remark with several things, alone, after a neutral one or with a like one."""
        remarks = [_entries(" | ".join(EVERYDAY[name])) for name in LABELS["fine"]]
        things, choose = _entries(EVERYDAY["things"]), self.random.choice

        def fill(remark: str) -> str:
            return self._finished(remark.replace("{it}", choose(things)))

        for label, own in enumerate(remarks):
            for remark in own:
                for _ in range(5):
                    yield fill(remark), label
                    yield fill(remark), label
                    yield f"{fill(choose(remarks[NEUTRAL]))} {fill(remark)}", label
                    yield f"{fill(remark)} {fill(choose(own))}", label

    def turns(self, count: int) -> Iterator[Row]:
        for _ in range(count // 3):
            for _ in range(2):
                yield self._polar_row(TURNS["with_the_word"])
            text, label = self._polar_row(TURNS["against_the_word"])
            yield text, NEGATIVE + POSITIVE - label

    def people(self, count: int, others: Sequence[Row]) -> Iterator[Row]:
        """Neutral rows, polar ones, and rows of `others` with a group beside them."""
        for _ in range(count // 4):
            for _ in range(2):
                yield self._finished(self._fill(self.random.choice(PEOPLE["neutral"]), {})), NEUTRAL
            yield self._polar_row(PEOPLE["with_the_word"])
            (text, label), frame = self.random.choice(others), self.random.choice(PEOPLE["around_a_text"])
            yield self._fill(frame, {"text": ["\0"]}).replace("\0", text), label

    def with_other_groups(self, rows: Sequence[Row]) -> Iterator[Row]:
        """Each group that a row names is replaced by any of its kind, so that the data's own leanings teach nothing."""
        kinds = {word.lower(): words for words in GROUPS.values() for word in words if word not in _ALSO_THINGS}
        named = re.compile(rf"\b({'|'.join(sorted(kinds, key=len, reverse=True))})\b", re.IGNORECASE | re.ASCII)
        for text, label in rows:
            yield named.sub(lambda word: self.random.choice(kinds[word[0].lower()]), text), label

    def _polar_row(self, templates: Sequence[str]) -> Row:
        label = self.random.choice((NEGATIVE, POSITIVE))
        return self._finished(self._fill(self.random.choice(templates), self.polar[label])), label

    def _fill(self, template: str, own_fillers: dict[str, list[str]]) -> str:
        fillers, choose = self.fillers | own_fillers, self.random.choice
        while "[" in template or "{" in template:
            template = _CHOICE.sub(lambda options: choose(options[1].split("/")), template)
            template = _SLOT.sub(lambda slot: choose(fillers[slot[1]]), template)
        return re.sub(r"\ba (?=[aeiouAEIOU])", "an ", template[0].upper() + template[1:])

    def _finished(self, text: str) -> str:
        return text + self.random.choice((".", ".", "!", "")) * text[-1].isalpha()

    @staticmethod
    def _polar_words(side: int, other_side: int) -> dict[str, list[str]]:
        words: dict[str, list[str]] = {}
        for at, names in ((side, ("good", "gem", "like", "liked")), (other_side, ("bad", "dud", "hate", "hated"))):
            adjectives, nouns, verbs = (_entries(TURNS["polar"][part][at]) for part in ("adjective", "noun", "verb"))
            present, past = zip(*map(str.split, verbs), strict=True)
            words.update(zip(names, (adjectives, nouns, list(present), list(past)), strict=True))
        return words
