import pickle
import re

import nltk
import pytest
from helpers import constituency_trees, dependency_trees
from hypothesis import given
from hypothesis import strategies as st

from hf_quasitree import Tree
from hf_quasitree.formats.brackets import format_brackets
from hf_quasitree.text.tree_building import heads_from_splits, split_at_gaps

any_tree = dependency_trees() | constituency_trees()


def shape(tree):
    return re.sub(r"\(_ ([^() ]+)\)", r"\1", format_brackets(tree.replace(labels=None))).replace("_ ", "").strip()


def from_text(text):
    return Tree.from_nltk(nltk.Tree.fromstring(text))


def test_heads_come_back_in_word_order():
    tree = Tree.from_heads(["cats", "chase", "mice"], [2, 0, 2], ["nsubj", "root", "obj"])
    assert (tree.words, tree.heads, tree.relations) == (["cats", "chase", "mice"], [2, 0, 2], ["nsubj", "root", "obj"])
    assert (tree.parents, tree.word_positions) == ((3, 3, 0), (1, 3, 2))


def test_a_tree_is_an_immutable_value():
    tree = Tree.from_heads(["a", "b"], [0, 1])
    tree.words.append("c")
    with pytest.raises(AttributeError):
        tree.parents = (0, 0)
    assert {tree} == {Tree(["a", "b"], [2, 0], [2, 1], kind="dependency"), pickle.loads(pickle.dumps(tree))}


@pytest.mark.parametrize(
    ("heads", "message"),
    [([2, 1], "cycle"), ([1, 0], "cycle"), ([0, 3], "head 3"), ([0, -1], "head -1"), ([0], "exactly one")],
)
def test_malformed_heads_are_refused(heads, message):
    with pytest.raises(ValueError, match=message):
        Tree.from_heads(["a", "b"], heads)


def test_malformed_constituents_are_refused():
    with pytest.raises(ValueError, match="brackets cross"):
        Tree("abc", [4, 5, 4, 5, 0], [1, 2, 3, 0, 0], kind="constituency")
    with pytest.raises(ValueError, match="either a word or children"):
        Tree("ab", [2, 0], [1, 2], kind="constituency")


@given(st.lists(dependency_trees(), min_size=1, max_size=2).map(Tree.join) | constituency_trees())
def test_binarize_keeps_the_words_and_gives_each_inner_node_two_children(tree):
    binary = tree.binarize()
    assert (binary.words, binary.kind) == (tree.words, "constituency")
    assert all(binary.parents.count(node) == (0 if word else 2) for node, word in enumerate(binary.word_positions, 1))
    assert binary.binarize() == binary
    if tree.kind == "constituency":
        assert set(tree.spans()) <= set(binary.spans())


def test_a_head_takes_its_right_dependents_first():
    tree = Tree.from_heads(["the", "cat", "ate", "fish", "today"], [2, 3, 0, 3, 3])
    assert shape(tree.binarize()) == "((the cat) ((ate fish) today))"


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=12))
def test_any_gap_scores_give_valid_trees_whose_subtrees_survive_binarizing(gaps):
    ranks, head_is_left = zip(*gaps, strict=True)
    words, nodes = ["w"] * len(gaps), split_at_gaps(ranks[:-1])
    checked = Tree(words, nodes.parents, nodes.positions, kind="constituency")
    assert Tree._unchecked(words, nodes, "constituency") == checked
    dependencies = Tree.from_heads(words, heads_from_splits(nodes, head_is_left))
    assert dependencies.parents.count(0) == 1
    assert set(dependencies.spans()) <= set(checked.spans()) & set(dependencies.binarize().spans())


def test_simplify_strips_root_tags_traces_and_unary_chains():
    tree = from_text("(ROOT (S-TPC=2 (NP-SBJ-1 (-NONE- *)) (VP (VB Go) (ADVP-DIR (RB home)) (-LRB- [))))")
    assert format_brackets(tree.simplify()) == "(S (VB Go) (ADVP home) (-LRB- [))\n"
    assert shape(tree.binarize()) == "(Go (home [))"


def test_a_unary_node_does_not_hide_a_wide_one():
    assert shape(from_text("(S (A (B a)) (B b) (B c))").replace(labels=None).binarize()) == "(a (b c))"


@given(any_tree, st.integers(1, 12))
def test_truncate_gives_a_valid_tree_over_the_first_words(tree, count):
    short = tree.truncate(count)
    assert (short.words, short.kind) == (tree.words[:count], tree.kind)
    if tree.kind == "dependency":
        assert all(new == old for new, old in zip(short.heads, tree.heads, strict=False) if old <= count)


def test_character_spans():
    tree = Tree.from_heads(["Not", "bad"], [2, 0])
    assert tree.character_spans() == [(0, 3), (0, 7)]
    assert tree.replace(offsets=[(2, 5), (8, 11)]).binarize().character_spans() == [(2, 5), (8, 11), (2, 11)]


def test_nothing_recurses_or_goes_quadratic_on_a_deep_tangle():
    size = 20_000  # Two chains whose words alternate, so that every gap's common ancestor is far away.
    tree = Tree.from_heads(["w"] * size, [0, 1, *range(1, size - 1)])
    binary = tree.binarize()
    assert len(binary.simplify().truncate(size // 2).spans()) == size - 1
    assert format_brackets(binary).count("w") == size
    assert hash(binary) == hash(pickle.loads(pickle.dumps(binary)))
