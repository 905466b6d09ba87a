"""Train MCSM on Quora's question pairs: `accelerate launch train_scripts/train_qqp.py --help`."""

import sys

from hf_quasitree.cli import run_command

if __name__ == "__main__":
    sys.exit(run_command("train", ["qqp", *sys.argv[1:]]))
