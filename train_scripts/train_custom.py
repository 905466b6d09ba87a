"""Train on your own file: `accelerate launch train_scripts/train_custom.py --help`."""

import sys

from hf_quasitree.cli import run_command

if __name__ == "__main__":
    sys.exit(run_command("train", ["custom", *sys.argv[1:]]))
