"""No run destroys work: the user's own files, an earlier model, or a run that it resumes."""

import errno
import itertools
import json
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import transformers
from helpers import ROOT, results_of, tiny

from hf_quasitree.evaluation.report import REPORT_FILES
from hf_quasitree.storage.folders import locked, our_files, swapped_in
from hf_quasitree.storage.markers import whole_copy

SMALL = "--vectors=random --parser=balanced --config_overrides=embedding_size=4,hidden_size=4 --skip_baselines"
WRITES = ("open", "os.rename", "os.remove", "os.link", "os.mkdir", "os.rmdir", "os.chmod")
watchers = []
sys.addaudithook(lambda event, _: watchers and event in WRITES and watchers[-1]())


@contextmanager
def before_every_write(action):
    def act():
        watchers.append(lambda: None)  # The action's own reading is not watched.
        try:
            action()
        finally:
            watchers.pop()

    watchers.append(act)
    try:
        yield
    finally:
        watchers.pop()


def contents(folder):
    """Of the files that a loader or the user would see."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path.as_posix(): (folder / path).read_bytes() for path in files if not path.parts[0].startswith(".hf-")}


OLD = {"config.json": b"old", "model.safetensors": b"old", "old.py": b"old", "notes/mine.txt": b"mine"}
NEW = {"config.json": b"new", "model.safetensors": b"new", "new.py": b"new", "notes/mine.txt": b"mine"}


def old_folder(folder):
    (folder / "notes").mkdir(parents=True)
    for name, content in OLD.items():
        (folder / name).write_bytes(content)
    return folder


def save_new(folder):
    with swapped_in(folder, outdated=["old.py"]) as stage:
        for name in ("config.json", "model.safetensors", "new.py"):
            (stage / name).write_bytes(b"new")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot exchange two folders")
def test_a_kill_at_any_point_leaves_the_old_files_or_the_new(tmp_path):
    folder, states = old_folder(tmp_path / "model"), []
    with before_every_write(lambda: states.append(contents(folder))):
        save_new(folder)
    assert [state for state, _ in itertools.groupby(states)] == [OLD, NEW]
    assert sorted(path.name for path in tmp_path.rglob(".*")) == []


def test_where_folders_cannot_be_exchanged_no_mixture_loads_and_one_model_is_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := old_folder(tmp_path / "model"))

    def check():
        state, aside = contents(folder), contents(folder / ".hf-quasitree-saved")
        assert state in (OLD, NEW) or ("config.json" not in state and {**aside, "notes/mine.txt": b"mine"} == NEW)

    with before_every_write(check):
        save_new(folder)
    assert contents(folder) == NEW


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot exchange two folders")
def test_a_failure_of_any_write_leaves_the_old_files_or_the_new(tmp_path):
    for failing in itertools.count():
        folder, numbers = old_folder(tmp_path / str(failing)), itertools.count()

        def fail(numbers=numbers, failing=failing):
            if next(numbers) >= failing:
                raise OSError(errno.ENOSPC, "No space left on device")

        try:
            with before_every_write(fail):
                save_new(folder)
        except OSError as error:
            assert "is the disk full" in str(error)
        assert contents(folder) in (OLD, NEW)
        save_new(folder)
        assert contents(folder) == NEW
        if next(numbers) <= failing:
            break
    assert failing > 10


@pytest.fixture
def train_on(command, tmp_path):
    def train_on(flags="", labels=("happy", "sad"), things="abcdefghijkl"):
        rows = (
            f"Room {thing} was {word},{label}"
            for thing in things
            for word, label in zip(("nice", "cold"), labels, strict=True)
        )
        (tmp_path / "rows.csv").write_text("\n".join(["text,label", *rows]))
        options = f"{SMALL} --num_train_epochs=2 {flags}".split()
        status, _, errors = command(
            "train", "custom", tmp_path / "rows.csv", *options, "--output_dir", tmp_path / "out"
        )
        return "" if status == 0 else errors.splitlines()[-1]

    return train_on


@pytest.mark.parametrize("name", ["README.md", "config.json", "text_tree.py", "checkpoint-5/config.json"])
def test_the_users_own_files_are_never_replaced(name, train_on, tmp_path):
    (tmp_path / "out" / name).parent.mkdir(parents=True)
    (tmp_path / "out" / name).write_text("mine")
    assert "is not from hf_quasitree" in train_on("--overwrite_output_dir")
    assert contents(tmp_path / "out") == {name: b"mine"}


@pytest.mark.slow
def test_overwriting_removes_all_of_the_old_model_and_nothing_else(train_on, tmp_path):
    out = shutil.copytree(ROOT / "tests" / "checkpoints" / "v1" / "quasi", tmp_path / "out")
    for name, code in {"modeling_quasitree.py": "from .forest import Forest", "forest.py": "", "tree.py": ""}.items():
        (out / name).write_text(code)
    assert train_on("--overwrite_output_dir") == ""
    assert {path.name for path in out.glob("*.*")} - our_files(out) - {*REPORT_FILES} == {"expected.json", "tree.py"}
    assert not (out / "forest.py").exists() and not (out / "parser.safetensors").exists()

    assert train_on("--overwrite_output_dir --prepare_only") == ""
    assert not [*out.glob("checkpoint-*"), *out.glob("model*.safetensors"), *out.glob("config.json"), *out.glob("*.md")]
    assert not any((out / name).exists() for name in REPORT_FILES)
    assert "holds prepared data" in train_on()
    assert train_on("--overwrite_output_dir") == ""
    assert not [*out.glob("prepared.json"), *out.glob("train")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize(
    ("flags", "file"),
    [
        ("--save_strategy=no --load_best_model_at_end=false", "model.safetensors"),
        ("", "model.safetensors"),
        ("", "optimizer.pt"),
    ],
)
@pytest.mark.slow
def test_a_full_disk_is_one_line_and_leaves_the_old_model(flags, file, train_on, tmp_path, monkeypatch):
    import resource

    assert train_on("--save_total_limit=2") == ""
    before = {name: content for name, content in contents(tmp_path / "out").items() if "/" not in name}
    limit = next((tmp_path / "out").glob(f"*/{file}")).stat().st_size - 100
    original, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    fill_disk = lambda *_, **__: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, original[1]))  # noqa: E731
    monkeypatch.setattr("transformers.DefaultFlowCallback.on_train_begin", fill_disk)
    try:
        message = train_on(f"--overwrite_output_dir --seed=1 {flags}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original)
        signal.signal(signal.SIGXFSZ, handler)
    assert "is the disk full?" in message
    assert before.items() <= contents(tmp_path / "out").items()


def test_a_failed_save_model_leaves_the_old_model(tmp_path, monkeypatch):
    from hf_quasitree import QuasiTreeTrainer

    model, tokenizer = tiny()
    trainer = QuasiTreeTrainer(model, transformers.TrainingArguments(tmp_path), processing_class=tokenizer)
    trainer.save_model()
    before = contents(tmp_path)
    model.head.output.bias.data += 1
    monkeypatch.setattr("torch.save", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trainer.save_model()
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_resume_refuses_another_run_and_names_the_change(train_on, tmp_path):
    """Each of its things is in two texts, so only a run that keeps rare words has them in its vocabulary."""
    assert train_on("--save_total_limit=2 --keep_rare_words") == ""
    for path in (tmp_path / "out").glob("*.*"):
        path.unlink()
    assert "--keep_rare_words changed" in train_on("--resume_from_checkpoint=latest --keep_rare_words=false")
    resume = "--resume_from_checkpoint=latest"  # The plan has --keep_rare_words.
    assert "labels changed from ['happy', 'sad'] to ['glad', 'sad']" in train_on(resume, labels=("glad", "sad"))
    assert "training rows changed" in train_on(resume, labels=("sad", "happy"))
    assert "vocab_size changed" in train_on(resume, things="mnopqrstuvwx")
    assert "--learning_rate changed from 0.003 to 0.5" in train_on(f"{resume} --learning_rate=0.5")
    assert "hidden_size changed from 4 to 5" in train_on(f"{resume} --config_overrides=embedding_size=4,hidden_size=5")
    assert train_on(f"{resume} --num_train_epochs=3") == ""
    assert results_of(tmp_path / "out")["epoch"] == 3


@pytest.mark.slow
def test_a_resumed_run_keeps_a_default_that_has_changed_since(command, tmp_path, monkeypatch):
    flags = ["train", "custom", ROOT / "hf_quasitree/data/samples/intents.tsv", "--eval_strategy=epoch"]
    flags += ["--save_total_limit=9", "--skip_baselines"]
    assert command(*flags, "--output_dir", tmp_path / "whole")[0] == 0
    shutil.copytree(tmp_path / "whole" / "checkpoint-5", tmp_path / "cut" / "checkpoint-5")
    monkeypatch.setattr("hf_quasitree.planning.recipes._TINY", 0)  # Which changes the rates and the dropout.
    assert command(*flags, "--output_dir", tmp_path / "cut", "--resume_from_checkpoint=latest")[0] == 0
    assert command(*flags, "--output_dir", tmp_path / "new")[0] == 0
    whole, resumed, new = (results_of(tmp_path / name)["eval_loss"] for name in ("whole", "cut", "new"))
    assert resumed == whole != new


def test_a_run_of_the_first_release_refuses_another_rate(command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "tests" / "released", tmp_path / "copy"))
    arguments = json.loads((tmp_path / "copy" / "expected.json").read_bytes())["run-custom"]["command"].split()
    assert "--learning_rate changed from 0.03 to 0.5" in command(*arguments, "--learning_rate=0.5")[2]


def test_a_second_run_or_export_into_a_folder_is_refused(train_on, command, tmp_path):
    with locked(tmp_path / "out"), ThreadPoolExecutor() as elsewhere:
        assert "Another run is writing to" in elsewhere.submit(train_on).result()
        assert (
            "Another run is writing to"
            in elsewhere.submit(command, "export", "--output_dir", tmp_path / "out").result()[2]
        )
    assert train_on() == ""


@pytest.mark.parametrize("marker", ["config.json", "exported.json"])
@pytest.mark.parametrize("from_inside", [False, True])
def test_after_a_kill_one_whole_copy_is_found_and_the_next_save_starts_from_it(
    tmp_path, monkeypatch, marker, from_inside
):
    def save(folder, content):
        with swapped_in(folder) as stage:
            for name in (marker, "a", "z"):
                (stage / name).write_bytes(content)

    save(folder := tmp_path / "model", b"old")
    monkeypatch.chdir(folder if from_inside else tmp_path)
    kills = []
    with before_every_write(lambda: kills.append(shutil.copytree(folder, tmp_path / f"kill{len(kills)}"))):
        save(folder, b"new")
    assert len(kills) > 5
    for killed in kills:
        found = contents(whole_copy(killed))
        assert found in [dict.fromkeys([marker, "a", "z"], content) for content in (b"old", b"new")]
        with locked(killed):
            assert contents(killed) == found


@pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")
def test_a_finished_run_leaves_only_what_is_needed_with_the_users_umask(train_on, tmp_path):
    assert train_on() == ""
    assert [path.name for path in (tmp_path / "out").iterdir() if path.is_dir() or path.name[0] == "."] == []
    assert {path.stat().st_mode for path in (tmp_path / "out").iterdir()} == {(tmp_path / "rows.csv").stat().st_mode}
