"""Train a tree model on the Stanford Sentiment Treebank: `accelerate launch train_scripts/train_sst.py --help`."""

import sys

from hf_quasitree.cli import run_command

if __name__ == "__main__":
    sys.exit(run_command("train", ["sst", *sys.argv[1:]]))
