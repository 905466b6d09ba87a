"""Training texts as people send them: with typos, and between a greeting and a signature."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

import datasets
import numpy as np
import regex
from torch.utils.data import Dataset

from ..data.rare_words import texts_to_learn
from ..encoder_names import CHAIN
from ..engine.batches import ChainReader
from ..loop.batches import to_array
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..text.words import distinct_spellings, spellings

_TYPO_RATE = 0.1
_GREETING_RATE = 0.35
_COMMON = 0.01
_MANY_CHARACTERS = 200_000
_LONG_WORD = regex.compile(r"\p{L}{4,}")

# For each language: what opens a message, whom that addresses, and what closes it.
_PHRASES = {
    "en": (
        "Hi|Hello|Hey|Dear|Good morning|Good afternoon|Good evening|Greetings|Morning|Hiya|Hi again|Happy Monday|"
        "Hello again|Hey hey|Yo|Evening|Afternoon|Dearest|Warm greetings|Happy Friday|Happy new year|Attention|Ahoy|"
        "Excuse me|Pardon me|Quick one|Me again|How are you|How is it going|Nice to meet you|Welcome back",
        "team|all|there|everyone|guys|folks|support|support team|customer service|Sir|Madam|Sir or Madam|friends|"
        "colleagues|everybody|you lot|mate|my friend|ladies and gentlemen|help desk|lovely humans|whoever reads this",
        "Thanks|Thank you|Many thanks|Thanks in advance|Thanks a lot|Thank you very much|Thanks for your help|Regards|"
        "Best regards|Kind regards|Warm regards|Best|Best wishes|All the best|Cheers|Sincerely|Yours sincerely|Thx|"
        "Yours faithfully|Have a nice day|Take care|Bye|Looking forward to your reply|Sent from my phone|Warmly|"
        "Have a great day|Have a good one|Thanks so much|I appreciate your help|With gratitude|Yours truly|See you|"
        "Let me know|Stay well|Enjoy your weekend|Love|Gratefully|Cordially|Kindly|Ta|Later|Ciao|Peace|Hugs|Xoxo|"
        "Until next time|Bye for now|Be well|Stay safe|Good luck|Good night|With thanks|Thanks a million|Bless you|"
        "I am grateful|That is all|Keep in touch|Hope to hear back|Happy holidays|Your loyal customer|Over and out",
    ),
    "de": (
        "Hallo|Guten Tag|Guten Morgen|Sehr geehrte|Liebes|Moin",
        "zusammen|Team|Damen und Herren|Leute",
        "Danke|Vielen Dank|Viele Grüße|Mit freundlichen Grüßen|Liebe Grüße|Gruß|LG",
    ),
    "es": ("Hola|Buenos días|Buenas tardes|Estimados", "equipo|a todos|señores", "Gracias|Saludos|Atentamente"),
    "fr": ("Bonjour|Bonsoir|Salut", "à tous|Madame|Monsieur", "Merci|Merci d'avance|Cordialement|Bonne journée"),
    "id": ("Halo|Hai|Selamat pagi|Selamat siang", "tim|semua|kak|Bapak|Ibu", "Terima kasih|Makasih|Salam"),
    "it": ("Ciao|Buongiorno|Salve", "a tutti|team", "Grazie|Cordiali saluti|Saluti"),
    "nl": ("Hallo|Hoi|Beste|Goedemorgen", "team|allemaal", "Bedankt|Groeten|Met vriendelijke groet"),
    "pt": ("Olá|Oi|Bom dia|Boa tarde|Prezados", "equipe|pessoal", "Obrigado|Obrigada|Atenciosamente"),
}
_COURTESIES = ("I hope you are well", "Hope all is well", "Hope you're doing well", "Sorry to bother you")
_NAMES = (
    *("Alex", "Ali", "Amy", "Ana", "Anna", "Ben", "Carlos", "Chen", "Chris", "Dan", "David"),
    *("Emma", "Eva", "Fatima", "Hans", "Ivan", "James", "Jane", "John", "Jose", "Kate", "Kim"),
    *("Laura", "Lee", "Li", "Lisa", "Maria", "Mark", "Mary", "Mike", "Mohammed", "Nina", "Omar"),
    *("Paul", "Peter", "Raj", "Rob", "Sam", "Sarah", "Sofia", "Steve", "Tom", "Wei", "Yuki"),
)
_SURNAMES = ["Brown", "Davis", "Garcia", "Johnson", "Jones", "Khan", "Martin", "Miller", "Patel", "Smith", "Wang"]


def mistype(word: str, random: Random) -> str:
    """Drop, double, swap or replace a letter. `word` has at least three."""
    at = random.randrange(1, len(word) - 1)
    before, letter, following, after = word[:at], word[at], word[at + 1], word[at + 2 :]
    middles = (following, letter + letter + following, following + letter, random.choice(word[1:]) + following)
    return before + random.choice(middles) + after


def _name(common: Sequence[str], random: Random) -> str:
    """Half are made up, so that a name is known by where it stands."""
    if random.random() < 0.5:
        return random.choice(common)
    syllables = (random.choice("bdfghjklmnprstvyz") + random.choice("aeiou") for _ in range(random.randint(2, 3)))
    return "".join(syllables).title()


class Greeter:
    """Puts greetings and signatures around texts, in English and in `language`.

    A phrase that is common in `texts` is left out, since there it may be what the label is about, as thanks are
    for a label "gratitude".
    """

    def __init__(self, language: str, texts: Sequence[str] = ()) -> None:
        sample = texts[:: 1 + len(texts) // 5000]
        counts = Counter(word for text in sample for word in {word[:5] for word in distinct_spellings(text)})

        def is_rare(phrase: str) -> bool:
            return any(counts[word[:5]] <= _COMMON * len(sample) for word in spellings(phrase))

        parts = zip(*(_PHRASES[code] for code in dict.fromkeys(["en", language]) if code in _PHRASES), strict=True)
        openings, self.addressees, closings = ("|".join(part).split("|") for part in parts)
        self.openings, self.closings = (list(filter(is_rare, phrases)) or [""] for phrases in (openings, closings))

    def __call__(self, text: str, random: Random) -> str:
        def maybe(chance: float, options: Sequence[str], before: str = "") -> str:
            return before + random.choice(options) if random.random() < chance else ""

        def pause() -> str:
            return random.choice((". ", ", ", "! ", ",\n", ",\n\n", " "))

        addressee = maybe(0.7, random.choice((self.addressees, self.addressees, _NAMES)), " ")
        greeting = random.choice(self.openings) + addressee + maybe(0.15, _COURTESIES, pause()) + pause()
        signature = maybe(0.7, [_name(_NAMES, random)], pause())
        closing = random.choice((" ", "\n", "\n\n")) + random.choice(self.closings)
        closing += (
            signature + maybe(0.3, [_name(_SURNAMES, random)], " ") if signature else random.choice(("", ".", "!"))
        )
        return maybe(0.8, [greeting]) + text + maybe(0.8, [closing])


class NoisyRows(Dataset[dict[str, Any]]):
    """Rows that are encoded anew for every batch, with other noise each time.

    The noise follows from the batch's row numbers, so a resumed run repeats it.

    Args:
        texts: Each row's one or two texts.
        columns: Its other values, such as `labels`.
        tokenizer: One whose parser is cheap.
        greeter: None for typos alone.
        chains: The engine's compiled reader, to use in the tokenizer's place.
    """

    def __init__(
        self,
        texts: Sequence[Sequence[str]],
        columns: Mapping[str, np.ndarray],
        tokenizer: QuasiTreeTokenizer,
        greeter: Greeter | None,
        chains: ChainReader | None = None,
    ) -> None:
        self.texts = texts
        self.columns = columns
        self.tokenizer = tokenizer
        self.greeter = greeter
        self.chains = chains

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, number: int) -> dict[str, Any]:
        return self.__getitems__([number])[0]

    def __getitems__(self, numbers: Sequence[int]) -> list[dict[str, Any]]:
        random = Random(str(numbers))
        sides = zip(*([self._noisy(text, random) for text in self.texts[number]] for number in numbers), strict=True)
        if self.chains:
            rows = self.chains.encode(*sides)
        else:
            rows = self.tokenizer._reader().encode(list(sides), limit=self.tokenizer.model_max_length, truncate=True)
        return [
            {name: field[start : start + length] for name, field in rows.fields.items()}
            | {name: column[number] for name, column in self.columns.items()}
            for number, start, length in zip(numbers, rows.starts.tolist(), rows.lengths.tolist(), strict=True)
        ]

    def _noisy(self, text: str, random: Random) -> str:
        text = _LONG_WORD.sub(lambda word: mistype(word[0], random) if random.random() < _TYPO_RATE else word[0], text)
        return self.greeter(text, random) if self.greeter and random.random() < _GREETING_RATE else text


def with_noise(split: datasets.Dataset, tokenizer: QuasiTreeTokenizer, config: Any) -> NoisyRows:
    """A training split, of which only the texts and labels are kept."""
    if "node_labels" in split.column_names:
        raise ValueError("--text_noise would change the phrases that this data labels. Pass --text_noise false.")
    texts = texts_to_learn(split)
    labels = to_array(split.with_format("arrow")["labels"][:])
    greeter = None if tokenizer.pairs else Greeter(tokenizer.language, [text for (text,) in texts])
    chains = None
    is_worth_compiling = sum(len(row[0]) for row in texts) > _MANY_CHARACTERS
    if config.encoder == CHAIN and is_worth_compiling and not tokenizer.pairs:
        chains = ChainReader(tokenizer._vocabulary, tokenizer.model_max_length)
    columns = {"labels": labels.astype(np.float32 if labels.dtype.kind == "f" else np.int64)}
    return NoisyRows(texts, columns, tokenizer, greeter, chains)
