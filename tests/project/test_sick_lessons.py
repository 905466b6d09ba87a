"""The new pairs that the SICK benchmark's teacher labels."""

from benchmarks.papers.sick_lessons import near_pairs


def test_pairs_are_turned_round_and_joined_through_a_partner_once_each():
    found = list(near_pairs([("a", "b"), ("b", "c"), ("x", "y")], held_out=[]))
    assert sorted(found) == [("a", "c"), ("b", "a"), ("c", "a"), ("c", "b"), ("y", "x")]


def test_no_pair_is_held_out_in_either_order():
    found = near_pairs([("a", "b"), ("b", "c")], held_out=[("c", "a")])
    assert sorted(found) == [("b", "a"), ("c", "b")]


def test_a_sentence_is_not_paired_with_itself():
    assert list(near_pairs([("a", "b"), ("b", "a")], held_out=[])) == []
