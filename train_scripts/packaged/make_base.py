"""Make the English base that ships inside the package.

    python train_scripts/packaged/make_base.py --text FOLDER --bf16

FOLDER has a `.txt.gz` file for each source, and `SOURCES.tsv` with their credits. Other flags go to
`hf-quasitree distill`.
"""

from __future__ import annotations

import argparse
import csv
from pathlib import Path

from packing import pack

from hf_quasitree.training.distillation_run import distill
from hf_quasitree.training.recipes_custom import ENGLISH_ENCODER

TEXTS = 409_600


def credits(sources: Path) -> str:
    with sources.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    lines = [f"| {row['name']} | {row['repo']} | {row['credit']} | {row['licence']} |\n" for row in rows]
    return "\n## The text\n\n| Source | GitHub repository | Credit | Licence |\n|---|---|---|---|\n" + "".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--text", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("runs/base"), help="An unfinished run there is resumed.")
    arguments, flags = parser.parse_known_args()
    if not (arguments.work / "all_results.json").exists():
        files = map(str, sorted(arguments.text.glob("*.txt.gz")))
        run = [f"--max_train_samples={TEXTS}", f"--output_dir={arguments.work}", "--resume_from_checkpoint=latest"]
        distill([f"--teacher={ENGLISH_ENCODER}", "--text", *files, *run, *flags])
    card = (arguments.work / "README.md").read_text(encoding="utf-8").rstrip()
    pack(arguments.work, "base", f"{card}\n{credits(arguments.text / 'SOURCES.tsv')}")


if __name__ == "__main__":
    main()
