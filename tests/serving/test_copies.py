"""What `hf-quasitree duplicates --unique` throws away when it is given no `--min_score`."""

import json
from itertools import permutations
from random import Random

import pandas as pd
import pytest
from helpers import DATA, ROOT, needs_data

from hf_quasitree.searching import documents
from hf_quasitree.searching.copies import find_originals

WORDS = "river stone garden window paper music yellow quiet morning letter bridge market winter candle forest table"


def originals(*texts):
    return find_originals(texts, english=True)


def document(seed, words=300):
    return " ".join(Random(seed).choices(WORDS.split(), k=words))


def around(middle):
    return f"{document(1, 150)} {middle} {document(2, 150)}"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Where is my card?", "  where IS my\tcard "),
        ("Hello, I lost it. Help!", "Hello - I lost it... (help)"),
        ("It doesn't work", "“It doesn’t work”"),
        ("It doesn't work", "It doesnt work"),
        ("Top-up by e-mail", "Top up by email"),
        ("I cannot log in today", "I can not login today"),
        ("Take 5 mg", "Take 5mg."),
        ("Café ２４", "Cafe\u0301\u200b 24"),
        ("我的卡丢了。", "我的卡 丢了"),
        ("Reset my password", "Reset my pasword"),
        ("Reset my password", "reset my passwrod!"),
        ("I did not receive it", "I did not recieve it"),
        ("Close my account", "Close my acount"),
        ("???", " ??? "),
    ],
)
def test_a_copy_differs_in_case_spacing_punctuation_or_a_slip(first, second):
    assert originals(first, second) == originals(second, first) == [0, 0]


@pytest.mark.parametrize(
    "forms",
    [
        "5 mg|50 mg|.5 mg|0.5 mg|-5 mg|+5 mg|5 mcg|5 0 mg|5.0 mg|5-0 mg|five mg",
        "$5|€5|5%|5|-$5|<5|>5|5'|5\"|5+|5-|(5)",
        "10²|102",
        "Maße|Masse",
        "is fine|isn't fine|is not fine",
        "able|unable|not able|notable",
        "typical|atypical|a typical",
        "should go|shouldt go",
        "now here|nowhere",
        "trial|trail",
        "sent|stent",
        "united|untied",
        "planned|planed",
        "Iran|Iraq",
        "Martin|Martim|Marttin",
        "C|C++|C#",
        "O+|O-|O",
        "a == b|a != b|a = b",
        "(a + b) * c|a + b * c|a + b * -c|a - b * c",
        "good :)|good :(|good 👍|good 👎|good",
        "first.last@example.com|first-last@example.com|firstlast@example.com",
        "https://example.com/aB|https://example.com/Ab",
        "report.txt|reportt.txt",
        "from Paris to Rome|from Rome to Paris",
        "กิน|กัน",
    ],
)
def test_a_change_of_meaning_is_no_copy(forms):
    texts = [f"They wrote {form} there" for form in forms.split("|")]
    assert originals(*texts) == list(range(len(texts)))


def test_blank_texts_and_bare_marks_are_no_copies():
    assert originals("", " ", "", "?", "!") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("texts", list(permutations(["Send my card", "Send my carx", "Send my cart"])))
def test_a_slip_never_joins_two_texts(texts):
    assert originals(*texts) == [0, 1, 2]


def test_another_language_has_no_slips():
    assert find_originals(["Mein Passwort", "mein passwort!", "Mein password", "Mein pasword"], english=False) == [
        0,
        0,
        2,
        3,
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (around(""), around("") + " Thanks for reading."),
        (around("a very large house"), around("a big house")),
        (around("password delivery payment"), around("pasword delivry paymnet")),
    ],
    ids=["added", "replaced", "slips"],
)
def test_documents_that_are_nearly_all_the_same_are_copies(first, second):
    assert originals(first, document(3), second) == [0, 1, 0]


@pytest.mark.parametrize(
    "forms",
    [
        "pay 500|pay 900",
        "pay five|pay nine",
        "pay $5|pay €5",
        "it is due|it is not due",
        "it is due|it isn't due",
        "able|unable",
        "ask John|ask Mary",
        "savings to checking|checking to savings",
        "i lost my card|what is the rate",
    ],
)
def test_documents_that_differ_in_what_matters_are_no_copies(forms):
    assert originals(*map(around, forms.split("|"))) == [0, 1]


def test_small_changes_do_not_add_up():
    texts = [around("") + " and so on and so forth" * times for times in (0, 2, 4)]
    assert originals(*texts) == [0, 0, 2]


def test_documents_on_one_form_are_kept_and_never_compared(monkeypatch):
    monkeypatch.setattr(documents, "_differ_little", lambda *_: pytest.fail("Two documents were compared."))
    texts = [around(word) for word in WORDS.split()] + [document(seed) for seed in range(3, 50)]
    assert originals(*texts) == list(range(len(texts)))


def test_unique_keeps_rows_that_differ_in_a_number_a_negation_or_their_order(command, tmp_path):
    path = ROOT / "tests/cases/not_duplicates.csv"
    said = command("duplicates", path, "--unique", tmp_path / "unique.csv")[2]
    assert list(pd.read_csv(tmp_path / "unique.csv").text) == list(pd.read_csv(path).text)
    assert "only the copies among them: 0" in said


def test_unique_against_a_file_leaves_out_only_copies_of_its_rows(command, tmp_path):
    (tmp_path / "train.txt").write_text("Take 5 mg twice a day\nReset my password\n")
    rows = ["Take 50 mg twice a day", "reset my pasword!", "Is the sky blue?", "Is the sky blue?"]
    (tmp_path / "test.txt").write_text("\n".join(rows))
    flags = ["--against", tmp_path / "train.txt", "--unique", tmp_path / "unique.csv", "--overwrite"]
    command("duplicates", tmp_path / "test.txt", *flags, "--output", tmp_path / "all.jsonl")
    assert list(pd.read_csv(tmp_path / "unique.csv").text) == [rows[0], *rows[2:]]
    matches = [json.loads(line)["match"] for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    assert matches == [1, 2, None, None]
    command("duplicates", tmp_path / "test.txt", *flags, "--min_score", 0.8)
    assert list(pd.read_csv(tmp_path / "unique.csv").text) == rows[2:]


@needs_data
def test_banking77_loses_only_its_four_copies():
    texts = list(pd.read_csv(DATA / "tasks/banking77/test.csv.gz").text)
    copies = [(texts[row], texts[first]) for row, first in enumerate(originals(*texts)) if first != row]
    assert len(copies) == 4
    assert all(copy.replace("-", " ").split() == first.replace("-", " ").split() for copy, first in copies)
