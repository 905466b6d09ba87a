"""Coverage-guided fuzzing of one file reader. Not part of the test run, and needs `pip install atheris`.

    python tests/fuzz_readers.py brackets -max_total_time=600

A reader must give its result or a ValueError that names the file, and trees must survive writing and reading.
"""

import logging
import sys
import tempfile
from pathlib import Path

import atheris

from hf_quasitree import read_trees, write_trees
from hf_quasitree.formats import (
    brackets,
    conllu_format,
    delimited,
    headers,
    parent_pointers,
    tables,
    text_files,
    tree_files,
    vector_files,
)
from hf_quasitree.text import tree, tree_building

SEEDS = {
    "brackets": [b"(ROOT (S-1 (NP (DT a) (-NONE- *))\n  (VP b c)))\n(2 -LRB-)\n", b"((a b) (c d))"],
    "conllu": [
        b"# a = b\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n1\ta\t_\t_\t_\t_\t2\tx\t_\t_\n2\tb\t_\t_\t_\t_\t0\ty\t_\t_\n\n"
    ],
    "pointers": [b"2 0 2\n0\n|a b c\nd\n|x y z\nw\n", b"4 5 5 0 4\n|a b c\n|x"],
    "vectors": [b"2 2\na 1.0 -2e1\n. . 3 4\n", b"a 1 2\nb 3 4\n"],
    "tables": [b'title\ntext,label\n"a,""b""\nc",1\nd,0\n', b"1\ta\tb\t3\n", b'{"text": "a"}\n'],
}


def check(reader, folder, content):
    path = folder / "a.parents"
    path.write_bytes(content)
    if reader == "pointers":
        for name, part in zip(("parents", "toks", "rels"), [*content.split(b"|"), b"", b""], strict=False):
            path.with_suffix(f".{name}").write_bytes(part)
    try:
        if reader == "vectors":
            assert len({len(vector) for _, vector in vector_files.read_vectors(path, bool)}) <= 1
            return
        if reader == "tables":
            assert all(row.place for row in tables.read_table(text_files.TextFile.open(path)).rows)
            return
        trees = list(read_trees(path))
    except ValueError as error:
        assert str(folder) in str(error), error
        return
    for each in trees:
        write_trees([each], folder / "copy")
        copy = tree.Tree.join(list(read_trees(folder / "copy")))  # Brackets give each sentence apart.
        assert (copy.parents, copy.word_positions) == (each.parents, each.word_positions)
        if "-NONE-" not in each.labels:
            assert each.binarize().truncate(2).words == each.words[:2]


def main(reader, *flags):
    logging.disable()
    modules = (
        brackets,
        conllu_format,
        parent_pointers,
        delimited,
        headers,
        tables,
        text_files,
        tree_files,
        vector_files,
        tree,
        tree_building,
    )
    for module in modules:
        for function in vars(module).values():
            if hasattr(function, "__code__") and function.__module__ == module.__name__:
                atheris.instrument_func(function)
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[reader]):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([reader, corpus, "-max_len=200", *flags], lambda content: check(reader, Path(work), content))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
