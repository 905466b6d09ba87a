"""Publishing with the real client, to a stand-in Hub. The client reads its address at import, so it runs apart."""

import json
import shutil

import pytest
import transformers
from helpers import LIKE_THE_BASE, ROOT, SAVE_AND_LOAD_AGAIN, WITHOUT_THE_PACKAGE, results_of, run_python, tiny
from huggingface_hub import ModelCard
from stand_in_hub import TOKEN, StandInHub, card_problem

from hf_quasitree.publishing.cards import make_card
from hf_quasitree.storage.folders import files_to_write

PAIR = {"text": "How do I learn Go?", "text_pair": "How can I study Go?"}
PUBLISH = """
import contextlib, io, json, os, sys
import transformers as hf
import hf_quasitree
from hf_quasitree_launcher import main

def command(*arguments):
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        return main(arguments), errors.getvalue().strip().rpartition("\\n")[2]

trees, pairs = sys.argv[1:]
said = {"command": command("publish", trees, "me/trees", "--private", "--license=mit", "--language=en-GB")}
for auto in (hf.AutoModelForSequenceClassification, hf.AutoTokenizer, hf.AutoProcessor):
    auto.from_pretrained(pairs).push_to_hub("me/pairs")
small = "--data=sample --max_steps=1 --config_overrides=embedding_size=4,hidden_size=4".split()
said["training"] = command("train", "sst", *small, "--output_dir=trained", "--push_to_hub")
model, tokenizer = (auto.from_pretrained(trees) for auto in (hf.AutoModelForSequenceClassification, hf.AutoTokenizer))
settings = hf.TrainingArguments("own-loop", hub_token=os.environ["HF_TOKEN"], use_cpu=True)
hf_quasitree.QuasiTreeTrainer(model, settings, processing_class=tokenizer).push_to_hub()
said["public"] = command("publish", trees, "me/pairs", "--private")
said["card"] = command("publish", trees, "me/invalid", "--language=English")
os.environ["HF_TOKEN"] = "hf_read_only"
said["refused"] = command("publish", trees, "me/other")
del os.environ["HF_TOKEN"]
said["no token"] = command("publish", trees, "me/other")
print(json.dumps(said))
"""


@pytest.fixture(scope="module")
def hub():
    with StandInHub() as server:
        yield server
        server.shutdown()


def client(hub, home):
    settings = {"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1", "HF_QUASITREE_DEBUG": ""}
    caches = {"HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub"), "HF_MODULES_CACHE": str(home / "modules")}
    return {**settings, **caches, "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


@pytest.fixture(scope="module")
def said(hub, train, tmp_path_factory):
    work = tmp_path_factory.mktemp("publishing")
    trees = shutil.copytree(train("sst"), work / "trees")
    for stray in ("training_args.bin", "train.csv", "notes.py", "report.html", "mislabelled.csv"):
        (trees / stray).write_text("private")
    output = run_python("-c", PUBLISH, trees, train("qqp", "--recipe=paper"), cwd=work, **client(hub, work / "home"))
    return json.loads(output.splitlines()[-1])


@pytest.mark.slow
def test_published_repos_load_side_by_side_without_the_package_and_then_offline(hub, said, train, tmp_path):
    assert said["command"][0] == said["training"][0] == 0, said
    code = f"""{WITHOUT_THE_PACKAGE}
models = [hf.pipeline("text-classification", model=f"me/{{name}}", trust_remote_code=True) for name in sys.argv[1:]]
print(json.dumps([model([{PAIR} if model.tokenizer.pairs else "Not bad."]) for model in models]))
"""
    names, environment = ("trees", "pairs", "trained", "own-loop"), client(hub, tmp_path)
    online, offline = (
        run_python("-c", code, *names, cwd=tmp_path, HF_HUB_OFFLINE=flag, **environment) for flag in "01"
    )
    trees, pairs, *_ = json.loads(online)
    assert online == offline
    for (answer,), folder, text in ((trees, train("sst"), "Not bad."), (pairs, train("qqp", "--recipe=paper"), PAIR)):
        assert [answer] == [pytest.approx(transformers.pipeline("text-classification", model=folder)([text])[0])]


@pytest.fixture(scope="module")
def pushed(hub, tmp_path_factory):
    """The model and the tokenizer that `save_pretrained` has pushed to me/default."""
    work = tmp_path_factory.mktemp("pushing")
    model, tokenizer = tiny(**LIKE_THE_BASE, parser="chain")
    for part in (model, tokenizer):
        part.save_pretrained(work / "local")
    push = """
import hf_quasitree as hq
for kind in (hq.QuasiTreeForSequenceClassification, hq.QuasiTreeProcessor):
    kind.from_pretrained("local").save_pretrained("pushed", push_to_hub=True, repo_id="me/default")
"""
    run_python("-c", push, cwd=work, **client(hub, work / "home"))
    return model, tokenizer


@pytest.mark.slow
def test_a_model_that_is_pushed_as_it_is_saved_comes_back_every_way(hub, pushed, tmp_path):
    model, tokenizer = pushed
    with_the_engine = """
import json, sys, hf_quasitree
print(json.dumps([hf_quasitree.load("me/default").predict_proba("Not bad")[0].tolist(), "torch" in sys.modules]))
"""
    options = {"cwd": tmp_path, **client(hub, tmp_path / "home")}
    expected = model(**tokenizer("Not bad", return_tensors="pt")).logits[0]
    saved_again = run_python("-c", SAVE_AND_LOAD_AGAIN, "me/default", "Not bad", **options).splitlines()[-1]
    assert json.loads(saved_again) == pytest.approx(expected.tolist(), abs=1e-5)
    for offline in "01":
        found = json.loads(run_python("-c", with_the_engine, HF_HUB_OFFLINE=offline, **options))
        assert found == [pytest.approx(expected.softmax(0).tolist(), abs=0.002), False]


def test_only_checkpoint_files_go_up(hub, said, pushed, session_folder):
    code = {name for name in files_to_write(prepared=False) if name.endswith(".py")}
    data = "README.md all_results.json config.json model.safetensors parser.safetensors processor_config.json"
    for repo, files in hub.repos.items():
        assert files.keys() <= {
            *code,
            *data.split(),
            "tokenizer.json",
            "tokenizer_config.json",
            "modules.json",
            "sentence_bert_config.json",
        }, repo
        for secret in (TOKEN, session_folder.name, str(ROOT)):
            assert not [name for name, content in files.items() if secret.encode() in content]


def test_the_card_gets_the_repo_licence_and_language(hub, said):
    card = ModelCard(hub.repos["me/trees"]["README.md"].decode())
    assert (card.data.license, card.data.language, hub.private["me/trees"]) == ("mit", "en", True)
    assert card.data["language_bcp47"] == ["en-GB"]
    assert 'model="me/trees"' in card.text
    assert card.data.eval_results


@pytest.mark.parametrize(
    ("case", "message"), [("public", "exists and is public"), ("refused", "may write"), ("no token", "hf auth login")]
)
def test_a_refusal_is_one_clear_line(said, case, message):
    assert said[case][0] == 1
    assert message in said[case][1]


def test_a_card_that_the_hub_refuses_leaves_no_empty_repo(hub, said):
    assert (said["card"][0], "ISO 639" in said["card"][1], "me/invalid" in hub.repos) == (1, True, False)


def test_a_script_is_no_part_of_the_cards_language(train):
    results = results_of(train("sst"))
    results["data"]["language"] = "zh-hans"
    card = make_card(results)
    assert (card.data.language, card.data["language_bcp47"], card_problem(str(card))) == ("zh", ["zh-hans"], None)


@pytest.mark.slow
def test_a_dropped_connection_leaves_the_checkpoint_whole(train, tmp_path):
    folder = train("sst")
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    code = "import sys, hf_quasitree_launcher as l; sys.stderr = sys.stdout; print(l.main(sys.argv[1:]))"
    with StandInHub() as hub:
        hub.drops_commits = True
        output = run_python("-c", code, "publish", folder, "me/dropped", cwd=tmp_path, **client(hub, tmp_path))
        hub.shutdown()
    *_, message, status = output.splitlines()
    assert (status, "me/dropped was not published" in message) == ("1", True)
    assert before == {path: path.read_bytes() for path in folder.glob("*.*")}


def test_a_dry_run_lists_the_files_and_sends_nothing(train, command, monkeypatch):
    monkeypatch.setattr("huggingface_hub.HfApi", None)
    status, listed, _ = command("publish", train("sst"), "me/trees", "--dry_run")
    assert status == 0
    assert {"model.safetensors", "README.md", "modeling_quasitree.py"} <= set(listed.split())
    assert "checkpoint" not in listed


def test_names_stay_text_on_a_card(train):
    results = results_of(train("sst"))
    name = "yes: {{ 7 * 7 }} <b>|\n---\n[a](b)"
    results["data"].update(name=name, label_names=[name, "no"])
    card = ModelCard(str(make_card(results)))
    assert card.data.eval_results[0].dataset_name == name
    assert "{{ 7 &#42; 7 }} &#60;b&#62;&#124; --- &#91;a&#93;(b), no |" in card.text


@pytest.mark.parametrize("path", sorted((ROOT / "model_cards").glob("*.md")), ids=lambda path: path.stem)
def test_the_real_runs_cards_are_current(path):
    from benchmarks.papers.cards import CARDS, card_of

    assert path.read_text(encoding="utf-8") == card_of(CARDS[path.stem])
