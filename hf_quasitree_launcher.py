"""The `hf-quasitree` command. It imports only the command that is asked for."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from importlib import import_module, metadata

COMMANDS = {
    "train": "train a model on sst, sick, qqp or your own data, or a retriever or a reranker",
    "distill": "make a base to train from, out of a sentence encoder and plain text",
    "predict": "label texts, pairs or a file",
    "duplicates": "group the rows of a file that say the same, or match them against another",
    "topics": "group the messages of a file by what they are about",
    "evaluate": "score a checkpoint on a labelled file, or compare it with another",
    "explain": "show each phrase's label, or how a pair was matched",
    "export": "write a checkpoint as ONNX or JavaScript, to run with no torch",
    "publish": "put a checkpoint on the Hub",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="hf-quasitree", description=metadata.metadata("hf_quasitree")["Summary"])
    parser.add_argument("--version", action="version", version=metadata.version("hf_quasitree"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    chosen, rest = parser.parse_known_args(argv)
    return import_module("hf_quasitree.cli").run_command(chosen.command, rest)
