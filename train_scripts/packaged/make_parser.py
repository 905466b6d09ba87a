"""Make the English `builtin` parser that ships inside the package.

    python train_scripts/packaged/make_parser.py --data SST_FOLDER

Needs spaCy with en_core_web_sm and en_core_web_lg.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from hf_quasitree import Tree, read_trees
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.papers.parser_training import agreement, train_parser
from hf_quasitree.parsers.builtin import PARSER_FILE
from hf_quasitree.parsers.spacy_parser import SpacyParser
from hf_quasitree.planning.planner import plan_from_command_line
from hf_quasitree.text.special_tokens import SPECIAL_TOKENS
from hf_quasitree.training.run import choose_run, prepare_data

DATA = "--vectors=spacy:en_core_web_lg --vector_words=7000 --inference_parser=balanced"


def teachers(file: Path) -> tuple[list[Tree], list[Tree]]:
    """SST's own trees, and spaCy's dependencies and noun chunks, so that the parser can serve every model."""
    gold = list(read_trees(file))
    return gold, SpacyParser().parse([tree.words for tree in gold], "dependency", noun_chunks=True)


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    flags.add_argument("--data", type=Path, required=True)
    sst = flags.parse_args().data
    prepared = prepare_data(choose_run(plan_from_command_line("sst", [f"--data={sst}", *DATA.split()])))
    words = prepared.tokenizer.convert_ids_to_tokens(range(len(SPECIAL_TOKENS), len(prepared.tokenizer)))
    lessons = [tree for trees in teachers(sst / "train.txt") for tree in trees]
    parser = train_parser(lessons, "en", words, prepared.vectors)
    for trees in teachers(sst / "dev.txt"):
        print(agreement(parser, trees))
    (packaged_checkpoint() / PARSER_FILE).write_bytes(parser.content)


if __name__ == "__main__":
    main()
