"""Pairs whose labels follow from those of the training pairs."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_quasitree.training.implied_pairs import imply

QUESTIONS = {"a": "How do I learn Go?", "b": "How can I study Go?", "c": "Ways to learn Go?", "d": "What is tea?"}


def implied(pairs, labels, held_out=()):
    return {("".join(sorted(pair)), label) for pair, label in imply(pairs, labels, 200, held_out)}


def test_duplicates_share_their_duplicates_and_their_differences():
    assert implied(["ab", "bc", "cd", "xy", "yz"], [1, 1, 0, 0, 0]) == {("ac", 1), ("ad", 0), ("bd", 0)}


def test_a_contradicted_label_implies_nothing():
    assert implied(["ab", "bc", "cd", "ad"], [1, 1, 1, 0]) == {("ac", 1), ("bd", 1)}


def test_a_held_out_pair_is_left_out_however_it_is_written():
    pairs = [("Isn't Go (the game) hard?", "b"), ("b", "Is Go easy?")]
    assert len(implied(pairs, [1, 1])) == 1
    assert not implied(pairs, [1, 1], [("is go easy ?", "Is n't Go -LRB- the game -RRB- hard ?")])


@given(st.lists(st.lists(st.sampled_from("abcdefghi"), min_size=2, max_size=2), max_size=12), st.integers(0, 3))
def test_every_new_label_is_true_and_no_pair_repeats(pairs, draws):
    def truth(pair):
        return int(ord(pair[0]) % 3 == ord(pair[1]) % 3)

    found = list(imply(pairs, list(map(truth, pairs)), draws))
    assert all(label == truth(pair) for pair, label in found)
    assert len({frozenset(pair) for pair, _ in found} - set(map(frozenset, pairs))) == len(found) <= draws * len(pairs)


@pytest.fixture
def data(tmp_path):
    for name, rows in {"train": ["ab1", "bc1", "cd0"], "dev": ["ad0", "ba1"]}.items():
        lines = [f"{label}\t{QUESTIONS[a]}\t{QUESTIONS[b]}\t{number}\n" for number, (a, b, label) in enumerate(rows)]
        (tmp_path / f"{name}.tsv").write_text("".join(lines), encoding="utf-8")
    return [f"--data={tmp_path}", "--vectors=random", "--parser=builtin"]


def test_prepared_data_gains_them_with_no_parser(data, command, tmp_path, monkeypatch):
    prepared, out = tmp_path / "prepared", tmp_path / "out"
    assert command("train", "qqp", *data, "--recipe=paper", "--prepare_only", f"--output_dir={prepared}")[0] == 0
    monkeypatch.setattr("hf_quasitree.models.parser_builtin.BuiltinParser._score", None)
    flags = ["--implied_pairs=50", "--config_overrides=hidden_size=16", "--skip_baselines", f"--output_dir={out}"]
    assert command("train", "qqp", prepared, *flags)[0] == 0
    facts = json.loads((out / "all_results.json").read_bytes())["data"]
    assert (facts["train_samples"], facts["implied_pairs"]) == (5, 2)  # a-c and b-d. The pair a-d is in dev.
    assert "5 training examples, of which 2 follow" in (out / "README.md").read_text(encoding="utf-8")


def test_other_data_sets_refuse_the_flag(command):
    status, _, error = command("train", "sick", "--data=sample", "--implied_pairs=1")
    assert status
    assert "Use `train qqp`" in error
