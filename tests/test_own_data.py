"""Reading a user's own data: columns, labels, trees, and the split."""

import csv
import io
import random

import datasets
import numpy as np
import openpyxl
import pandas
import pytest
from helpers import ROOT

from hf_quasitree import Tree
from hf_quasitree.data.columns import Columns
from hf_quasitree.data.corpora.custom import load_custom
from hf_quasitree.data.holding_out import hold_out
from hf_quasitree.data.languages import detect_language
from hf_quasitree.data.sources import Source

ROWS = [["Café au lait, very good", "yes"], ["NA", "no"], ['It was "dull", they said', "no"], ["null", "yes"]] * 3


def load(origin, task="auto", **options):
    corpus = load_custom(Source(objects={"train": origin, "validation": origin}, **options), task, "en")
    return corpus.label_names, [(example.texts, example.label) for example in corpus.splits["train"]]


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def as_xlsx(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def saved(folder, content, name="data"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


CLEAN = (("no", "yes"), [((text,), int(label == "yes")) for text, label in ROWS])
TABLE = [["text", "label"], *ROWS]
UNTIDY = [["Survey"], [], [" Text", "LABEL "], *ROWS[:-1], [], [" null ", " YES "]]


@pytest.mark.parametrize(
    "content",
    [
        as_csv(TABLE).encode("utf-8-sig"),
        as_csv(TABLE, delimiter="\t").encode("utf-16"),
        as_csv(UNTIDY, delimiter=";").encode("cp1252"),
        "".join("\t".join(row) + "\n" for row in TABLE),
        as_xlsx(UNTIDY),
        as_csv([["id", "Kommentar", "Urteil"], *([n, *row] for n, row in enumerate(ROWS))]).replace("NA", "N A"),
        as_csv(ROWS).replace("NA", "N A"),
    ],
    ids=["bom", "utf16", "untidy", "bare-quotes", "xlsx", "unusual-names", "no-header"],
)
def test_files_as_people_save_them(tmp_path, content):
    names, examples = load(saved(tmp_path, content))
    assert (names, [((text.replace("N A", "NA"),), label) for (text,), label in examples]) == CLEAN


def test_pairs_with_no_header(tmp_path):
    _, examples = load(
        saved(tmp_path, "怎么学习英语比较好？\t如何学好英语？\t1\n怎么学习英语？\t学英语要花多少钱？\t0\n" * 2)
    )
    assert (len(examples), examples[0]) == (4, (("怎么学习英语比较好？", "如何学好英语？"), 1))


def test_python_objects():
    frame = pandas.DataFrame(ROWS, columns=TABLE[0])
    dataset = datasets.Dataset.from_list(frame.to_dict("records")).class_encode_column("label")
    assert load(frame) == load(dataset) == load(dataset.to_iterable_dataset()) == CLEAN


@pytest.mark.parametrize(
    ("column", "values", "names"),
    [
        ("label", ["10", "2,0", "-1"], ("-1", "2", "10")),
        ("label", ["0,5", "1", "2"], ()),
        ("label", ["né", "né", "ne\u0301", "oui"], ("né", "oui")),
        ("score", [1, 2, 3], ()),
        ("label", ["alarm", *["fine"] * 9], ("fine", "alarm")),
    ],
)
def test_classes_or_a_score(tmp_path, column, values, names):
    rows = [["text", column], *(["Some words", value] for value in values * 4)]
    assert load(saved(tmp_path, as_csv(rows, delimiter=";")))[0] == names


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([*TABLE, *ROWS, ["Fine", "yess"]], 'line 26: label "yess" is not one of no, yes'),
        ([*TABLE, ["Fine", ""]], "line 14: there is no label"),
        ([*TABLE, ["", "no"]], "line 14: text is empty"),
        ([*TABLE, ["Fine", "really", "no"]], "line 14: there are 3 cells"),
        ([["title", "body", "label"], *([ROWS[0][0], ROWS[2][0], y] for _, y in ROWS)], "texts are in title, body"),
        ([["text", "topic", "mood"], *([*row, row[1]] for row in ROWS)], "topic or mood could be the labels"),
        ([["text", "stars"], *(["Fine", n % 12] for n in range(48))], "Pass --task classification or"),
        ([["text", "score"], ["Fine", "950"], ["Good", "1,200"]], "thousands or decimals"),
        ([["Satz 1", "Satz 2", "label"], *([ROWS[0][0], "", y] for _, y in ROWS)], "line 2: satz_2 is empty"),
        ([TABLE[0], ROWS[0]], "1 different label"),
        ([TABLE[0]], "no rows"),
    ],
)
def test_doubt_is_an_error_that_names_the_place(tmp_path, rows, message):
    with pytest.raises(ValueError, match=f"data.*{message}"):
        load(saved(tmp_path, as_csv(rows)))


def test_a_damaged_workbook(tmp_path):
    with pytest.raises(ValueError, match="workbook is damaged"):
        load(saved(tmp_path, as_xlsx(TABLE)[:-100], "data.xlsx"))


def test_a_column_of_trees_is_kept_and_must_match_its_text(tmp_path):
    rows = [["text", "parse", "label"], *(["Not so bad!", "(S (X (A Not) (B so)) (C bad) (D !))", y] for y in "ab")]
    ((tree,), _), _ = load(saved(tmp_path, as_csv(rows)))[1]
    assert (0, 2) in tree.spans()
    with pytest.raises(ValueError, match="line 4: the words of parse are not those of its text"):
        load(saved(tmp_path, as_csv([*rows, ["Bad", *rows[1][1:]]])))


def conllu(*comments):
    return "".join(f"{comment}\n1\tgut\t_\t_\t_\t_\t0\troot\t_\t_\n\n" for comment in comments)


def test_labels_from_comments_or_a_label_file(tmp_path):
    trees = saved(tmp_path, conllu("# sent_id = a\n# mood = up", "# sent_id = b\n# mood = down"))
    names, examples = load(trees, columns=Columns(label="mood"))
    assert (names, [label for _, label in examples], type(examples[0][0][0])) == (("down", "up"), [1, 0], Tree)
    with pytest.raises(ValueError, match="line 3: this tree has no label"):
        load(trees)

    def join(labels):
        source = Source(objects={"train": trees}, label_file=saved(tmp_path, labels, "labels"))
        return [(e.texts[0].metadata["sent_id"], e.label) for e in load_custom(source, "auto", "de").splits["train"]]

    assert join("sent_id,mood\nb,down\na,up\n") == [("b", 0), ("a", 1)]
    assert join("sent_id1,sent_id2,label\nb,a,x\na,a,y\n") == [("b", 0), ("a", 1)]
    for rows, message in {
        "a,up": "no label for the sent_id b",
        "a,x\nb,y\nc,x": "line 4: no tree",
        "a,x\na,y": "already",
    }.items():
        with pytest.raises(ValueError, match=message):
            join(f"sent_id,label\n{rows}\n")


def test_the_split_is_stratified_and_keeps_each_text_on_one_side(caplog):
    draw = random.Random(0)
    texts, classes = np.array([[draw.randrange(4000), draw.randrange(4000)] for _ in range(1000)]), np.arange(1000) < 80
    parts = hold_out(texts, classes.astype(int), 2)
    assert [np.bincount(classes[parts == part]).tolist() for part in (1, 2)] == [[92, 8], [92, 8]]
    assert sum(len(np.unique(texts[parts == part])) for part in range(3)) == len(np.unique(texts))
    texts[:, 0] = 0
    assert (hold_out(texts, classes.astype(int), 1) == 1).sum() == 100
    assert "may flatter" in caplog.text


@pytest.mark.parametrize(
    "path", sorted((ROOT / "hf_quasitree" / "data" / "samples").glob("*.tsv")), ids=lambda path: path.stem
)
def test_english_is_recognised(path):
    assert detect_language(path.read_text(encoding="utf-8").splitlines()) == "en"
