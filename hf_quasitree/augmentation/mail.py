"""Dressing a text as mail, with all that says nothing of its subject, so that a model learns to read past that."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from random import Random

import yaml

from ..text.words import distinct_spellings, spellings
from . import made_up

_SAMPLED_TEXTS = 5000
_COMMON = 0.01
_COMMON_PART = 0.05
_ANY_WORD_RATE = 0.4
_ENGLISH_SHARE = 0.3
"""Of the parts of a mail in another language, since mail programs and legal departments often speak English."""
_SIGNS = {
    "quote": re.compile(r"^\s*>|@\S+>?.{0,30}:\s*$|^\W*-{4,} ?\w.*-{4,}|\bwrote:|^From: ", re.MULTILINE),
    "trace": re.compile(r"Traceback \(|\w(?:Error|Exception)\b|^\s+at \S+[(:]", re.MULTILINE),
    "reference": re.compile(r"\d{5}|[A-Z]{2}-\d{3}"),
    "signature": re.compile(r"\w@\w+\.\w|\bwww\.\w|\+\d[\d ()]{8}"),
    "notice": re.compile(r"(?i)confidential|vertraulich|confiden[ct]i[ae]l|unsubscribe|intended recipient"),
}
"""For each part that is added, what shows that a text has one of its own."""

Phrases = dict[str, list[str]]


@cache
def phrases_by_language() -> dict[str, Phrases]:
    written = yaml.safe_load(Path(__file__).with_name("mail_phrases.yaml").read_bytes())
    return {language: {kind: text.split(" | ") for kind, text in own.items()} for language, own in written.items()}


class MailWriter:
    """Writes in `language` and in English.

    What is common in `texts` is never added, since there it may be what the label is about: thanks for a label
    "gratitude", or a stack trace for "bug". The model then learns from the texts themselves whether it matters.

    Args:
        language: That of the texts. For one that has no phrases, all is in English.
        texts: The training texts. They are also what a mail quotes.
        any_words: Words that now and then stand in a disclaimer, so that its usual ones are not learned by heart.
    """

    def __init__(self, language: str, texts: Sequence[str], any_words: Sequence[str] = ()) -> None:
        self.texts = texts
        self.any_words = any_words
        sample = texts[:: 1 + len(texts) // _SAMPLED_TEXTS]
        stems = Counter(stem for text in sample for stem in {word[:5] for word in distinct_spellings(text)})

        def is_rare(phrase: str) -> bool:
            return any(stems[word[:5]] <= _COMMON * len(sample) for word in spellings(phrase))

        def with_rare_greetings(phrases: Phrases) -> Phrases:
            return phrases | {kind: list(filter(is_rare, phrases[kind])) or [""] for kind in ("openings", "closings")}

        written = phrases_by_language()
        self.english = with_rare_greetings(written["en"])
        self.own = self.english | with_rare_greetings(written.get(language.partition("-")[0], written["en"]))

        parts: dict[str, Callable[[str, Random], str]] = {
            "reference": self._with_reference,
            "trace": self._with_trace,
            "signature": self._with_signature,
            "notice": self._with_notice,
            "quote": self._with_quote,
        }
        found = {name: sum(bool(sign.search(text)) for text in sample) for name, sign in _SIGNS.items()}
        self.parts = [add for name, add in parts.items() if found[name] <= _COMMON_PART * len(sample)]
        """In the order in which they stand in a mail."""

    def greeted(self, text: str, random: Random) -> str:
        """Between a greeting and a sign-off, of which either may be missing."""
        phrases = self._phrases(random)
        if random.random() < 0.8:
            text = self._greeting(phrases, random) + text
        if random.random() < 0.8:
            text += self._sign_off(phrases, random)
        return text

    def cluttered(self, text: str, random: Random) -> str:
        """With one of the parts or, less often, with several."""
        count = min(random.choice((1, 1, 1, 2, 3)), len(self.parts))
        for number in sorted(random.sample(range(len(self.parts)), count)):
            text = self.parts[number](text, random)
        return text

    def forwarded(self, text: str, random: Random) -> str:
        """A mail that is all quotation, and so means what that says."""
        phrases = self._phrases(random)
        if random.random() < 0.3:
            return textwrap.indent(textwrap.fill(text), random.choice(("> ", "> ", ">> ", "| ")))
        header = self._header_writer(random)(phrases, random)
        return f"{random.choice(('', '', '', 'FYI', 'Fwd:', 'See below.'))}\n{header}\n{_quoted(text, random)}"

    def _phrases(self, random: Random) -> Phrases:
        return self.english if random.random() < _ENGLISH_SHARE else self.own

    def _greeting(self, phrases: Phrases, random: Random) -> str:
        greeting = random.choice(phrases["openings"])
        if random.random() < 0.7:
            greeting += " " + (
                random.choice(phrases["addressees"]) if random.random() < 0.7 else made_up.first_name(random)
            )
        if random.random() < 0.15:
            greeting += _pause(random) + random.choice(phrases["courtesies"])
        return greeting + _pause(random)

    def _sign_off(self, phrases: Phrases, random: Random) -> str:
        closing = random.choice((" ", "\n", "\n\n")) + random.choice(phrases["closings"])
        if random.random() < 0.3:
            return closing + random.choice(("", ".", "!"))
        return (
            closing
            + _pause(random)
            + random.choice((made_up.first_name, made_up.first_name, made_up.full_name))(random)
        )

    def _with_reference(self, text: str, random: Random) -> str:
        name = random.choice([*self._phrases(random)["references"], "", ""])
        reference = name + random.choice((" ", " #", ": ", " #")) + made_up.code(random)
        return random.choice(("{0} ({1})", "{0} {1}", "{0}\n{1}.", "{1}: {0}", "[{1}] {0}", "Re: {1} - {0}")).format(
            text, reference
        )

    def _with_trace(self, text: str, random: Random) -> str:
        lead = random.choice(("", "", "", "Logs:\n", "Here is the error:\n", "Stack trace:\n", "```\n"))
        trace = lead + made_up.stack_trace(random)
        return f"{text}\n\n{trace}" if random.random() < 0.8 else f"{trace}\n\n{text}"

    def _with_signature(self, text: str, random: Random) -> str:
        phrases = self._phrases(random)
        details = made_up.details(random)
        phone = random.choice(("", "Tel: ", "Mobile: ", "T ", "Phone ", "Fax: ", "M: ", "Direct: ")) + details["phone"]
        lines = [random.choice(phrases["roles"]), details["company"], details["street"], phone]
        lines += [details["address"], details["site"], random.choice(phrases["footers"])]
        kept = [line for line in lines if random.random() < 0.55]
        if random.random() < 0.15:
            return f"{text}\n\n{lines[-1]}"
        opening = random.choice(("", "--", random.choice(phrases["closings"]) + ","))
        return f"{text}\n\n{opening}\n{made_up.full_name(random)}\n" + random.choice(("\n", "\n", " | ")).join(kept)

    def _with_notice(self, text: str, random: Random) -> str:
        notice = self._notice(random)
        if random.random() < 0.1:
            return f"{notice}\n\n{text}"
        return f"{text}\n\n{random.choice(('', '', '--', '________', '***', '====='))}\n{notice}"

    def _notice(self, random: Random) -> str:
        sentences = self._phrases(random)["notices"]
        notice = " ".join(random.sample(sentences, min(random.randint(1, 5), len(sentences))))
        words = [word for word in notice.format_map(made_up.details(random)).split() if random.random() < 0.9]
        if self.any_words:
            words = [random.choice(self.any_words) if random.random() < _ANY_WORD_RATE else word for word in words]
        return " ".join(words)

    def _with_quote(self, text: str, random: Random) -> str:
        """Above up to three earlier mails. A reply below one would look like the last mail of a thread."""
        phrases = self._phrases(random)
        write_header = self._header_writer(random)
        for _ in range(random.choice((1, 2, 2, 3))):
            earlier = " ".join(_start_of(random.choice(self.texts)) for _ in range(random.choice((1, 1, 1, 2))))
            if random.random() < 0.3:
                earlier = self.greeted(earlier, random)
            if random.random() < 0.12:
                text += "\n\n" + textwrap.indent(textwrap.fill(earlier), "> ")
            else:
                text += f"\n\n{write_header(phrases, random)}\n{_quoted(earlier, random)}"
        return text

    def _header_writer(self, random: Random) -> Callable[[Phrases, Random], str]:
        """The mails of a thread have one kind of header."""
        return random.choice((self._line_header, self._header_of_fields))

    def _line_header(self, phrases: Phrases, random: Random) -> str:
        return random.choice(phrases["wrote"]).format_map(made_up.details(random))

    def _header_of_fields(self, phrases: Phrases, random: Random) -> str:
        details = made_up.details(random)
        separator = random.choice(phrases["separators"])
        rule = random.choice(
            (f"-----{separator}-----", f"---------- {separator} ---------", f"{separator}:", "_" * 32, "")
        )
        sender, sent, receiver, about = (random.choice(names.split("/")) for names in phrases["headers"])
        subject = " ".join(random.choice(self.texts).split()[: random.randint(1, 5)])
        fields = [
            f"{sender}: {_correspondent(random)}",
            f"{sent}: {details['date']} {details['time']}",
            f"{receiver}: {_correspondent(random)}",
            f"{about}: {random.choice(('', '', 'Re: ', 'RE: ', 'Fwd: '))}{subject}",
        ]
        if random.random() < 0.5:  # Each mail program has an order of its own.
            random.shuffle(fields)
        return "\n".join([rule, *fields[: random.choice((4, 4, 4, 2, 1, 0 if separator in rule else 4))], ""])


def _correspondent(random: Random) -> str:
    if random.random() < 0.15:
        return made_up.full_name(random).replace(" ", ", ")
    form = random.choice(("{name} <{address}>", "{name}", "{address}", "<{address}>", "{name} [mailto:{address}]"))
    return form.format_map(made_up.details(random))


def _pause(random: Random) -> str:
    return random.choice((". ", ", ", "! ", ",\n", ",\n\n", " "))


def _start_of(text: str) -> str:
    """So that a quotation costs little time, however long the texts are."""
    return text[:300]


def _quoted(text: str, random: Random) -> str:
    return textwrap.indent(textwrap.fill(text), random.choice(("> ", "> ", "", "", ">> ")))
