"""Peak memory and processor time of preparing and of predicting, at a tenth of a million rows and at a million.

Writes a table into docs/results.md. Memory is the process's own, without the files that it maps from the cache,
which the system can drop at any time. Linux only, since only there is that figure cheap to read.
"""

from __future__ import annotations

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from hf_quasitree.data.sources import SAMPLES

from .runs import read_results, write_results, write_table

SIZES = (100_000, 1_000_000)


def write_rows(path: Path, size: int) -> None:
    """Nearly all distinct texts of four words from the sample."""
    words, draw = (SAMPLES / "sentiment.tsv").read_text(encoding="utf-8").replace(".", "").split(), random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        file.write("text\tlabel\n")
        file.writelines(f"{' '.join(draw.choices(words, k=4))}\t{row % 5}\n" for row in range(size))


def measure(folder: Path, *arguments: str) -> dict[str, float]:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "HF_DATASETS_CACHE": str(folder / "cache")}
    process = psutil.Popen(
        [sys.executable, "-m", "hf_quasitree", *arguments], env=environment, stdout=subprocess.DEVNULL
    )
    peak, before = 0, os.times()
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"hf-quasitree {arguments[0]} failed with status {process.returncode}.")
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return {"megabytes": peak / 1e6, "seconds": seconds}


def write_tables() -> None:
    results = read_results("memory") or {}
    cell = "{megabytes:,.0f} MB, {seconds:,.0f} s".format_map
    rows_of_table = [[name, *map(cell, runs.values())] for name, runs in results.items()]
    write_table("memory", ["On one core", *(f"{size:,} rows" for size in SIZES)], rows_of_table, page="performance")


def main() -> None:
    results: dict[str, dict[str, dict[str, float]]] = {"Prepare": {}, "Predict": {}}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder, rows = Path(name), Path(name, "rows.tsv")
            write_rows(rows, size)
            sample = SAMPLES / "sentiment.tsv"
            prepare = "train sst --prepare_only --parser=balanced --vectors=random --preprocessing_num_workers=1"
            files = [f"--train_file={rows}", f"--validation_file={sample}", f"--output_dir={folder / 'out'}"]
            results["Prepare"][f"{size:,}"] = measure(folder, *prepare.split(), *files)
            results["Predict"][f"{size:,}"] = measure(folder, "predict", f"--file={rows}")
    write_results("memory", results)
    write_tables()


if __name__ == "__main__":
    main()
