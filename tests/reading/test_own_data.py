"""Reading a user's own data: columns, labels, trees, and the split."""

import csv
import io
import json
import random
from itertools import product

import datasets
import numpy as np
import openpyxl
import pandas
import pytest
import torch
from corpora import prepare, read_corpus
from helpers import ROOT

from hf_quasitree import Tree
from hf_quasitree.data.arguments import DataArguments
from hf_quasitree.data.custom import find_custom
from hf_quasitree.data.languages import detect_language
from hf_quasitree.data.raw_corpus import RawCorpus
from hf_quasitree.data.splitting import hold_out

ROWS = [["Café au lait, very good", "yes"], ["NA", "no"], ['It was "dull", they said', "no"], ["null", "yes"]] * 3


def read(origin, **flags):
    arguments = DataArguments(language="en", **flags)
    return RawCorpus.read(find_custom(arguments, {"train": origin}), arguments)


def examples(corpus):
    rows = corpus.splits["train"]
    return list(zip(map(tuple, corpus.store.texts(rows)), corpus.labels(rows).text.tolist(), strict=True))


def load(origin, **flags):
    corpus = read(origin, **flags)
    return corpus.heads.task.class_names, examples(corpus)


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
        as_csv([["id", "Kommentar", "Urteil"], *([n, *row] for n, row in enumerate(ROWS))]),
        as_csv(ROWS),
        json.dumps([dict(zip(TABLE[0], row, strict=True)) for row in ROWS], indent=2),
        json.dumps({"data": [dict(zip(TABLE[0], row, strict=True)) for row in ROWS]}),
        "".join(f"__label__{label} {text}\n" for text, label in ROWS),
        "sep=;\n" + as_csv(TABLE, delimiter=";"),
        as_csv(TABLE[:7]).encode("utf-8-sig")
        + as_csv([row[::-1] for row in [TABLE[0], *ROWS[6:]]]).encode("utf-8-sig"),
    ],
    ids=[
        "bom",
        "utf16",
        "untidy",
        "bare-quotes",
        "xlsx",
        "unusual-names",
        "no-header",
        "array",
        "wrapped",
        "fasttext",
        "sep",
        "joined",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert load(saved(tmp_path, content)) == CLEAN


def test_pairs_with_no_header(tmp_path):
    _, found = load(
        saved(tmp_path, "怎么学习英语比较好？\t如何学好英语？\t1\n怎么学习英语？\t学英语要花多少钱？\t0\n" * 2)
    )
    assert (len(found), found[0]) == (4, (("怎么学习英语比较好？", "如何学好英语？"), 1))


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
        ([TABLE[0], *(["Fine", code] for code in ["1.1", "1.2", "2.1"] * 4)], "may be classes or scores"),
        ([["review", "body", "label"], *(["R1", ROWS[0][0], y] for _, y in ROWS)], "review has single words"),
        ([TABLE[0], *(["Fine", label] for label in ["a;x", "a;y", "b;x"])], "may be one label or several"),
        ([["text", "score"], ["Good", 1.5], ["Bad", 0.5], ["Mean", 1]], "line 4: this last row sums up"),
        ([["text", "score"], *(["Gut", n] for n in range(1, 6)), ["Insgesamt", 15]], "line 7: this last row sums up"),
        ([TABLE[0], ROWS[0]], "1 different label"),
        ([TABLE[0]], "no rows"),
    ],
)
def test_doubt_is_an_error_that_names_the_place(tmp_path, rows, message):
    with pytest.raises(ValueError, match=f"data.*{message}"):
        load(saved(tmp_path, as_csv(rows)))


def test_a_sheet_of_notes_is_passed_over(tmp_path, caplog):
    book = openpyxl.load_workbook(io.BytesIO(as_xlsx([*TABLE[:-1], ["null", "Yes."]])))
    book.create_sheet("Notes", 0).append(["Exported on Monday"])
    book.save(tmp_path / "book.xlsx")
    assert load(tmp_path / "book.xlsx") == CLEAN
    assert "and not Notes" in caplog.text


def test_a_damaged_workbook(tmp_path):
    with pytest.raises(ValueError, match="workbook is damaged"):
        load(saved(tmp_path, as_xlsx(TABLE)[:-100], "data.xlsx"))


def test_a_column_of_trees_is_kept_and_must_match_its_text(tmp_path):
    rows = [["text", "parse", "label"], *(["Not so bad!", "(S (X (A Not) (B so)) (C bad) (D !))", y] for y in "ab")]
    tree = Tree(**json.loads(read(saved(tmp_path, as_csv(rows))).store.rows[0]["texts"][0]))
    assert (0, 2) in tree.spans()
    with pytest.raises(ValueError, match="line 4: the words of parse are not those of its text"):
        load(saved(tmp_path, as_csv([*rows, ["Bad", *rows[1][1:]]])))


def conllu(*comments):
    return "".join(f"{comment}\n1\tgut\t_\t_\t_\t_\t0\troot\t_\t_\n\n" for comment in comments)


def test_labels_from_comments_or_a_label_file(tmp_path):
    trees = saved(tmp_path, conllu("# sent_id = a\n# mood = up", "# sent_id = b\n# mood = down"))
    assert load(trees, label_column="mood") == (("down", "up"), [(("gut",), 1), (("gut",), 0)])
    assert read(trees, label_column="mood").outline.tree == "dependency"
    with pytest.raises(ValueError, match="line 3: this tree has no label"):
        load(trees)

    def join(labels):
        arguments = DataArguments(label_file=saved(tmp_path, labels, "labels"))
        examples = find_custom(arguments, {"train": trees}).splits["train"]
        return [(*(tree.metadata["sent_id"] for tree in example.texts), example.label) for example in examples]

    assert join("sent_id,mood\nb,down\na,up\n") == [("b", "down"), ("a", "up")]
    assert join("sent_id1,sent_id2,label\nb,a,x\na,a,y\n") == [("b", "a", "x"), ("a", "a", "y")]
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


def test_traditional_chinese_is_told_from_simplified():
    assert detect_language(["這個問題應該怎麼解決，請告訴我們。"]) == "zh-hant"
    assert detect_language(["这个问题应该怎么解决，请告诉我们。"]) == "zh"


CASES = ROOT / "tests" / "cases"
FIRST = "The room was wonderful and we said so."


@pytest.mark.parametrize(
    ("name", "flags", "rows", "labels", "first", "said"),
    [
        ("cell_of_200_lines.csv", {}, 33, 2, "The room was lovely, we thought.", "UTF-8, commas, 33 rows"),
        ("tabs_in_multiline_cells.csv", {}, 60, 2, "The room was lovely.\n\tsent", "commas"),
        ("cell_over_131072_chars.csv.gz", {}, 225, 2, "The", "225 rows"),
        ("stray_quotes_swallow_rows.csv", {}, 15, 2, FIRST, "line 5: a quoted cell holds what look like 18 rows"),
        ("repeated_header.csv", {}, 96, 2, FIRST, "line 67: the header comes again"),
        ("excel_tab_text.txt", {}, 32, 2, FIRST, "tabs"),
        ("czech_cp1250.csv", {}, None, 2, "Pokoj byl skvělý a snídaně", "1250 (a guess, which --encoding overrides)"),
        ("czech_cp1250.csv", {"encoding": "cp1252"}, None, 2, "Pokoj byl skvìlý", "CP1252"),
        ("bytes_text.parquet", {}, 32, 2, FIRST, "Parquet"),
        ("fasttext_format.txt", {}, None, ("bad", "good"), "The room was lovely.", "fastText lines"),
        ("headerless_four_columns.csv", {}, 32, 2, FIRST, "column3; labels from column1; not used: column2, column4"),
        ("question_answer_label.csv", {"text_pair_column": "answer"}, 32, 2, "How", "texts from question, answer"),
        (
            "category_beside_rating.csv",
            {},
            32,
            None,
            FIRST,
            "texts from review; labels from category; not used: rating",
        ),
        ("review_is_a_number.csv", {}, 32, 2, FIRST, "texts from comment"),
        ("category_codes.csv", {"task": "classification"}, 32, ("1.1", "1.10", "1.2", "2.1"), FIRST, ""),
        ("multilabel_numbers.csv", {"task": "multi_label"}, 32, ("1", "2", "3", "7"), FIRST, ""),
        ("multilabel_lists.jsonl", {}, None, ("bad", "good", "hotel"), "The", "JSON Lines"),
        ("nli_unlabelled_minus_one.jsonl", {}, None, ("0", "1", "2"), "The", "3 row(s) have the label -1"),
        ("labels_minus_one.csv", {}, 32, ("-1", "1"), "The", "not used: id"),
        ("classlabel_numbers.parquet", {}, 32, ("positive", "negative"), "The", ""),
    ],
)
def test_files_that_were_misread(name, flags, rows, labels, first, said, caplog):
    caplog.set_level("INFO")
    names, found = load(CASES / name, **flags)
    assert rows in (None, len(found))
    assert labels in (None, len(names), names)
    assert found[0][0][0].startswith(first)
    assert said in caplog.text
    assert ("look like" in caplog.text) == name.startswith("stray")


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("question_answer_label.csv", "--text_pair_column answer"),
        ("category_codes.csv", "--task classification"),
        ("multilabel_numbers.csv", '--task multi_label --label_separator ","'),
    ],
)
def test_two_plausible_readings_ask(name, flag):
    with pytest.raises(ValueError, match=flag):
        read(CASES / name)


def test_a_text_too_long_is_cut_or_skipped():
    def rows(**flags):
        files = {"train_file": CASES / "cell_over_131072_chars.csv.gz"}
        arguments = DataArguments(**files, tree="dependency", parser="chain", vectors="random", **flags)
        return sum(map(len, prepare("custom", arguments).splits.values()))

    assert (rows(truncation=True), rows(skip_bad_rows=True)) == (225, 224)
    with pytest.raises(ValueError, match=r"line \d+: the text has more than the 16,384 words .* --truncation"):
        rows()


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "It isn’t a café – at all…"),
        ("cp1252", "It isn’t a naïve café – at all…"),
        ("cp1252", "Why was I charged £1, and then 500£?"),
        ("cp1250", "Łódź była piękna, a pokój świetny"),
        ("cp1254", "Film çok uzundu, oyuncular iyiydi ve müzik şahaneydi"),
        ("cp932", "①番の部屋はとても良かったです。"),
        ("cp949", "방이 아주 좋았고 똠양꿍도 맛있었습니다"),
        ("utf-16-be", "Très bon"),
        ("utf-32", "Très bon"),
        ("cp1251", "Номер был отличный"),
        ("cp1253", "Το δωμάτιο ήταν υπέροχο"),
        ("gbk", "怎么学习英语比较好？"),
        ("shift_jis", "部屋はとても良かったです。"),
        ("utf-16-le", "Très bon"),
    ],
)
def test_code_pages(tmp_path, encoding, text):
    content = as_csv([TABLE[0], *([text, label] for label in "abab")]).encode(encoding)
    assert load(saved(tmp_path, content))[1][0][0] == (text,)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_may_come_late(tmp_path, encoding):
    content = as_csv([TABLE[0], *[["The room was as it should be. " * 100, "a"]] * 100, ["A fine café", "b"]])
    assert load(saved(tmp_path, content.encode(encoding)))[1][-1][0] == ("A fine café",)


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        ([["a", "b"], ["a"], ["b"], []], {}),
        (["a|b", "a", "b", ""], {}),
        (["a, B", "a", "b", ""], {}),
        (["['a' 'b']", '["a"]', "['b']", "[]"], {}),
        (["a b", "a", "b", None], {"label_separator": " "}),
        ([np.array(["b", "a"]), ("a",), ["b", "b"], []], {"task": "multi_label"}),
    ],
)
def test_several_labels_in_a_cell(cells, flags):
    names, found = load([{"text": "Some words", "labels": cell} for cell in cells + cells[1:3]], **flags)
    assert (names, [label for _, label in found[:4]]) == (("a", "b"), [[1, 1], [1, 0], [0, 1], [0, 0]])


def test_several_labels_as_flags_or_fasttext_lines(tmp_path):
    flags = [[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 0]]
    table = saved(tmp_path, as_csv([["id", "text", "Toxic", "rude", "spam"], *([7, "Hm", *row] for row in flags)]))
    assert load(table) == (("Toxic", "rude", "spam"), [(("Hm",), row) for row in flags])
    assert load(table, label_column="spam,toxic")[1][0][1] == [1, 1]
    assert load([{"text": "Hm", "labels": list(map(float, row))} for row in flags])[1] == load(table)[1]
    lines = saved(tmp_path, "__label__a __label__b One\nTwo __label__b\n")
    assert load(lines) == (("a", "b"), [(("One",), [1, 1]), (("Two",), [0, 1])])


def test_a_rare_one_of_several_labels_reaches_every_split():
    rows = [{"text": f"Text {n}", "labels": ["usual", *["rare"] * (n % 20 == 0)]} for n in range(200)]
    corpus = read_corpus("custom", DataArguments(language="en"), {"train": rows})
    assert [corpus.labels(rows).text.sum(0).tolist() for rows in corpus.splits.values()] == [[160, 8], [20, 1], [20, 1]]


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([-1, 0, 1], ("-1", "0", "1")),
        ([-2, -1, 0, 1, 2], ("-2", "-1", "0", "1", "2")),
        (torch.tensor([0, 1]), ("0", "1")),
        (["Billing, refunds", "Other"], ("Billing, refunds", "Other")),
        (["\x1b[31mred", "blue"], ("\\x1b[31mred", "blue")),
    ],
)
def test_labels_that_are_plain_classes(values, names):
    corpus = read([{"text": "Some words", "label": value} for value in [*values] * 3])
    assert (corpus.heads.task.kind, corpus.heads.task.class_names) == ("classification", names)


@pytest.mark.parametrize("parents", [["."], ["train", "dev"]])
def test_a_folder_for_each_class(tmp_path, parents):
    for parent, label, number in product(parents, ["bad", "good"], range(5)):
        (tmp_path / parent / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / parent / label / f"{number}.txt").write_text(f"Text {number}\nis {label}.\n")
        (tmp_path / parent / label / ".DS_Store").write_bytes(b"\0")
    (tmp_path / "README").write_text("Notes")
    corpus = read_corpus("custom", DataArguments(data=str(tmp_path)))
    assert (corpus.heads.task.class_names, corpus.outline.class_sizes) == (("bad", "good"), [5, 5])
    assert all(text.endswith(f"is {corpus.heads.task.class_names[label]}.") for (text,), label in examples(corpus))
