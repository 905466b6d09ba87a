"""`evaluate --against`, which compares two models' answers."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import MARKUP, Page
from scipy.stats import binomtest

import hf_quasitree
from hf_quasitree.data.sources import SAMPLES
from hf_quasitree.evaluation.comparison import compare
from hf_quasitree.evaluation.comparison_report import describe_comparison, render_comparison
from hf_quasitree.evaluation.labelled_texts import LabelledTexts
from hf_quasitree.evaluation.shared_labels import SharedLabels
from hf_quasitree.formats.pages import write_page
from hf_quasitree.tasks.heads import Heads, Outputs, make_task
from hf_quasitree.tasks.spans import Span, Spans
from hf_quasitree.text.padding import IGNORED

RECENT = pd.read_csv(SAMPLES / "recent.tsv", sep="\t")


def classifier(labels, kind="classification"):
    return Heads(make_task(kind, labels))


def rows_of(labels, spans=()):
    return LabelledTexts([(f"text {row}",) for row in range(len(labels))], np.array(labels), (), spans)


def of_classes(true, new, old, new_labels="abc", old_labels="abc", renames=None):
    """Each letter is a row's class."""
    shared = SharedLabels(classifier(new_labels), classifier(old_labels), renames or {})

    def outputs(answers, labels):
        return Outputs(np.identity(len(labels))[list(map(labels.index, answers))])

    rows = rows_of(list(map(shared.heads.labels.index, true)))
    return compare(shared, rows, shared.of_new(outputs(new, new_labels)), shared.of_old(outputs(old, old_labels)))


def test_answers_are_counted_under_their_true_class():
    results = of_classes(true="aaabbc", new="abbbac", old="aacaab").results()
    assert [results[name] for name in ("rows", "changed", "fixed", "broken")] == [6, 4, 2, 1]
    assert results["by_class"] == {
        "a": {"fixed": 0, "broken": 1, "changed": 1},
        "c": {"fixed": 1, "broken": 0, "changed": 2},
        "b": {"fixed": 1, "broken": 0, "changed": 1},
    }
    assert (results["new"], results["old"]) == (pytest.approx(3 / 6), pytest.approx(2 / 6))


@pytest.mark.parametrize(("fixed", "broken"), [(0, 0), (4, 0), (7, 0), (0, 7), (6, 1), (33, 74), (40, 30), (50, 25)])
def test_the_verdict_on_accuracy_is_mcnemars(fixed, broken):
    same = "b" * 100
    true = "a" * (fixed + broken) + same + "a" * 50
    new = "a" * fixed + "b" * broken + same + "a" * 50
    old = "b" * fixed + "a" * broken + same + "a" * 50
    (difference,) = of_classes(true, new, old).differences
    is_luck = not fixed + broken or binomtest(fixed, fixed + broken).pvalue > 0.05
    expected = "too close to call" if is_luck else "clearly better" if fixed > broken else "clearly worse"
    assert (difference.metric, difference.verdict) == ("accuracy", expected)


def test_one_row_of_a_rare_class_proves_nothing():
    (difference,) = of_classes("a" * 200 + "b", "a" * 200 + "b", "a" * 201).differences
    assert (difference.metric, difference.verdict) == ("macro_f1", "too close to call")
    assert difference.lead > 0.4


def test_labels_go_by_their_names_and_not_their_order_or_case():
    comparison = of_classes(true="abcd", new="abca", old="ABBd", new_labels="abc", old_labels="dBA")
    assert (comparison.only_new, comparison.only_old) == (["c"], ["d"])
    assert [(change.outcome, change.classes) for change in comparison.changes] == [("fixed", ["c"]), ("broken", ["d"])]
    assert "In the classes that both models have: 0 fixed and 0 broken." in describe_comparison(comparison)


def test_queues_that_were_merged_can_be_renamed():
    comparison = of_classes("aab", "aab", "xyb", new_labels="ab", old_labels="xby", renames={"x": "a", "y": "a"})
    assert (comparison.changes, comparison.only_new, comparison.only_old) == ([], [], [])


def test_several_labels_a_row():
    shared = SharedLabels(classifier("abc", "multi_label"), classifier("ba", "multi_label"), {})
    new = Outputs(np.array([[9.0, 9, -9], [9, -9, 9], [9, -9, -9]]))
    old = Outputs(np.array([[-9.0, 9], [-9, 9], [-9, 9]]))
    rows = rows_of([[1.0, 1, 0], [1, 0, 0], [1, 0, 0]])
    changes = compare(shared, rows, shared.of_new(new), shared.of_old(old)).changes
    assert [(one.outcome, one.classes, one.old, one.new) for one in changes] == [
        ("fixed", ["b"], ["a"], ["a", "b"]),
        ("broken", ["c"], ["a"], ["a", "c"]),
    ]


def test_a_score_changes_only_if_it_moves_far():
    heads = classifier((), "regression")
    new, old = (Outputs(np.array(scores)[:, None]) for scores in ([1.1, 2, 3, 1], [1, 4, 3.1, 4]))
    comparison = compare(SharedLabels(heads, heads, {}), rows_of([1.0, 2, 3, 4]), new, old)
    assert [(change.outcome, change.new) for change in comparison.changes] == [("fixed", ["2"]), ("broken", ["1"])]
    assert comparison.differences[0].metric == "pearson"


@pytest.mark.parametrize("old_has_intents", [True, False])
def test_a_taggers_spans_and_intents(old_has_intents):
    heads = Heads(make_task("classification", "ab"), Spans.of(["word"]))
    shared = SharedLabels(heads, heads if old_has_intents else Heads(None, heads.spans), {})
    word = {"start": 0, "end": 4, "label": "word", "text": "text", "score": 1.0}
    new = Outputs(np.array([[1.0, 0], [0, 1]]), [[word], [word]])
    old = Outputs(np.array([[1.0, 0], [1, 0]])[:, : 2 * old_has_intents], [[], [word]])
    results = compare(shared, rows_of([IGNORED, 0], [(Span(0, 4, "word"),)] * 2), new, old).results()
    assert (results["fixed"], results["broken"], results["metric"]) == (1, old_has_intents, "f1")
    assert results["changes"][0]["new"][-1] == "word: text"
    assert results.get("intent", {}).get("lead") == (-1 if old_has_intents else None)


def test_users_text_stays_text(tmp_path):
    heads = classifier([f"{MARKUP}\x1b[2J{number}" for number in range(2)])
    rows = LabelledTexts([(f"\x1b[2J é {MARKUP}",)] * 2, np.array([0, 0]), ["<i>a.csv, line 2"] * 2)
    comparison = compare(SharedLabels(heads, heads, {}), rows, Outputs(np.identity(2)), Outputs(1 - np.identity(2)))
    write_page(tmp_path / "page.html", MARKUP, [render_comparison(comparison, MARKUP, MARKUP, MARKUP)])
    page = Page(tmp_path / "page.html")
    assert not (page.tags & {"img", "i", "script"} or page.links)
    assert page.text.count(f"é {MARKUP}") == 2
    assert "\x1b" not in page.text + describe_comparison(comparison)


@pytest.fixture(scope="module")
def routers(made_once):
    """The new one has gained a queue, and lost one."""

    def train(folder):
        old = pd.read_csv(SAMPLES / "intents.tsv", sep="\t")
        new = pd.concat([old[old["label"] != "cancel"], pd.read_csv(SAMPLES / "gift_cards.tsv", sep="\t")])
        for name, rows in (("old", old), ("new", new)):
            flags = {"eval_strategy": "epoch", "num_train_epochs": 1, "skip_baselines": True}
            hf_quasitree.train(rows, output_dir=folder / name, **flags)

    folder = made_once("an old and a new router", train)
    return folder / "new", folder / "old"


def answers_of(router):
    return np.array([answer["label"] for answer in hf_quasitree.load(router).predict(RECENT["text"])])


@pytest.mark.slow
def test_the_command_counts_what_predict_gives(command, routers, tmp_path):
    arguments = ["evaluate", "--checkpoint", routers[0], "--against", routers[1], "--file", SAMPLES / "recent.tsv"]
    results = json.loads(command(*arguments, "--json")[1])
    against = results["against"]
    new, old = map(answers_of, routers)
    is_right, was_right = (answers == RECENT["label"] for answers in (new, old))
    assert against["fixed"] == sum(is_right & ~was_right) >= 6
    assert against["broken"] == sum(was_right & ~is_right) >= 6
    assert against["changed"] == sum(new != old)
    assert results["accuracy"] == against["new"] == pytest.approx(is_right.mean())
    assert (against["only_new"], against["only_old"]) == (["gift card"], ["cancel"])

    _, output, _ = command(*arguments, "--report", tmp_path / "report.html")
    page = Page(tmp_path / "report.html").text
    assert all(text in page for text in RECENT["text"][new != old])
    assert RECENT["text"][was_right & ~is_right].iloc[0] in output
    assert "too close to call" in output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("texts.txt", None),
        ("texts.csv", {}),
        ("channels.csv", {"channel": ["mail", "chat"] * 28}),
        ("priorities.csv", {"priority": [1, 2] * 28}),
        ("unfilled.csv", {"label": ""}),
    ],
)
def test_with_no_labels_it_lists_what_changed(command, routers, tmp_path, name, columns):
    file = tmp_path / name
    if columns is None:
        file.write_text("\n".join(RECENT["text"]), encoding="utf-8")
    else:
        RECENT[["text"]].assign(**columns).to_csv(file, index=False)
    flags = ["--file", file, "--json", "--report", tmp_path / "report.html"]
    against = json.loads(command("evaluate", "--checkpoint", routers[0], "--against", routers[1], *flags)[1])["against"]
    changed = list(RECENT["text"][np.not_equal(*map(answers_of, routers))])
    assert [change["texts"][0] for change in against["changes"]] == changed
    assert (against["changed"], against["fixed"], against["broken"]) == (len(changed), None, None)
    assert changed[-1] in Page(tmp_path / "report.html").text


@pytest.mark.slow
def test_models_that_answer_other_questions_are_refused(command, routers, train):
    def error(old):
        status, _, errors = command(
            "evaluate", "--checkpoint", routers[0], "--against", old, "--file", SAMPLES / "recent.tsv"
        )
        assert status == 1
        return errors

    assert "reads pairs" in error(train("qqp", "--recipe=paper"))
    assert "is a base" in error("base")
    with pytest.raises(ValueError, match="cannot be compared"):
        SharedLabels(classifier("ab"), classifier((), "regression"), {})
