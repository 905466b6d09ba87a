"""Programs written against the first release keep working, and what it saved still opens. See released/README.md."""

import json
import re
import runpy
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, results_of

RELEASED = ROOT / "tests" / "released"
PROGRAM = runpy.run_path(RELEASED / "program.py")
SAVED = json.loads((RELEASED / "expected.json").read_bytes())


@pytest.mark.parametrize("part", PROGRAM["PARTS"], ids=lambda part: part.__name__)
def test_a_program_for_the_first_release_still_works(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    part()


@pytest.mark.parametrize("name", SAVED)
def test_what_the_first_release_saved_is_finished(name, command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "copy"))
    expected = SAVED[name]
    status, _, said = command(*expected["command"].split())
    assert status == 0, said
    results = results_of(tmp_path / "copy" / expected["output_dir"])
    assert (results["data"]["label_names"], results["eval_samples"]) == (expected["labels"], expected["eval_samples"])
    if name.startswith("run"):
        assert re.search(r"Resuming from .*checkpoint-\d", said)
        states = [json.loads(path.read_bytes()) for path in Path(name).glob("*/trainer_state.json")]
        last = max(states, key=lambda state: state["global_step"])
        assert last["log_history"][-1]["eval_loss"] == pytest.approx(expected["eval_loss"], abs=1e-4)
    else:  # A new run starts from random weights, which no release promises, so it need only learn.
        assert results["eval_accuracy"] == expected["eval_accuracy"]
