"""`train retriever`."""

import shutil

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from helpers import DATA, needs_data, results_of

import hf_quasitree
from hf_quasitree import Index
from hf_quasitree.data.arguments import ReadingArguments
from hf_quasitree.data.examples import BadRows
from hf_quasitree.data.sources import SAMPLES
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.serving.with_engine import ChainModel
from hf_quasitree.text.padding import IGNORED
from hf_quasitree.training.for_search.positive_pairs import PositivePair, found_first, hold_out, read_pairs
from hf_quasitree.training.for_search.ranking import ENTRY, QUERY, ranking_loss
from hf_quasitree.training.for_search.retriever import train_retriever

FAQ = pd.read_csv(SAMPLES / "faq.tsv", sep="\t")
PAIRS = list(map(PositivePair, FAQ["question"], FAQ["answer"]))


def read(tmp_path, rows, header=True, **flags):
    rows.to_csv(tmp_path / "pairs.csv", index=False, header=header)
    return read_pairs(str(tmp_path / "pairs.csv"), ReadingArguments(**flags), BadRows())


@pytest.mark.parametrize(
    "rows",
    [
        FAQ[["answer", "question"]],
        FAQ.set_axis(["Anchor", "Positive"], axis=1).assign(negative="Something else altogether"),
        FAQ.set_axis(["Frage", "Antwort"], axis=1),
        FAQ.assign(label=range(len(FAQ))),
        pd.concat([FAQ, FAQ, FAQ.assign(answer=FAQ["question"])]),
    ],
    ids=["reversed", "triplets", "other names", "numbered", "copies"],
)
def test_the_pairs_are_found(tmp_path, rows):
    assert read(tmp_path, rows) == PAIRS


@pytest.mark.parametrize(
    ("name", "yes", "no", "flags"),
    [
        ("label", 1, 0, {}),
        ("Label", "duplicate", "different", {}),
        ("label", 1, 0, {"header": False}),
        ("helped", True, False, {"label_column": "helped"}),
    ],
)
def test_pairs_that_are_marked_as_different_are_not_learned(tmp_path, name, yes, no, flags):
    wrong = FAQ.assign(answer=list(FAQ["answer"][::-1]))
    assert read(tmp_path, pd.concat([FAQ.assign(**{name: yes}), wrong.assign(**{name: no})]), **flags) == PAIRS


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FAQ[:10], "at least 20"),
        (pd.concat([FAQ[:1]] * 50), "1 different first text"),
        (FAQ.assign(answer="Please call us."), "with 1 second one"),
        (FAQ.assign(answer=["", *FAQ["answer"][1:]]), "line 2: .* --skip_bad_rows"),
        (FAQ[["question"]], "--text_pair_column"),
    ],
    ids=["ten", "identical", "one entry", "blank", "one column"],
)
def test_what_cannot_teach_a_ranking_is_refused(tmp_path, rows, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, rows)


def test_no_held_out_question_is_learned_in_any_spelling_or_on_either_side():
    again = [PositivePair(query.upper(), "Another entry") for query, _ in PAIRS]
    turned = [PositivePair(f"Question {number}", query) for number, (query, _) in enumerate(PAIRS)]
    to_learn, held_out = hold_out([*PAIRS, *again, *turned])
    unseen = {query.upper() for query, _ in held_out}
    assert len(unseen) == 24
    assert unseen.isdisjoint(text.upper() for pair in to_learn for text in pair)


def test_a_question_that_is_an_entry_too_does_not_find_itself():
    texts = [("Where is my parcel?", "My parcel is late"), ("My parcel is late", "The post is on strike")]
    pairs = [PositivePair(*pair) for pair in (*texts, ("I forgot my password", "Opening hours"))]
    pairs.append(PositivePair("Login trouble", "How to reset a password"))
    assert found_first("base", pairs, pairs[:3], "en").tolist() == [True, True, False]


def test_the_loss_is_a_cross_entropy_over_the_batchs_entries():
    torch.manual_seed(0)
    embeddings = F.normalize(torch.randn(8, 4))
    labels = torch.tensor([[number, side] for number in range(3) for side in (QUERY, ENTRY)])
    without_an_entry = torch.tensor([[7, QUERY], [IGNORED, IGNORED]])
    expected = F.cross_entropy(14 * embeddings[0:6:2] @ embeddings[1:6:2].T, torch.arange(3))
    torch.testing.assert_close(ranking_loss(embeddings, torch.cat([labels, without_an_entry])), expected)


def test_a_copy_of_a_querys_entry_is_no_negative():
    labels = torch.tensor([[0, QUERY], [0, ENTRY]] * 3)
    assert ranking_loss(F.normalize(torch.randn(6, 4)), labels) == 0


@pytest.fixture(scope="module")
def retriever(made_once):
    def train(folder):
        train_retriever([str(SAMPLES / "faq.tsv"), f"--output_dir={folder}", "--save_total_limit=2"])

    return made_once("retriever", train)


@pytest.mark.slow
def test_the_result_is_a_base_that_runs_on_the_engine_and_has_learned_all_pairs(retriever):
    assert isinstance(hf_quasitree.load(retriever), ChainModel)
    assert found_first("base", PAIRS, PAIRS, "en").mean() < 0.8
    assert found_first(retriever, PAIRS, PAIRS, "en").mean() > 0.95


@pytest.mark.slow
def test_the_figures_are_of_held_out_questions_and_no_text_is_published(retriever):
    retrieval = results_of(retriever)["retrieval"]
    assert (retrieval["queries"], retrieval["entries"]) == (12, 10)
    assert retrieval["before"] == found_first("base", PAIRS, hold_out(PAIRS)[1], "en").mean()
    assert retrieval["after"] < found_first(retriever, PAIRS, hold_out(PAIRS)[1], "en").mean()
    published = "".join((retriever / name).read_text(encoding="utf-8") for name in ("README.md", "all_results.json"))
    assert f"{retrieval['after']:.1%}" in published
    assert not any(text in published for pair in PAIRS for text in (*pair, str(SAMPLES)))


@pytest.mark.slow
def test_a_run_that_was_cut_off_resumes_to_the_same_weights(retriever, tmp_path):
    step = min(retriever.glob("checkpoint-*"))
    shutil.copytree(step, tmp_path / step.name)
    train_retriever([str(SAMPLES / "faq.tsv"), f"--output_dir={tmp_path}", "--resume_from_checkpoint=latest"])
    texts = list(FAQ["question"])
    assert hf_quasitree.load(tmp_path).embed(texts) == pytest.approx(
        hf_quasitree.load(retriever).embed(texts), abs=1e-4
    )


@pytest.mark.slow
def test_a_classifier_is_no_base_to_tune(command, tmp_path):
    flags = ["--model_name_or_path", packaged_checkpoint(), "--output_dir", tmp_path]
    status, _, errors = command("train", "retriever", SAMPLES / "faq.tsv", *flags)
    assert (status, "is not a base" in errors) == (1, True)


@pytest.mark.slow
@needs_data
def test_new_questions_find_their_entries_more_often(command, tmp_path):
    rows = pd.read_csv(DATA / "tasks" / "banking77" / "train.csv.gz").sample(1300, random_state=0)
    rows = pd.DataFrame({"question": rows["text"], "answer": rows["label"].str.replace("_", " ")})
    rows[:300].to_csv(tmp_path / "faq.csv", index=False)
    assert command("train", "retriever", tmp_path / "faq.csv", "--output_dir", tmp_path / "out")[0] == 0

    def share_found_first(model):
        found = Index(rows["answer"].unique(), model=model).search(rows["question"][300:], k=1)
        return (rows["answer"][300:] == [hits[0]["text"] for hits in found]).mean()

    assert share_found_first(tmp_path / "out") > share_found_first("base") + 0.05
