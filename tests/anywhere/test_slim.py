"""The slim install, made with plain pip outside the checkout, and the serving guide's HTTP service."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import urllib.request
import venv
from contextlib import contextmanager

import pytest
from helpers import READ_ONLY, ROOT, needs_downloads
from javascript import SAMPLES

from hf_quasitree import load, topics

SOURCES = ["hf_quasitree", "hf_quasitree_launcher.py", "slim", "pyproject.toml", "README.md", "LICENSE"]
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, cwd):
    return subprocess.run(list(map(str, command)), cwd=cwd, env=ENVIRONMENT, capture_output=True, encoding="utf-8")


def output_of(*command, cwd):
    done = run(*command, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


def bytes_in(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*"))


def install(folder, way):
    """Into `folder/venv`, from a copy of the source that is then removed."""
    source = folder / "source"
    source.mkdir()
    for name in SOURCES:
        copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
        copy(ROOT / name, source / name)
    if way == "wheel":  # `build` makes it from an sdist.
        output_of(sys.executable, "-m", "build", "--outdir", folder / "dist", source / "slim", cwd=folder)
        (target,) = (folder / "dist").glob("*.whl")
    else:
        shutil.copy(ROOT / ".gitignore", source)
        for arguments in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit --message Source"):
            output_of("git", *arguments.split(), cwd=source)
        target = f"git+{source.as_uri()}#subdirectory=slim"

    venv.create(folder / "venv", with_pip=True)
    empty = bytes_in(folder / "venv")
    done = run(folder / "venv" / SCRIPTS / "pip", "install", target, cwd=folder)
    assert done.returncode == 0, done.stderr
    (folder / "install.json").write_text(json.dumps([done.stderr, bytes_in(folder / "venv") - empty]))
    source.rename(folder / "out of reach")


@pytest.fixture(scope="module")
def slim(made_once):
    """The folder of a new environment's programs."""
    return lambda way="wheel": made_once(f"slim {way}", lambda folder: install(folder, way)) / "venv" / SCRIPTS


def test_its_versions_are_the_whole_packages():
    tomllib = pytest.importorskip("tomllib")
    whole, slim = (tomllib.loads((path / "pyproject.toml").read_text())["project"] for path in (ROOT, ROOT / "slim"))
    assert set(slim.pop("dependencies")) < set(whole["dependencies"])
    assert slim.pop("version") == f"{whole['version']}+slim"
    assert slim.items() <= whole.items()


@needs_downloads
@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_pip_installs_it_in_500_megabytes_with_no_torch_and_no_complaint(way, slim, tmp_path):
    programs = slim(way)
    complaints, size = json.loads((programs.parents[1] / "install.json").read_bytes())
    assert not re.search("(?i)error|conflict|incompatible|deprecat", complaints)
    assert size <= 500e6
    assert "No broken requirements" in output_of(programs / "pip", "check", cwd=tmp_path)
    installed = output_of(programs / "pip", "freeze", cwd=tmp_path)
    assert "numba==" in installed and not re.search("torch|transformers|datasets", installed)
    assert output_of(programs / "hf-quasitree", "--version", cwd=tmp_path).endswith("+slim\n")
    answer = json.loads(output_of(programs / "hf-quasitree", "predict", "A wonderful film.", cwd=tmp_path))
    assert answer["label"] == "very positive"


@needs_downloads
@pytest.mark.slow
def test_it_predicts_searches_and_finds_topics_as_the_whole_package_does(slim, trained, tmp_path):
    program = """
import json, sys
from hf_quasitree import Index, load, topics
Index(["How do I reset my password?", "Where is my parcel?"]).save("index")
(hits,) = Index.load("index").search(["I forgot my password"])
found = topics(open(sys.argv[2], encoding="utf-8").read().splitlines())
print(json.dumps([load(sys.argv[1]).predict("Fly to Rome")[0]["label"], hits[0]["text"], found.labels]))
"""
    inbox = SAMPLES / "inbox.txt"
    found = json.loads(output_of(slim() / "python", "-c", program, trained("assistant"), inbox, cwd=tmp_path))
    label = load(trained("assistant")).predict("Fly to Rome")[0]["label"]
    assert found == [label, "How do I reset my password?", topics(inbox.read_text("utf-8").splitlines()).labels]

    for arguments in (
        ["predict", "--checkpoint", trained("shop"), "--file", SAMPLES / "intents.tsv", "--output", "labels.csv"],
        ["topics", inbox, "--output", "topics.csv", "--report", "topics.html"],
        ["export", "--format", "js", "--checkpoint", trained("shop"), "--output_dir", "js"],
    ):
        output_of(slim() / "hf-quasitree", *arguments, cwd=tmp_path)
        assert (tmp_path / arguments[-1]).exists()


@needs_downloads
@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        *(
            (f"hf-quasitree {arguments}", "Install the whole of hf_quasitree: run `pip install .`")
            for arguments in (
                "train custom rows.tsv",
                "distill --help",
                "evaluate --file rows.tsv",
                "explain Fine.",
                "export --output_dir out",
                "publish --help",
            )
        ),
        ("python -c 'from hf_quasitree import train'", "Install the whole of hf_quasitree"),
        ("python -c 'from hf_quasitree import QuasiTreeClassifier'", "Install the whole of hf_quasitree"),
        ("hf-quasitree duplicates rows.tsv", "Run `pip install rapidfuzz wordfreq`"),
        ("hf-quasitree predict --file rows.xlsx", "Run `pip install openpyxl`"),
        ("hf-quasitree predict --file rows.parquet", "Run `pip install pyarrow`"),
        ("hf-quasitree predict --file rows.tsv --output out.parquet", "Run `pip install pyarrow`"),
        ("hf-quasitree predict --checkpoint tbcnn Fine.", "Run `pip install torch transformers`"),
    ],
)
def test_what_needs_more_says_what_to_install(command, remedy, slim, tmp_path):
    shutil.copy(SAMPLES / "intents.tsv", tmp_path / "rows.tsv")
    shutil.copy(ROOT / "tests/cases/escaped_emoji.xlsx", tmp_path / "rows.xlsx")
    shutil.copy(ROOT / "tests/cases/bytes_text.parquet", tmp_path / "rows.parquet")
    shutil.copytree(ROOT / "tests/checkpoints/v2/tbcnn", tmp_path / "tbcnn")
    before = set(tmp_path.iterdir())
    program, *arguments = shlex.split(command)
    done = run(slim() / program, *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert remedy in done.stderr.splitlines()[-1]
    assert program == "python" or "Traceback" not in done.stderr
    assert set(tmp_path.iterdir()) == before


AS_IN_THE_IMAGE = """
import runpy, sys
from numba.core import event
sys.modules.update(dict.fromkeys(["torch", "transformers", "datasets", "sklearn", "scipy", "pyarrow"]))
class Refusal(event.Listener):
    def on_start(self, happening):
        assert not happening.data["dispatcher"].py_func.__module__.startswith("hf_quasitree"), "It compiles."
    def on_end(self, happening):
        pass
event.register("numba:compile", Refusal())
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


@contextmanager
def service(folder):
    """Builds and starts it as the guide's Dockerfile does, but on the loopback address. Gives its URL."""
    guide = (ROOT / "docs" / "serving.md").read_text(encoding="utf-8").partition("## An HTTP service")[2]
    (folder / "service.py").write_text(re.search("```py\n(.*?)```", guide, re.DOTALL)[1], encoding="utf-8")
    output_of(sys.executable, *shlex.split(re.search("(?m)^RUN python (.*)", guide)[1]), cwd=folder)
    _, _, *arguments = json.loads(
        re.search("(?m)^CMD (.*)", guide)[1].replace("0.0.0.0", "127.0.0.1").replace("8000", "0")
    )
    command = [sys.executable, "-c", READ_ONLY + AS_IN_THE_IMAGE, *arguments]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as server:
        try:
            said = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\d+", said)):
                said += (line := server.stderr.readline())
                assert line, said
            yield f"{address[0]}/predict"
        finally:
            server.terminate()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["shop", "assistant"])
def test_the_service_runs_read_only_and_a_bad_text_fails_no_other(name, trained, tmp_path):
    shutil.copytree(trained(name), tmp_path / "model")
    good = ["I was billed twice", "<p>Weather in Pa\ud83dris and/or 東京 tomorrow?</p>", "სად არის"]
    body = json.dumps({"texts": [" ", *good, None, "a " * 2_000_001]}).encode()
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with service(tmp_path) as address:
        request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
        blank, *answers, missing, overlong = json.load(without_proxy.open(request))
    assert answers == [load(trained(name)).predict(text)[0] for text in good]
    assert blank == missing == {"error": "The text has no words. Remove empty and blank texts."}
    assert overlong["error"].startswith("The text has more than")
