"""Old checkpoints keep loading, and broken ones never answer.

tests/checkpoints/vN holds checkpoints as format N saved them, less their code. They are never regenerated: a new
format gets a new folder.
"""

import json
import shutil

import pytest
import torch
import transformers
from helpers import ROOT
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hf_quasitree import load
from hf_quasitree.packaged import FORMAT_VERSION

FROZEN = ROOT / "tests" / "checkpoints"


@pytest.mark.parametrize("folder", sorted(FROZEN.glob("v*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_frozen_checkpoint_opens_whole_and_gives_its_logits(folder):
    expected = json.loads((folder / "expected.json").read_bytes())
    model, report = AutoModelForSequenceClassification.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    batch = AutoTokenizer.from_pretrained(folder)(*expected["texts"], padding=True, return_tensors="pt")
    for mode in (torch.enable_grad, torch.inference_mode):
        with mode():
            torch.testing.assert_close(model(**batch).logits, torch.tensor(expected["logits"]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("folder", sorted(FROZEN.glob("v*/*")), ids=lambda path: f"{path.parent.name}-{path.name}")
def test_load_gives_a_frozen_checkpoints_answers(folder):
    expected, model = json.loads((folder / "expected.json").read_bytes()), load(folder)
    found = model.predict_proba(list(zip(*expected["texts"], strict=True)))
    assert found == pytest.approx(model.task.probabilities(expected["logits"]), abs=0.002)


def test_every_format_has_frozen_checkpoints_of_every_family():
    for version in range(1, FORMAT_VERSION + 1):
        assert {path.name for path in (FROZEN / f"v{version}").iterdir()} >= {"quasi", "treelstm", "tbcnn", "mcsm"}


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FROZEN / "v1" / "treelstm", tmp_path / "copy")


def edit(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_bytes()), **changes}))


def refusal(command, folder):
    status, output, errors = command("predict", f"--checkpoint={folder}", "Good")
    assert (status, output) == (1, "")
    return errors


def test_a_newer_format_is_refused_by_name(copy, command):
    edit(copy / "config.json", format_version=FORMAT_VERSION + 1)
    assert f"format_version {FORMAT_VERSION + 1}" in refusal(command, copy)


@pytest.mark.parametrize("size", [0, 100, -4])
def test_truncated_weights(copy, command, size):
    (copy / "model.safetensors").write_bytes((copy / "model.safetensors").read_bytes()[:size])
    assert "are damaged" in refusal(command, copy)


@pytest.mark.parametrize("lost", ["head.output.bias", "model.inputs.words.unknown"])
def test_a_missing_weight(copy, command, lost):
    weights = {name: weight.clone() for name, weight in load_file(copy / "model.safetensors").items() if name != lost}
    save_file(weights, copy / "model.safetensors")
    assert lost in refusal(command, copy)


def test_a_pickle_is_never_loaded(copy, command):
    torch.save(load_file(copy / "model.safetensors"), copy / "pytorch_model.bin")
    shutil.copy(copy / "pytorch_model.bin", copy / "adapter_model.bin")
    (copy / "model.safetensors").unlink()
    edit(copy / "config.json", transformers_weights="adapter_model.bin")
    assert "model.safetensors" in refusal(command, copy)


def test_anothers_tokenizer_is_refused_even_at_the_same_size(copy, command):
    words = json.loads((copy / "tokenizer.json").read_bytes())["model"]
    first, second = list(words["vocab"])[-2:]
    words["vocab"][first], words["vocab"][second] = words["vocab"][second], words["vocab"][first]
    edit(copy / "tokenizer.json", model=words)
    assert "does not belong to this model" in refusal(command, copy)
    mixed = {"model": FROZEN / "v1" / "treelstm", "tokenizer": AutoTokenizer.from_pretrained(copy)}
    with pytest.raises(ValueError, match="does not belong to this model"):
        transformers.pipeline("text-classification", **mixed)(["Good", "Not good"], batch_size=2)


def test_a_tokenizer_still_belongs_after_words_are_added(copy):
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(copy), AutoTokenizer.from_pretrained(copy)
    tokenizer.add_tokens(["zyzzyva"])
    model.resize_token_embeddings(len(tokenizer))
    tokenizer.save_pretrained(copy)
    batch = AutoTokenizer.from_pretrained(copy, trust_remote_code=False)("zyzzyva", return_tensors="pt")
    assert batch["input_ids"].item() == len(tokenizer) - 1
    assert model(**batch).logits.isfinite().all()
