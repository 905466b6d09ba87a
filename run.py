"""`python run.py demo` trains on the sample and predicts. `python run.py test` runs the tests.

Both install what they need, into the active virtual environment or else into a new one, .venv.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SAMPLE = "hf_quasitree/data/samples/intents.tsv"
MESSAGES = ["Hi team, my parcle still isnt here. Thanks, Sam", "can't get into my acount", "You billed me two times"]


def python() -> str:
    if sys.prefix != sys.base_prefix:
        return sys.executable
    executable = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not executable.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    return str(executable)


def module(heading: str, *arguments: str) -> None:
    print(f"\n== {heading}", flush=True)
    if status := subprocess.call([python(), "-m", *arguments], cwd=ROOT):
        sys.exit(status)


def demo() -> None:
    module("Installing", "pip", "install", "--quiet", "--editable", ".")
    train = ["train", "custom", SAMPLE, "--output_dir=out/demo", "--overwrite_output_dir"]
    module("Training on 180 messages to a shop", "hf_quasitree", *train)
    module("What it says of new ones", "hf_quasitree", "predict", "--checkpoint=out/demo", "--format=table", *MESSAGES)


def test() -> None:
    """A worker for each core, but at most four, since each takes gigabytes. `-n 0` runs all in one process."""
    module("Installing", "pip", "install", "--quiet", "--editable", ".[test]")
    module("Testing", "pytest", "--numprocesses=logical", "--maxprocesses=4", "--dist=worksteal", *sys.argv[2:])


if __name__ == "__main__":
    command = {"demo": demo, "test": test}.get("".join(sys.argv[1:2]))
    sys.exit(command() if command else __doc__)
