"""`topics`, as a function and as a command."""

import csv
import json
from collections import Counter
from random import Random

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import DATA, MARKUP, Page, needs_data, with_torch
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, silhouette_score

import hf_quasitree
from hf_quasitree import topics
from hf_quasitree.clustering import sample
from hf_quasitree.clustering.clusters import _k_means
from hf_quasitree.clustering.signatures import Signatures, _before
from hf_quasitree.clustering.terms import term_counts, tf_idf
from hf_quasitree.clustering.tsne import tsne
from hf_quasitree.clustering.vectors import silhouette, unit
from hf_quasitree.clustering.ward import WardTree
from hf_quasitree.clustering.weighed_texts import weigh, without_light_endings
from hf_quasitree.data.sources import SAMPLES

INTENTS = pd.read_csv(SAMPLES / "intents.tsv", sep="\t")
INBOX = (SAMPLES / "inbox.txt").read_text(encoding="utf-8").splitlines()


def agreement(first, second):
    return adjusted_mutual_info_score(list(map(str, first)), list(map(str, second)))


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def found():
    return topics(INTENTS["text"])


def test_the_subjects_of_an_inbox_are_found(found):
    assert len(found.topics) == 6
    assert agreement(found.labels, INTENTS["label"]) > 0.7
    assert {"password", "parcel", "cancel"} <= {word for topic in found.topics for word in topic.name.split()}


def test_each_topic_describes_its_own_messages(found):
    names = [topic.name for topic in found.topics]
    topic_of = dict(zip(INTENTS["text"], found.labels, strict=True))
    assert [(topic.name, topic.size) for topic in found.topics] == sorted(
        Counter(filter(None, found.labels)).items(), key=lambda item: (-item[1], names.index(item[0]))
    )
    assert [score is None for score in found.scores] == [label is None for label in found.labels]
    for topic in found.topics:
        assert set(topic.name.split()) <= set(topic.words)
        assert {topic_of[text] for text in topic.examples} == {topic.name}
        assert len(topic.nearest) == 3
        assert set(topic.nearest) <= set(names) - {topic.name}


@pytest.mark.parametrize("count", [1, 3, 40, 150])
def test_a_count_gives_so_many_topics_with_distinct_names(count):
    assert len({topic.name for topic in topics(INTENTS["text"], count).topics}) == count


def test_the_order_of_the_messages_changes_nothing(found):
    backwards = topics(INTENTS["text"][::-1])
    assert (backwards.topics, backwards.labels[::-1]) == (found.topics, found.labels)


def test_curly_apostrophes_change_nothing(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_TEXTS", 120)
    assert topics(INTENTS["text"].str.replace("'", "’")).labels == topics(INTENTS["text"]).labels


def test_messages_beyond_the_sample_are_placed_as_well(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_TEXTS", 120)
    placed = topics(INTENTS["text"], 6)
    assert placed.labels.count(None) < 20
    assert agreement(placed.labels, INTENTS["label"]) > 0.6


def test_strays_and_blank_rows_get_no_topic():
    strays = ["Who won the war of 1812?", "Photosynthesis needs chlorophyll", "", " \u200b\n"]
    assert topics([*strays, *INTENTS["text"]]).labels[:4] == [None] * 4


def test_a_message_in_another_language_joins_its_subject():
    topic_of = dict(zip(INBOX, topics(INBOX).labels, strict=True))
    assert topic_of["Ich habe mein Passwort vergessen"] == topic_of["How do I reset my password?"] is not None
    assert topic_of["Quiero cancelar mi suscripción"] == topic_of["How do I cancel my monthly plan?"] is not None


@needs_data
def test_a_language_is_not_a_topic():
    intents = ["weather_query", "play_music", "alarm_set", "email_sendemail", "cooking_recipe"]
    rows = pd.concat(
        pd.read_csv(DATA / "more-tasks" / f"massive-{language}" / "dev.csv.gz").assign(language=language)[number::4]
        for number, language in enumerate(("en", "de", "ru", "zh"))
    )
    rows = rows[rows["label"].isin(intents)]
    labels = topics(rows["text"]).labels
    assert agreement(labels, rows["language"]) < 0.1
    assert agreement(labels, rows["label"]) > 0.6


@pytest.mark.parametrize(
    "signatures",
    [
        ["Harbour Dental Clinic, gentle care for your teeth", "Oakfield Riding School and pony stables", ""],
        ["Harbour Dental Clinic\nGentle care for your teeth\nImplants and braces", "Pony stables. Riding lessons.", ""],
        ["Dr. H. Vogt, Harbour Dental Clinic", "Jo\nCEO\nPony stables", ""],
    ],
    ids=["one line", "several", "initials and short lines"],
)
def test_a_signature_is_not_a_topic(found, signatures):
    chosen = Random(0).choices(signatures, k=len(INTENTS))
    signed = topics(f"{text}\n\n{signature}" for text, signature in zip(INTENTS["text"], chosen, strict=True))
    assert agreement(signed.labels, chosen) < 0.02
    assert agreement(signed.labels, found.labels) > 0.9
    assert not {"dental", "pony"} & {word for topic in signed.topics for word in topic.words}


def test_a_common_signature_is_found_in_the_few_texts_that_keep_it(monkeypatch):
    monkeypatch.setattr("hf_quasitree.clustering.signatures._LEAST_SHARE_OF_TEXTS", 0.1)
    base = hf_quasitree.load("base")
    signed = [f"{text}\n\nHarbour Dental Clinic" for text in INTENTS["text"]]
    few_signed = [*signed[::30], *INTENTS["text"]]
    assert Signatures.of(base, signed, few_signed).passages == {"Harbour Dental Clinic"}
    assert not Signatures.of(base, few_signed, few_signed).passages


def test_an_initial_is_not_mistaken_for_the_end_of_a_word():
    assert _before("M.", "My card is in the ATM.  Help!\n M. Vogt") == "My card is in the ATM.  Help!\n "


def test_a_quotation_is_cut_and_a_second_paragraph_is_not():
    own = "Hello,\r\n\r\nMy parcel is late.\r\n\r\nThe courier has lost the delivery."
    quoting = f"{own}\r\n\r\nOn 5 May, the shop wrote:\r\n> You asked how to reset your password."
    passed_on = "FYI\n\n> My parcel is late."
    cut = without_light_endings(hf_quasitree.load("base"), [quoting, own, passed_on, "One line"])
    assert [text.strip() for text in cut] == [own, own, passed_on, "One line"]


def test_a_message_that_many_send_is_no_signature():
    names = ["Ann", "Bo", "Cy", "Dan", "Eve", "Flo"]
    repeated = [
        f"Hello,\nDo you sell gift vouchers?\nCustomer 40{number}, {name}" for number, name in enumerate(names * 3)
    ]
    labels = topics([*repeated, *INTENTS["text"]]).labels
    (name,) = set(labels[: len(repeated)])
    assert "gift" in name


def test_a_word_that_every_message_has_names_no_topic():
    names = [topic.name for topic in topics(f"Helpdesk portal: {text}" for text in INBOX).topics]
    assert len(names) > 3
    assert not {"helpdesk", "portal"} & set(" ".join(names).split())


def test_ten_rows():
    texts = [*INTENTS["text"][INTENTS["label"] == "sign in"][:5], *INTENTS["text"][INTENTS["label"] == "cancel"][:5]]
    labels = topics(texts).labels
    assert set(filter(None, labels[:5])).isdisjoint(labels[5:])
    assert labels.count(None) <= 3


@pytest.mark.parametrize("copies", [2, 1000])
def test_identical_rows_are_one_topic(copies):
    (topic,) = topics(["Where is my parcel?"] * copies).topics
    assert (topic.size, topic.examples, topic.nearest) == (copies, ["Where is my parcel?"], {})


def test_one_subject_is_one_topic():
    openings = ["I forgot my", "I have lost my", "I can't remember my", "Please reset my", "Help, I forgot the"]
    endings = ["", " again", " today", ", sorry", " for my account", " for the site"]
    (topic,) = topics(f"{opening} password{ending}" for opening in openings for ending in endings).topics
    assert (topic.size, topic.words[0]) == (30, "password")


@pytest.mark.parametrize(
    ("texts", "count", "message"),
    [
        ([], None, "fewer than two"),
        (["", " ", "Hello"], None, "fewer than two"),
        (["ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ", "ᎣᏏᏲ ᏙᎯᏧ"], None, "script that the base knows"),
        (["Where is my parcel?"] * 20, 3, "at most 1"),
        (INBOX, 0, "from 1 to 500"),
        (INBOX, 2.5, "whole number"),
        (["Hello", None], None, "index 1 is None"),
    ],
)
def test_what_has_no_topics_is_refused(texts, count, message):
    with pytest.raises(ValueError, match=message):
        topics(texts, count)


def test_the_engine_weighs_words_as_torch_does():
    texts = ["Hello,\n\nmy parcel is late. Regards, Ann", "Refund", "Ich habe mein Passwort vergessen"]
    reference = with_torch("base")
    logits = []
    reference.model.pooling.weigh.register_forward_hook(lambda module, inputs, output: logits.append(output))
    for text, weighed in zip(texts, weigh(hf_quasitree.load("base"), texts), strict=True):
        reference.embed([text])
        np.testing.assert_allclose(weighed.weights, torch.sigmoid(logits.pop()).flatten(), atol=0.01)


def test_the_arithmetic_is_scikit_learns():
    random = np.random.default_rng(0)
    vectors = unit(random.normal(size=(60, 5)))
    clusters = np.append(random.integers(4, size=59), 4)
    assert silhouette(vectors, clusters) == pytest.approx(silhouette_score(vectors, clusters, metric="cosine"))
    expected = KMeans(5, init=vectors[:5], max_iter=20, tol=0).fit_predict(vectors)
    assert _k_means(vectors, vectors[:5]).tolist() == expected.tolist()

    has_term = random.random((30, 12)) < 0.15
    terms, counts = term_counts([[f"{term:02}" for term in np.flatnonzero(row).repeat(2)] for row in has_term])
    expected = TfidfTransformer().fit_transform(has_term[:, terms.astype(int)]).toarray()
    np.testing.assert_allclose(tf_idf(counts).dense_rows(7, 99), expected[7:], atol=1e-6)
    np.testing.assert_allclose(tf_idf(counts) @ vectors[: len(terms)], expected @ vectors[: len(terms)], atol=1e-6)


@pytest.mark.parametrize("size", [1, 2, 3, 200])
def test_wards_tree_is_scipys_also_with_copies(size):
    random = np.random.default_rng(size)
    vectors = unit(random.normal(size=(size, 6)))[random.integers(size, size=size + 20)]
    ours = WardTree.of(vectors)
    theirs = hierarchy.ward(vectors)
    for count in range(1, len(vectors) - 1):
        assert adjusted_rand_score(ours.cut(count), hierarchy.fcluster(theirs, count, "maxclust")) == 1


def test_the_map_keeps_neighbours_together():
    random = np.random.default_rng(0)
    vectors = unit(random.normal(size=(12, 20)).repeat(25, axis=0) + random.normal(size=(300, 20)) / 3)
    assert trustworthiness(vectors, tsne(vectors), n_neighbors=20) > 0.98
    assert np.isfinite(tsne(np.ones((2, 20)))).all()


def test_the_output_has_every_row_with_its_own_cells(command, tmp_path):
    rows = pd.DataFrame({"id": [f"00{number}" for number in range(88)], "text": ["", *INBOX, " "]})
    rows.to_csv(tmp_path / "inbox.csv", index=False)
    status, output, errors = command("topics", tmp_path / "inbox.csv", "--output", tmp_path / "topics.csv")
    written = read_csv(tmp_path / "topics.csv")
    expected = topics(rows["text"])
    assert status == 0
    assert [row["id"] for row in written] == list(rows["id"])
    assert [row["topic"] or None for row in written] == expected.labels
    assert [float(row["score"]) if row["score"] else None for row in written] == expected.scores
    assert all(topic.name in output for topic in expected.topics)
    assert "inbox.csv, line 2" in errors


@pytest.mark.parametrize("flags", [["--output", "inbox.txt"], ["--output", "edited.csv"], ["--report", "edited.csv"]])
def test_a_users_file_is_never_replaced(command, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    content = "\n".join(INBOX).encode()
    for name in ("inbox.txt", "edited.csv"):
        (tmp_path / name).write_bytes(content)
    try:
        status, _, _ = command("topics", "inbox.txt", *flags)
    except SystemExit as error:
        status = error.code
    assert status != 0
    assert (tmp_path / flags[1]).read_bytes() == content


@pytest.mark.slow
@pytest.mark.parametrize("is_edited", [False, True])
def test_the_output_trains_a_router(command, tmp_path, is_edited):
    table = tmp_path / "topics.csv"
    command("topics", SAMPLES / "inbox.txt", "--output", table)
    rows = pd.read_csv(table)
    if is_edited:  # Two are merged under a new name, and a spreadsheet saves the file in its own way.
        rows["topic"] = rows["topic"].replace(dict.fromkeys(rows["topic"].value_counts().index[:2], "Other things"))
        rows.to_csv(table, index=False, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    flags = ["--eval_strategy=epoch", "--num_train_epochs=1", "--skip_baselines"]
    assert command("train", "custom", table, "--output_dir", tmp_path / "router", *flags)[0] == 0
    router = hf_quasitree.load(tmp_path / "router")
    assert set(router.labels) == set(rows["topic"].dropna())
    assert len(router.labels) == 6 - is_edited
    assert router.predict("I have lost my password")[0]["label"] == rows["topic"][2]


@pytest.mark.parametrize("texts", [INBOX, INBOX[:2], ["Where is my parcel?"] * 5], ids=["inbox", "two", "copies"])
def test_users_text_stays_text(command, tmp_path, texts):
    source = tmp_path / "a&b.jsonl"
    hostile = f"\x1b[2J 1 < 2 {MARKUP.replace('<', '&lt;')} </title><script>alert(1)</script>"
    source.write_text("\n".join(json.dumps({"text": f"{text} {hostile}"}) for text in texts), encoding="utf-8")
    status, output, _ = command("topics", source, "--report", tmp_path / "topics.html")
    page = Page(tmp_path / "topics.html")
    assert status == 0
    assert "svg" in page.tags
    assert not (page.tags & {"img", "script", "link"} or page.links)
    assert all(part in page.text for part in (texts[0], "1 < 2", "{{ 7 * 7 }}", "a&b.jsonl"))
    assert "\x1b" not in page.text + output
