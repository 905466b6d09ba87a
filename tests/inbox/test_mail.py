"""Real messages: reading past their clutter, and reading .eml and .mbox files."""

import csv
import io
import json
import mailbox
from email.message import EmailMessage
from random import Random

import pytest
from helpers import ROOT

import hf_quasitree
from benchmarks.inbox.clutter import FORMS
from hf_quasitree.augmentation.mail import MailWriter, phrases_by_language
from hf_quasitree.data.arguments import ReadingArguments
from hf_quasitree.data.reading import read_examples

INTENTS = ROOT / "hf_quasitree" / "data" / "samples" / "intents.tsv"
ROWS = [line.split("\t") for line in INTENTS.read_text(encoding="utf-8").splitlines()[1:]]
TEXTS = [text for text, _ in ROWS]
QUICK = {"skip_baselines": True, "eval_strategy": "epoch"}


@pytest.fixture(scope="module")
def router(made_once):
    return made_once("router", lambda folder: hf_quasitree.train(INTENTS, output_dir=folder))


def message(body, subject="", **options):
    made = EmailMessage()
    made["From"] = "Zoë <zoe@post.example>"
    if subject:
        made["Subject"] = subject
    made.set_content(body, **options)
    return made


def write_mailbox(path, messages):
    box = mailbox.mbox(path)
    for each in messages:
        box.add(each)
    box.close()
    return path


def texts_of(path, **flags):
    return [example.problem or example.texts[0] for example in read_examples(path, ReadingArguments(**flags), False)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMS)
def test_a_router_reads_past_clutter(kind, router):
    others = {"other": "Where is my parcel? It has not arrived.", "third": "I want my money back."}
    mails = [form.format(text="I forgot my password and cannot log in.", **others) for form in FORMS[kind]]
    assert [answer["label"] for answer in hf_quasitree.load(router).predict(mails)] == ["sign in"] * len(mails)


@pytest.mark.slow
@pytest.mark.parametrize(
    "form",
    [
        "Can you take this one?\n\nOn 3 May 2026, Ann Lee <ann@post.example> wrote:\n> {}",
        'It crashed.\n\nTraceback (most recent call last):\n  File "app.py", line 3, in run\nRuntimeError: {}',
        '<p>Please look at <a href="/help" title="{}">this page</a></p>',
    ],
    ids=["quote", "trace", "markup"],
)
def test_a_label_that_lies_in_such_a_part_is_still_learned(form, tmp_path):
    rows = [{"text": form.format(text), "label": label} for text, label in ROWS]
    assert (
        hf_quasitree.train(rows[::2] + rows[1::4], test=rows[3::4], output_dir=tmp_path, **QUICK)["test_accuracy"]
        > 0.75
    )


@pytest.mark.slow
def test_markup_that_says_nothing_of_the_labels_stays_unread(tmp_path):
    rows = [{"text": f'<div class="row{len(text)}">{text}</div>', "label": label} for text, label in ROWS]
    hf_quasitree.train(rows, output_dir=tmp_path, max_steps=1, **QUICK)
    assert json.loads((tmp_path / "tokenizer_config.json").read_bytes())["word_rules"]["skip_markup"]


def test_what_is_common_in_the_data_is_not_added_to_it():
    def added(texts, language="en"):
        writer, random = MailWriter(language, texts), Random(0)
        return " ".join(writer.cluttered(writer.greeted("text", random), random) for _ in range(3000))

    assert [part for part in ("Danke", "schrieb") if part not in added(TEXTS, "de")] == []
    assert [part for part in ("Thank you,", "Traceback", "wrote:") if part not in added(TEXTS)] == []
    assert "Thank you," not in added([*TEXTS, *["thank you so much"] * 9])
    assert "Traceback" not in added([*TEXTS, *["it gives a KeyError"] * 20])
    assert "wrote:" not in added([*TEXTS, *["see below\n> my card"] * 20])


@pytest.mark.parametrize("language", phrases_by_language())
def test_every_phrase_can_be_filled_in(language):
    writer, random = MailWriter(language, ["other"]), Random(0)
    mails = [write("TEXT", random) for write in (writer.greeted, writer.cluttered, writer.forwarded) * 100]
    assert all(mail.count("TEXT") == 1 and "{" not in mail for mail in mails)


def html_only():
    return message(
        "<html><style>p {color: red}</style><p>Gr&ouml;&szlig;e <b>fehlt</b></p></html>", "Rückgabe", subtype="html"
    )


def with_attachment():
    made = message("Größe fehlt", "Rückgabe")
    made.add_alternative("<p>something else</p>", subtype="html")
    made.add_attachment("an invoice", filename="invoice.txt")
    return made


def forwarded_as_attachment():
    made = message("", "Rückgabe")
    made.add_attachment(message("Größe fehlt"))
    return made


@pytest.mark.parametrize(
    "content",
    [
        bytes(message("Größe fehlt", "Rückgabe")),
        bytes(message("Größe fehlt", "Rückgabe", charset="latin-1", cte="quoted-printable")).replace(b"\n", b"\r\n"),
        b"\xef\xbb\xbf" + bytes(message("Größe fehlt", "Rückgabe", cte="base64")),
        "Subject: Rückgabe\nTo: <>, @\nDate: soon\n\nGröße fehlt".encode(),
        *(bytes(make()) for make in (html_only, with_attachment, forwarded_as_attachment)),
    ],
    ids=range(7),
)
def test_a_message_is_its_subject_and_its_body_however_it_was_saved(content, tmp_path):
    (tmp_path / "one.eml").write_bytes(content)
    assert texts_of(tmp_path / "one.eml") == ["Rückgabe\n\nGröße fehlt"]


def test_a_message_in_an_unnamed_encoding_is_a_bad_row_and_the_remedy_works(tmp_path):
    (tmp_path / "box.mbox").write_bytes(
        b"From a\n\nGr\xf6\xdfe\n\nFrom b\nContent-Type: text/plain; charset=utf-8\n\n\xc3\xa9t\xc3\xa9\n"
    )
    assert "Pass --encoding" in texts_of(tmp_path / "box.mbox")[0]
    assert texts_of(tmp_path / "box.mbox", encoding="cp1252") == ["Größe", "été"]


def test_a_file_with_no_message_says_so(tmp_path):
    (tmp_path / "box.mbox").write_bytes(bytes(message("Hello")))
    with pytest.raises(ValueError, match=r"no messages.*ending \.eml"):
        texts_of(tmp_path / "box.mbox")


def test_predict_and_duplicates_read_a_mailbox(command, tmp_path):
    bodies = ["Lovely service.\nFrom now on I will shop here.", "Awful, it arrived broken.", "awful, it arrived broken"]
    box = write_mailbox(tmp_path / "inbox.mbox", map(message, bodies))
    assert command("predict", f"--file={box}", f"--output={tmp_path / 'out.jsonl'}")[0] == 0
    rows = list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines()))
    assert [(row["text"], row["from"]) for row in rows] == [(body, "Zoë <zoe@post.example>") for body in bodies]
    assert [row["label"].removeprefix("very ") for row in rows] == ["positive", "negative", "negative"]
    assert command("duplicates", box, f"--output={tmp_path / 'groups.csv'}")[0] == 0
    groups = csv.DictReader(io.StringIO((tmp_path / "groups.csv").read_text(encoding="utf-8-sig")))
    assert [row["group"] for row in groups] == ["1", "2", "2"]


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["mailboxes", "folders", "header"])
def test_a_router_trains_on_mail(layout, command, tmp_path):
    data = tmp_path / "mail"
    data.mkdir()
    flags = []
    for number, (text, label) in enumerate(ROWS):
        made = message(text)
        made["X-Queue"] = label
        if layout == "folders":
            (data / label).mkdir(exist_ok=True)
            (data / label / f"{number}.eml").write_bytes(bytes(made))
        else:
            write_mailbox(data / f"{label if layout == 'mailboxes' else 'all'}.mbox", [made])
    if layout == "header":
        data = data / "all.mbox"
        assert "--label_column X-Label" in command("train", "custom", data, f"--output_dir={tmp_path / 'out'}")[2]
        flags = ["--label_column=X-Queue"]
    status, _, said = command(
        "train", "custom", data, *flags, "--eval_strategy=epoch", "--max_steps=2", f"--output_dir={tmp_path / 'out'}"
    )
    assert status == 0, said
    assert hf_quasitree.load(tmp_path / "out").predict("I forgot my password")[0]["label"] == "sign in"


def test_two_mails_that_share_a_footer_are_no_duplicates_and_draw_no_warning(command):
    status, printed, said = command("duplicates", ROOT / "tests" / "cases" / "shared_footer.csv")
    assert (status, "quotes" in said, "0 of 2 rows repeat" in said) == (0, False, True), printed + said
