"""Train a tree model on SICK's entailment or relatedness: `accelerate launch train_scripts/train_sick.py --help`."""

import sys

from hf_quasitree.cli import run_command

if __name__ == "__main__":
    sys.exit(run_command("train", ["sick", *sys.argv[1:]]))
