"""Loading trained checkpoints, with and without this package."""

import json
import re
import shutil

import pytest
import torch
import transformers
from helpers import (
    LIKE_THE_BASE,
    OTHERS,
    ROOT,
    SAVE_AND_LOAD_AGAIN,
    TEXTS,
    WITHOUT_THE_PACKAGE,
    needs_downloads,
    run_python,
    tiny,
)

import hf_quasitree

LOAD_EVERY_WAY = (
    WITHOUT_THE_PACKAGE
    + """
answers = []
for folder, inputs in json.loads(sys.argv[1]):
    autos = (hf.AutoConfig, hf.AutoModel, hf.AutoModelForSequenceClassification, hf.AutoTokenizer, hf.AutoProcessor)
    classes = [type(auto.from_pretrained(folder, trust_remote_code=True)).__name__ for auto in autos]
    classify = hf.pipeline("text-classification", model=folder, trust_remote_code=True)
    answer = {"classes": classes, "one": classify(inputs[0]), "all": classify(inputs, batch_size=3, top_k=None)}
    if isinstance(inputs[0], str):
        answer["states"] = hf.pipeline("feature-extraction", model=folder, trust_remote_code=True)(inputs, batch_size=3)
    answers.append(answer)
print(json.dumps(answers))
"""
)
PAIRS = [{"text": text, "text_pair": other} for text, other in zip(TEXTS, OTHERS, strict=True)]


@pytest.mark.slow
def test_every_auto_class_and_pipeline_works_with_only_torch_and_transformers(train, tmp_path):
    runs = [
        (train("sst"), TEXTS),
        (train("qqp", "--recipe=paper"), PAIRS),
        (train("sick", "--task=relatedness"), PAIRS),
    ]
    request = json.dumps([(str(folder), inputs) for folder, inputs in runs])
    answers = json.loads(run_python("-c", LOAD_EVERY_WAY, request, cwd=tmp_path).splitlines()[-1])
    for (folder, inputs), answer, family in zip(runs, answers, ("QuasiTree", "MCSM", "QuasiTree"), strict=True):
        models = [family + name for name in ("Config", "Model", "ForSequenceClassification")]
        assert answer["classes"] == [*models, "QuasiTreeTokenizer", "QuasiTreeProcessor"]
        model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        batch = tokenizer(TEXTS, None if inputs is TEXTS else OTHERS, padding=True, return_tensors="pt")
        logits = model(**batch).logits
        scores = [
            [{e["label"]: e["score"] for e in row}[name] for name in model.config.id2label.values()]
            for row in answer["all"]
        ]
        torch.testing.assert_close(
            torch.tensor(scores), logits if logits.shape[1] == 1 else logits.softmax(1), atol=1e-5, rtol=0
        )
        assert answer["all"][0][0]["label"] in str(answer["one"])
        for row, (states,) in enumerate(answer.get("states", ())):
            size = int(batch["attention_mask"][row].sum())
            torch.testing.assert_close(
                torch.tensor(states)[:size], model.model(**batch)[0][row, :size], atol=1e-5, rtol=0
            )


@pytest.mark.slow
def test_a_checkpoint_is_loaded_saved_and_loaded_again_with_the_package_absent(tmp_path):
    model, tokenizer = tiny(**LIKE_THE_BASE, parser="chain")
    for part in (model, hf_quasitree.QuasiTreeProcessor(tokenizer)):
        part.save_pretrained(tmp_path / "first")
    found = json.loads(run_python("-c", SAVE_AND_LOAD_AGAIN, "first", "Not bad", cwd=tmp_path).splitlines()[-1])
    assert found == pytest.approx(model(**tokenizer("Not bad", return_tensors="pt")).logits[0].tolist(), abs=1e-5)
    first, again = (
        {file.name: file.read_bytes() for file in tmp_path.glob(f"{name}/*.py")} for name in ("first", "again")
    )
    assert "text_words.py" in first
    assert again == first


def test_with_the_package_no_remote_code_is_needed(train):
    folder = train("sst")
    classify = transformers.pipeline("text-classification", model=folder)
    assert type(classify.model) is hf_quasitree.QuasiTreeForSequenceClassification
    assert type(transformers.AutoProcessor.from_pretrained(folder)) is hf_quasitree.QuasiTreeProcessor
    assert classify(classify.tokenizer.parse(TEXTS), batch_size=2) == classify(TEXTS, batch_size=2)
    assert set(classify.model.config.label2id) == {"very negative", "negative", "neutral", "positive", "very positive"}


def test_single_texts_and_pairs_are_not_confused(train):
    match = transformers.pipeline("text-classification", model=train("qqp", "--recipe=paper"))
    assert match([("a", "b")]) == match([{"text": "a", "text_pair": "b"}])
    with pytest.raises(ValueError, match="compares two texts"):
        match("a")
    with pytest.raises(ValueError, match="reads single texts"):
        transformers.pipeline("text-classification", model=train("sst"))(PAIRS[0])


def test_a_checkpoint_holds_no_local_path(train):
    folder = train("sst")
    for file in [*folder.glob("*.json"), folder / "README.md"]:
        assert folder.parent.name not in file.read_text(encoding="utf-8"), file


def test_the_cards_snippet_runs_and_its_metadata_is_the_runs(train, capsys):
    from huggingface_hub import ModelCard

    folder = train("qqp", "--recipe=paper")
    card, results = ModelCard.load(folder / "README.md"), json.loads((folder / "all_results.json").read_bytes())
    assert {entry.metric_type: entry.metric_value for entry in card.data.eval_results}["accuracy"] == results[
        "test_accuracy"
    ]
    exec(card.text.split("```")[1].removeprefix("python").replace('"FOLDER_OR_REPO"', repr(str(folder))))
    assert re.search("'label': '(different|duplicate)'", capsys.readouterr().out)


def test_a_lost_or_damaged_parser_is_never_replaced_silently(train, tmp_path):
    shutil.copytree(train("sst"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "parser.safetensors").write_bytes(b"cut short")
    with pytest.raises(ValueError, match=r"parser\.safetensors is damaged"):
        transformers.AutoTokenizer.from_pretrained(tmp_path)
    (tmp_path / "parser.safetensors").unlink()
    with pytest.raises(ValueError, match=r"lost its parser\.safetensors"):
        transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path, parser="balanced")("Good")["parents"] == [0]


@pytest.fixture
def compiled_code(made_once):
    """A cache that starts with what this checkout has compiled. It serves only a copy with the very same source."""

    def fill(folder):
        hf_quasitree.load().predict("Good")
        (folder / "hf_quasitree").mkdir()
        for path in (ROOT / "hf_quasitree").rglob("*.nbc"):
            shutil.copy(path, folder / "hf_quasitree")

    return made_once("compiled code", fill)


@needs_downloads
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_an_installed_copy_runs_the_readmes_job_elsewhere(source, compiled_code, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run_python("-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    run_python("-m", "pip", "install", "--no-deps", "--target=site", requirement, cwd=tmp_path)
    job = """
import hf_quasitree, hf_quasitree_launcher as launcher
assert launcher.main("train sst --data sample --num_train_epochs 1".split()) == 0
print(hf_quasitree.__file__, launcher.__file__)
assert launcher.main(["predict", "--checkpoint=out/sst", "Good"]) == 0
assert launcher.main(["predict", "A wonderful film."]) == 0
"""
    settings = {"PYTHONPATH": str(tmp_path / "site"), "NUMBA_CACHE_DIR": str(compiled_code)}
    *_, files, ours, packaged = run_python("-c", job, cwd=tmp_path, **settings).splitlines()
    assert files.count(str(tmp_path / "site")) == 2
    (expected,) = transformers.pipeline("text-classification", model=tmp_path / "out" / "sst")("Good")
    assert {name: json.loads(ours)[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert json.loads(packaged)["label"].endswith("positive")
