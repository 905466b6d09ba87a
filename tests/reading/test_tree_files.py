import gzip
from itertools import islice

import conllu
import nltk
import pytest
from helpers import DATA, ROOT, constituency_trees, dependency_trees, needs_data
from hypothesis import given
from hypothesis import strategies as st

from hf_quasitree import Tree, read_trees, write_trees
from hf_quasitree.formats.text_files import TextFile
from hf_quasitree.formats.tree_files import tree_rows
from hf_quasitree.text.words import unescape

CASES = ROOT / "tests" / "cases"
CONLLU = """# sent_id = de-1
1-2\tZum\t_\t_\t_\t_\t_\t_\t_\t_
1\tZu\tzu\tADP\t_\t_\t3\tcase\t_\t_
2\tdem\tder\tDET\t_\t_\t3\tdet\t_\t_
2.1\tghost\t_\t_\t_\t_\t_\t_\t3:dep\t_
3\tNew  York\t_\tPROPN\t_\t_\t0\troot\t_\t_
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="trees", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_trees(tmp_path / name, **options))

    return read


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: gzip.compress(text.encode()),
        lambda text: f"\n\n{text.rstrip()}".encode(),
    ],
)
def test_files_as_people_save_them(read, save):
    (tree,) = read(save(CONLLU))
    assert (tree.words, tree.heads, tree.metadata) == (["Zu", "dem", "New  York"], [3, 3, 0], {"sent_id": "de-1"})
    first, second = read(save("( (S\n(NP (DT é) (NN 8\xa01\\/2))\n  (-LRB- -LRB-)) ) (3 ok)\n"))
    assert (first.words, second.words, second.labels) == (["é", "8\xa01/2", "("], ["ok"], ("3",))


@pytest.mark.parametrize(
    "text", ["((the cat) (sat down))", "( ( the cat ) ( sat down ) )", "(((the) (cat)) ((sat) (down)))"]
)
def test_brackets_without_labels(read, text):
    (tree,) = read(text)
    assert tree.words == ["the", "cat", "sat", "down"]
    assert tree.parents == (3, 3, 7, 6, 6, 7, 0)


def test_brackets_that_read_both_ways_can_be_told(read):
    assert read("(the (big cat))", labelled=False)[0].words == ["the", "big", "cat"]


def test_parent_pointers(read, tmp_path):
    (tmp_path / "a.toks").write_text("Cats chase mice\nYes\n")
    (tmp_path / "a.rels").write_text("nsubj root dobj\nroot\n")
    assert read("2 0 2\n0\n", "a.parents")[0] == Tree.from_heads(
        ["Cats", "chase", "mice"], [2, 0, 2], ["nsubj", "root", "dobj"]
    )
    binary, single = read("4 5 5 0 4\n0\n", "a.cparents")
    assert (binary.spans(), single.kind) == ([(0, 1), (1, 2), (2, 3), (1, 3), (0, 3)], "constituency")
    for content, message in {
        "2 0 2\n": "line 2: the files do not match",
        "2 3 2\n0\n": "line 1: .*cycle",
        "2 0 2\nx\n": "line 2: 'x'",
    }.items():
        with pytest.raises(ValueError, match=f"a.parents, {message}"):
            read(content, "a.parents")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("(2 a)\n(2 (2 a)\n(2 b)", r"line 2: this tree lacks 1 '\)'"),
        ("(2 a)\n\n(2 b))", r"line 3: a '\)' closes nothing"),
        ("(2 a) b", "line 1: 'b' stands outside"),
        ("(2 a)\n(2 ())", "line 2: the bracket"),
        ("just text", "line 1: 'just text' starts no tree"),
        ("1 0\n", "their words are missing"),
        (CONLLU.replace("3\tdet", "9\tdet"), "line 4: .*head 9"),
        (CONLLU.replace("0\troot", "1\troot"), "line 3: .*cycle"),
        (CONLLU.replace("3\tdet", "_\tdet"), "line 4: 'dem' has no head"),
        (CONLLU.replace("3\tdet", "x\tdet"), "line 4: 'x'"),
        (CONLLU + CONLLU, "line 9: word 4 is numbered '1'"),
        (b"\xef\xbb\xbf(2 a)\n(2 caf\xe9)", "line 2: this is not UTF-8"),
        (b"\xef\xbb\xbf(2 a)\n(2 caf\xe9)\n(2 b)\n", "UTF-8.* Save the file as UTF-8"),
        (gzip.compress(b"(2 a)\n" * 9, mtime=0)[:-9], "damaged"),
    ],
)
def test_errors_name_the_file_and_line(read, content, message):
    with pytest.raises(ValueError, match=f"trees.*{message}"):
        read(content)


def test_a_tree_of_two_sentences_is_written_as_two(tmp_path):
    tree = Tree("abc", [4, 5, 0, 0, 4], [1, 2, 3, 0, 0], kind="constituency")
    write_trees([tree], tmp_path / "trees")
    first, second = read_trees(tmp_path / "trees")
    assert Tree.join([first, second]) == tree


def test_reading_is_streamed(tmp_path):
    (tmp_path / "trees").write_text("(2 a)\n" * 500 + "(")
    assert len(list(islice(read_trees(tmp_path / "trees"), 500))) == 500


def test_brackets_5000_deep(read):
    (tree,) = read("(2 (2 a) " * 5000 + "(2 b)" + ")" * 5000)
    assert len(tree.words) == 5001


@given(
    trees=st.lists(constituency_trees(), min_size=1, max_size=3) | st.lists(dependency_trees(), min_size=1, max_size=3)
)
def test_writing_then_reading_gives_the_trees_back(tmp_path, trees):
    write_trees(trees, tmp_path / "trees.gz")
    assert list(read_trees(tmp_path / "trees.gz")) == trees
    partly_labelled = [tree.binarize() for tree in trees]
    write_trees(partly_labelled, tmp_path / "binary")
    assert list(read_trees(tmp_path / "binary")) == partly_labelled


@given(text=st.text("() \n\ta2_-#0\r"))
def test_any_text_gives_trees_or_a_located_error(read, text):
    try:
        trees = read(text)
    except ValueError as error:
        assert "trees" in str(error)
    else:
        assert all(tree.words for tree in trees)


def by_other_means(path):
    """Each tree's words and, for dependencies, heads, from another library or straight from the file."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".conllu":
        sentences = [sentence.filter(id=lambda number: isinstance(number, int)) for sentence in conllu.parse(text)]
        return [([word["form"] for word in words], [word["head"] for word in words]) for words in sentences]
    if "parents" in path.suffix:
        words = path.with_suffix(".toks").read_text(encoding="utf-8").splitlines()
        heads = [list(map(int, line.split())) if path.suffix == ".parents" else None for line in text.splitlines()]
        return [(list(map(unescape, line.split())), row) for line, row in zip(words, heads, strict=True)]
    forest = nltk.Tree.fromstring(f"(ALL {text})".replace("\xa0", "<nbsp>"))
    return [([unescape(word).replace("<nbsp>", "\xa0") for word in tree.leaves()], None) for tree in forest]


@needs_data
@pytest.mark.parametrize("pattern", ["sst/*.txt", "treebanks/*.ptb", "treebanks/*.conllu", "sick/parses/*/*parents"])
@pytest.mark.slow
def test_every_public_tree(pattern, tmp_path):
    paths = sorted(DATA.glob(pattern))
    assert paths
    for path in paths:
        trees = list(read_trees(path))
        assert [(tree.words, tree.heads if tree.kind == "dependency" else None) for tree in trees] == by_other_means(
            path
        )
        write_trees(trees, tmp_path / "copy")
        assert list(read_trees(tmp_path / "copy")) == trees


def test_one_empty_leaf_spoils_only_its_own_tree():
    *good, bad = tree_rows(TextFile.open(CASES / "one_empty_leaf.txt"))
    assert [row.tree().words for row in good] == [["a", word, "film"] for word in ("good", "dull", "great")]
    assert (bad.place[-6:], "holds no word" in bad.problem) == ("line 4", True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("unlabelled_root_two_children.txt", "We liked it ."),
        ("corpussearch_id_and_traces.psd", "liked the film that we saw"),
    ],
)
def test_a_treebanks_labels_and_traces_are_no_words(name, words):
    assert next(read_trees(CASES / name)).simplify().words == words.split()
