"""The sentences that the SST benchmark's teacher labels, and how teachers are kept."""

import pytest

from benchmarks.papers.sst_lessons import most_like, unseen
from benchmarks.papers.teachers import make_once

HELD_OUT = ["A gem .", "It does n't -LRB- quite -RRB- live up to the book on which it is based ."]


@pytest.mark.parametrize(
    "text",
    [
        "a gem !",
        "it doesn't ( quite ) live up to the book .",
        "sadly , few films live up to the book on which it all depends",
    ],
)
def test_a_held_out_text_is_dropped_in_another_spelling_or_as_part_of_a_longer_one(text):
    assert unseen([text], HELD_OUT) == []


def test_a_shorter_run_of_shared_words_is_kept():
    texts = ["what a gem this is .", "few films live up to the book on which they are based ."]
    assert unseen(texts, HELD_OUT) == texts


def test_the_texts_most_like_the_training_ones_are_kept_in_their_order():
    plots, verdicts = ([f"{words} {number}" for number in range(5)] for words in ("he drives home", "a moving film"))
    assert most_like(["a moving film"] * 20, [*verdicts[:2], *plots, *verdicts[2:]], 5) == verdicts


def test_a_teacher_is_made_once_and_a_failed_one_leaves_nothing_to_be_taken_for_it(tmp_path):
    def fail(path):
        path.write_text("half")
        raise InterruptedError

    with pytest.raises(InterruptedError):
        make_once(tmp_path / "teacher", fail)
    make_once(tmp_path / "teacher", lambda path: path.write_text("whole"))
    assert make_once(tmp_path / "teacher", fail).read_text() == "whole"
