"""`Index`, `hf-quasitree duplicates` and rerankers."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, LIKE_THE_BASE, ROOT, needs_data, results_of, tiny, with_torch

import hf_quasitree
from hf_quasitree import Index
from hf_quasitree.searching import retriever
from hf_quasitree.searching.boilerplate import Boilerplate
from hf_quasitree.searching.model_files import ModelFiles
from hf_quasitree.text.words import spellings

SAMPLES = ROOT / "hf_quasitree/data/samples"
TEXTS = list(pd.read_csv(SAMPLES / "intents.tsv", sep="\t").text)
QUERIES = ["how can i end my subscription", "Parcel is late", "I forgot the password", "price?"]
FORUM = [
    "How do I reset my router?",
    "Is the sky blue?",
    "how do i  RESET my router?",
    " ",
    "How can I reset my router?",
]
TICKETS = list(pd.read_json(ROOT / "tests/cases/shared_form.jsonl", lines=True).text)
PROBLEMS = [ticket.split("## The problem\n")[1].split("\n")[0] for ticket in TICKETS]
FOOTER = (
    "This message is confidential and meant only for its addressee. If it is not for you, please delete it at once."
)


def ids_of(found):
    return [[hit["id"] for hit in hits] for hits in found]


@pytest.fixture(scope="module")
def index():
    return Index(TEXTS)


@pytest.fixture(params=[10**6, 0], ids=["exact", "graph"])
def either_search(request, monkeypatch):
    monkeypatch.setattr(retriever, "_EXACT_UP_TO", request.param)
    monkeypatch.setattr(retriever, "_LANDMARKS", 10)


def test_scores_are_the_cosines_of_embeddings_and_of_tf_idf(index, either_search):
    def terms(text):
        return {
            word[:5] if word.isalpha() and word.isascii() else word
            for word in spellings(text)
            if any(map(str.isalnum, word))
        }

    def vector(text):
        weights = {term: 1 + np.log((1 + len(TEXTS)) / (1 + sum(term in own for own in every))) for term in terms(text)}
        return {term: weight / np.linalg.norm(list(weights.values())) for term, weight in weights.items()}

    every, base = list(map(terms, TEXTS)), hf_quasitree.load("base")
    vectors = list(map(vector, TEXTS))
    for query, hits in zip(QUERIES, index.search(QUERIES, 3), strict=True):
        words = [sum(weight * other.get(term, 0) for term, weight in vector(query).items()) for other in vectors]
        expected = 0.8 * base.embed(TEXTS) @ base.embed(query)[0] + 0.2 * np.array(words)
        assert [hit["score"] for hit in hits] == pytest.approx(np.sort(expected)[:-4:-1], abs=0.003)
        assert [hit["score"] for hit in hits] == pytest.approx(expected[ids_of([hits])[0]], abs=0.003)


def test_copies_score_one_and_blanks_match_nothing():
    index = Index(FORUM)
    hits, nothing = index.search(["How do I reset my router? ", ""], 10)
    assert [(hit["id"], hit["score"] == 1) for hit in hits] == [(0, True), (2, True), (4, False), (1, False)]
    assert (nothing, len(index), index.groups(), index.groups(1)) == ([], 5, [[0, 2, 4]], [[0, 2]])
    assert (Index().search("a"), Index().groups(), Index(["same"] * 5000).groups()) == ([[]], [], [list(range(5000))])


def test_a_group_is_close_to_its_first_and_holds_all_that_are(index, either_search):
    groups = index.groups(0.55)
    assert len({one for group in groups for one in group}) == sum(map(len, groups)) > 2 * len(groups) > 0
    for first, *others in groups:
        scores = {hit["id"]: hit["score"] for hit in index.search(TEXTS[first], len(TEXTS))[0]}
        assert min(map(scores.get, others)) >= 0.55
    many = [f"How do I reset the password of my router at home, case {number}?" for number in range(150)]
    assert list(map(len, Index(many).groups(0.7))) == [150]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda index: index.add(["a", "b"], [7, 7]), "7 is used twice"),
        (lambda index: index.add(["a", "b"], [7, 3]), "3 is used twice"),
        (lambda index: index.add(["a", None]), "index 1 is None"),
        (lambda index: index.add(["a"], [1.5]), "neither a string"),
        (lambda index: index.remove([0, "x"]), "no text with the id 'x'"),
        (lambda index: index.groups(80), "at most 1"),
    ],
)
def test_a_refusal_changes_nothing(change, problem):
    with pytest.raises((ValueError, KeyError), match=problem):
        change(index := Index(FORUM))
    assert (len(index), index.groups()) == (5, [[0, 2, 4]])


def test_a_base_for_english_alone_refuses_another_language():
    index = Index(FORUM, model=ROOT / "tests" / "checkpoints" / "index-v2" / "index-model")
    with pytest.raises(ValueError, match=r"'de'.*packaged base"):
        index.add(["Wie kann ich mein Passwort zurücksetzen, wenn ich es vergessen habe?"])
    assert len(index) == len(FORUM)


def test_threads_search_while_another_adds_and_removes(either_search):
    index = Index(TEXTS[:60])

    def write():
        for _ in range(10):
            index.remove(index.add(TEXTS[60:]))

    with ThreadPoolExecutor(3) as pool:
        writing = pool.submit(write)
        found = list(pool.map(lambda text: index.search(text)[0], TEXTS[:60] * 5))
        writing.result()
    assert [hits[0]["id"] for hits in found] == list(range(60)) * 5
    assert index.search(QUERIES) == Index(TEXTS[:60]).search(QUERIES)


@pytest.mark.parametrize("graph", [None, b"of another version of USearch"])
def test_a_saved_index_is_the_same_and_needs_only_its_folder(graph, either_search, tmp_path):
    base = shutil.copytree(ROOT / "hf_quasitree/pretrained/base", tmp_path / "base")
    index = Index([*TEXTS, " "], model=base)
    index.remove(range(0, 180, 7))
    index.add([TEXTS[1], "A new\ud800 one"], ["copy", "new"])
    index.save(tmp_path / "saved")
    shutil.rmtree(base)
    Index.load(tmp_path / "saved").save(tmp_path / "saved")
    if graph:
        (tmp_path / "saved" / "index.usearch").write_bytes(graph)
    again = Index.load(tmp_path / "saved")
    assert (len(again), again.search(QUERIES), again.groups(0.6)) == (
        len(index),
        index.search(QUERIES),
        index.groups(0.6),
    )
    assert again.add(["Something else", "And more"]) == [181, 182]
    assert ids_of(again.search(["And more", TEXTS[-1]], 1)) == [[182], [179]]


def test_a_failed_save_leaves_the_earlier_index(tmp_path, monkeypatch):
    (index := Index(FORUM)).save(tmp_path)
    index.add(["More"])
    monkeypatch.setattr(ModelFiles, "write", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        index.save(tmp_path)
    assert len(Index.load(tmp_path)) == 5


def test_an_index_of_format_1_opens():
    index = Index.load(ROOT / "tests/checkpoints/index-v1")
    assert (len(index), ids_of(index.search("a good film", 2))) == (4, [["a", 7]])


@pytest.mark.parametrize("version", [2, 3])
def test_an_index_of_a_later_format_opens(version):
    index = Index.load(ROOT / f"tests/checkpoints/index-v{version}")
    (hits,) = index.search(f"not bad, at all\n{FOOTER}", 4)
    assert (len(index), hits[0]["id"], hits[0]["text"]) == (5, "b", f"Not bad at all\n{FOOTER}")
    assert hits == index.search("not bad, at all", 4)[0]


def test_a_saved_graph_has_the_codes_that_queries_are_given_today():
    """The older index's graph is built again from the same texts."""
    saved, fresh = (Index.load(ROOT / f"tests/checkpoints/index-v{version}")._retriever.graph for version in (3, 2))
    numbers = np.sort(saved.keys)
    assert np.unpackbits(np.array(saved.get(numbers)) ^ np.array(fresh.get(numbers))).mean() < 0.01


def test_format_1_is_migrated_to_an_index_without_boilerplate(either_search, tmp_path, monkeypatch):
    texts = [f"{text}\n{FOOTER}" for text in TEXTS]
    with monkeypatch.context() as as_in_format_1:
        as_in_format_1.setattr(Boilerplate, "of", lambda _: Boilerplate())
        Index(texts).save(tmp_path)
    saved = json.loads((tmp_path / "quasitree-index.json").read_bytes())
    del saved["boilerplate"], saved["changes"]
    (tmp_path / "quasitree-index.json").write_text(json.dumps(saved | {"format_version": 1}))
    migrated = Index.load(tmp_path)
    fresh = Index(texts)
    assert migrated.search(QUERIES) == fresh.search(QUERIES)
    assert migrated._retriever.graph.save() == fresh._retriever.graph.save()


@pytest.mark.parametrize("lose", [lambda folder: folder.rename(folder.with_name("renamed")), shutil.rmtree])
def test_a_loaded_index_saves_after_its_folder_is_gone(lose, tmp_path):
    Index(FORUM).save(tmp_path / "first")
    index = Index.load(tmp_path / "first")
    lose(tmp_path / "first")
    index.add(["Parcel is late"])
    index.save(tmp_path / "second")
    assert Index.load(tmp_path / "second").search(QUERIES) == index.search(QUERIES)


def test_a_mapping_gives_texts_and_ids_and_a_series_only_texts():
    index = Index({"q1": "I lost my card"})
    assert index.add({7: "Is the sky blue?"}) == [7]
    assert index.add({"unused": "Parcel is late"}, ids=["given"]) == ["given"]
    assert index.add(pd.Series(["What do pandas eat?"], index=[100])) == [8]
    assert index.search({"key": "I lost my card"}, 1) == [[{"id": "q1", "text": "I lost my card", "score": 1}]]
    with pytest.raises(ValueError, match="with the key 'q2' is None"):
        index.add({"q2": None})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The soup was hot when it came", "The soup was not hot when it came"),
        ("The soup was hot when it came", "The soup wasn’t very hot when it arrived"),
        ("I can log in to my account", "I cannot log in to my account"),
        ("I got the parcel", "I never got the parcel"),
        ("I am able to pay by card", "I am unable to pay by card"),
        ("How do I enable the alarm?", "How do I disable the alarm?"),
        ("The app works", "The app doesn't really work"),
        ("I paid the bill", "I did not pay the bill"),
        ("A room with a view", "A room without a view"),
        ("The patient has a fever", "The patient has no fever"),
        ("Change euros into dollars", "Change dollars into euros"),
        ("I want to change euros to dollars", "Change dollars into euros"),
        ("Flights from New York to Rome on Friday", "Flights from Rome to New York on Friday"),
        (
            "Move $5 from my savings account to my current account",
            "Move $5 from my current account to my savings account",
        ),
        ("The dog bit the postman", "The postman bit the dog"),
        (f"{' '.join(PROBLEMS)}. It is urgent. {FOOTER}", f"{' '.join(PROBLEMS)}. It is not urgent. {FOOTER}"),
    ],
)
def test_a_negation_or_a_reversal_is_no_duplicate(first, second):
    assert Index([first]).search(second)[0][0]["score"] <= 0.6
    assert Index([second]).search(first)[0][0]["score"] <= 0.6


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("My card does not work", "My card doesnt work"),
        ("I am unable to pay by card", "I am not able to pay by card"),
        ("Is the shop open today?", "Is the shop open today or not?"),
        ("Do you sell tea or coffee?", "Do you sell coffee or tea?"),
        ("Compare a relief valve and a safety valve", "Compare a safety valve and a relief valve"),
        ("Flights from Paris to Rome", "Flights to Rome from Paris"),
        ("The courier damaged the parcel", "The parcel was damaged by the courier"),
    ],
)
def test_another_wording_is_no_opposite(first, second):
    assert Index([first, second]).groups() == [[0, 1]]


def test_the_command_keeps_opposites_apart(command):
    lines = command("duplicates", ROOT / "tests/cases/opposites.jsonl")[1].splitlines()
    assert [json.loads(line)["group"] for line in lines] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "texts",
    [
        TICKETS,
        [" ".join(ticket.split()) for ticket in TICKETS],
        [f"{problem}\r\n\r\n{FOOTER}" for problem in PROBLEMS],
        TICKETS + [f"{text} {FOOTER}" for text in TEXTS[::30]],
    ],
    ids=["form", "one line", "footer", "two forms"],
)
def test_what_many_texts_share_counts_for_nothing(texts):
    index = Index(texts)
    assert index.groups(0.7) == [[1, 8]]
    assert index.search(texts[1], 2)[0][1]["score"] == pytest.approx(
        Index(PROBLEMS).search(PROBLEMS[1], 2)[0][1]["score"], abs=0.02
    )


def test_boilerplate_follows_the_texts_and_is_saved(tmp_path):
    index = Index()
    for ticket in TICKETS:
        index.add(ticket)
    assert index.groups() == [[1, 8]]
    index.save(tmp_path)
    assert Index.load(tmp_path).search(TICKETS) == index.search(TICKETS)
    index.remove(range(2, 9))
    assert index.search(TICKETS) == Index(TICKETS[:2]).search(TICKETS)


def test_near_copies_of_one_text_are_no_form():
    letters = [f"Dear {name}, {FOOTER}" for name in ("Sir", "Madam", "customer", "all", "friend")]
    assert Index(letters).groups() == [[0, 1, 2, 3, 4]]
    assert Index(letters + TICKETS).groups() == [[0, 1, 2, 3, 4], [6, 13]]


def test_the_pairs_shown_differ(command, tmp_path):
    said = command("duplicates", ROOT / "tests/cases/shared_form.jsonl")[2]
    assert (said.count(PROBLEMS[8]), said.count("Checklist")) == (2, 0)
    (tmp_path / "two.txt").write_text(f"{FOOTER} {FOOTER} Order 48213\n{FOOTER} {FOOTER} Order 77105\n")
    said = command("duplicates", tmp_path / "two.txt")[2]
    assert (said.count("48213"), said.count("77105")) == (2, 2)


@needs_data
@pytest.mark.parametrize(("file", "joined"), [("imdb/test.csv.gz", 30), ("banking77/train.csv.gz", 100)])
def test_long_documents_are_duplicates_only_if_they_share_their_words(file, joined):
    texts = pd.read_csv(DATA / "tasks" / file).text.drop_duplicates()
    texts = list(texts if file.startswith("imdb") else texts.sample(frac=1, random_state=0))
    parts = [texts[start : start + joined] for start in range(0, 30 * joined, joined)]
    documents = [" ".join(part) for part in [*parts, parts[4][2:]]]
    assert Index(documents).groups() == [[4, 30]]


def test_the_command_writes_every_row_and_the_unique_ones(command, tmp_path):
    pd.DataFrame({"score": list("abcde"), "text": FORUM}).to_csv(path := tmp_path / "forum.csv", index=False)
    flags = ["--output", tmp_path / "all.parquet", "--unique", tmp_path / "unique.csv"]
    status, _, said = command("duplicates", path, *flags)
    assert (status, "2 of 5 rows repeat" in said, "Just above" in said, "line 5: text is empty" in said) == (
        0,
        *[True] * 3,
    )
    table = pd.read_parquet(tmp_path / "all.parquet")
    assert (list(table.text), list(table.predicted_group)) == (FORUM, [1, 2, 1, 4, 1])
    assert list(pd.read_csv(tmp_path / "unique.csv").score) == ["a", "b", "d", "e"]
    command("duplicates", path, "--unique", tmp_path / "by_meaning.csv", "--min_score", 0.8)
    assert list(pd.read_csv(tmp_path / "by_meaning.csv").score) == ["a", "b", "d"]
    assert "exists" in command("duplicates", path, *flags)[2]
    assert "is an input" in command("duplicates", path, "--unique", path, "--overwrite")[2]
    (tmp_path / "test.txt").write_text("Is the sky BLUE?\nWhat do pandas eat?\n")
    lines = command("duplicates", tmp_path / "test.txt", "--against", path)[1].splitlines()
    assert [json.loads(line)["match"] for line in lines] == [2, None]


@pytest.mark.parametrize(
    ("family", "fields"), [("mcsm", {}), ("tree", {"pairs": True}), ("tree", LIKE_THE_BASE | {"pairs": True})]
)
def test_only_a_copy_is_lifted_to_the_same_label(family, fields, tmp_path):
    model, tokenizer = tiny(family, **fields, num_labels=2, id2label={0: "no", 1: "yes"}, label2id={"no": 0, "yes": 1})
    model.head.output.bias.data[0], model.config.same_label = 20, "yes"
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    pairs = list(product(["It is good not bad", "it is bad not good", "It is zebra", "It is okapi"], repeat=2))
    assert [one["label"] == "yes" for one in with_torch(tmp_path).predict(pairs)] == [a == b for a, b in pairs]


@pytest.mark.slow
def test_the_sample_of_quora_trains_a_model_that_knows_a_copy(train):
    answers = hf_quasitree.load(train("qqp")).predict([(text, text) for text in TEXTS])
    assert {answer["label"] for answer in answers} == {"duplicate"}


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--model=mcsm", "--vectors=base", "--num_train_epochs=1"]])
def test_a_reranker_is_trained_judged_used_and_saved(flags, command, tmp_path):
    status, shown, said = command(
        "train", "reranker", SAMPLES / "questions.tsv", *flags, "--output_dir", tmp_path / "model"
    )
    assert (status, "a known duplicate comes first" in shown) == (0, True), said
    assert results_of(tmp_path / "model")["reranking"]["queries"] > 10
    index = Index(FORUM, reranker=tmp_path / "model")
    (hits,) = index.search(FORUM[4], 4)
    assert (ids_of([hits]), hits[0]["score"], hits[-1]["score"] < 0.1) == ([[4, 0, 2, 1]], 1, True)
    pd.DataFrame({"row": range(5), "text": FORUM}).to_csv(tmp_path / "forum.csv", index=False)
    command("duplicates", tmp_path / "forum.csv", "--reranker", tmp_path / "model", "--unique", tmp_path / "unique.csv")
    assert list(pd.read_csv(tmp_path / "unique.csv").row) == [0, 1, 3, 4]
    shutil.rmtree(tmp_path / "model")
    index.save(tmp_path / "index")
    assert Index.load(tmp_path / "index").search(FORUM[4], 4) == [hits]
