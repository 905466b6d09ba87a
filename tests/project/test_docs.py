import os
import re
import shlex
import shutil

import pytest
from helpers import ROOT, needs_downloads, run_python

from hf_quasitree_launcher import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
GUIDES = ("tutorial", "topics", "router", "tagging", "duplicates", "corpus")
WALKTHROUGHS = [page for page in PAGES if page.stem in GUIDES]
"""They train their own models on the samples, so all their commands can be run."""
EXAMPLE = re.compile(r"```(python|sh)\n((?:(?!```).)*)```(?:\n\n```text\n(.*?)```)?", re.DOTALL)
"""Code, and any output that is shown right below it."""
NUMBER = re.compile(r"\d[\d,]*\.\d+")


def assert_shows(printed, shown):
    """Each line that is shown, in order. Scores differ a little between machines."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for expected in filter(None, (" ".join(line.split()) for line in shown.splitlines())):
        found = next((line for line in lines if NUMBER.sub("", line) == NUMBER.sub("", expected)), None)
        assert found, f"{expected}\nis not in\n{printed}"
        numbers, wanted = ([float(number) for number in NUMBER.findall(line)] for line in (found, expected))
        assert numbers == pytest.approx(wanted, abs=0.1, rel=0.1), found


@pytest.fixture(scope="module")
def named_models(train, made_once):
    def train_shop(folder):
        rows = ROOT / "hf_quasitree/data/samples/intents.tsv"
        assert main(["train", "custom", str(rows), f"--output_dir={folder}"]) == 0

    shop = made_once("shop", train_shop)
    return {"shop": shop, "sst": train("sst"), "qqp": train("qqp", "--recipe=paper")}


def snippets():
    for page in (page for page in PAGES if page not in WALKTHROUGHS):
        for number, (language, code, shown) in enumerate(EXAMPLE.findall(page.read_text(encoding="utf-8"))):
            if language == "python":
                marks = [needs_downloads] if "sentence-transformers/" in code else []
                yield pytest.param(code, shown, id=f"{page.stem}-{number}", marks=marks)


@pytest.mark.slow
@pytest.mark.parametrize(("code", "shown"), list(snippets()))
def test_the_snippet_prints_what_its_page_shows(code, shown, named_models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, folder in named_models.items():
        shutil.copytree(folder, tmp_path / "out" / name)
    exec(code, {})
    assert_shows(capsys.readouterr().out, shown)


@pytest.mark.slow
@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: page.stem)
def test_the_walkthrough_prints_what_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Which keeps Ray on the loopback address.
    for folder in ("hf_quasitree/data/samples", "hf_quasitree/pretrained/sentiment"):
        shutil.copytree(ROOT / folder, folder)
    names = {}  # A guide's code runs as a reader would type it, into one interpreter.
    for language, code, shown in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(code, names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            if program == "hf-quasitree":
                assert main(arguments) == 0, capsys.readouterr().err
            elif program == "cd":
                os.chdir(*arguments)
            elif arguments[0] == "-c":
                print(run_python(*arguments, cwd="."))
        assert_shows(capsys.readouterr().out, shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        content = (page.parent / target if target else page).read_bytes().decode(errors="replace")
        headings = re.findall(r"(?m)^#+ (.*?)\s*$", content)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]


def test_generated_parts_are_those_of_the_results_files_and_the_docstrings(tmp_path, monkeypatch):
    from benchmarks import tables

    shutil.copy(ROOT / "README.md", tmp_path)
    monkeypatch.setattr("benchmarks.runs.DOCS", shutil.copytree(ROOT / "docs", tmp_path / "docs"))
    tables.main()
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        assert (tmp_path / page.relative_to(ROOT)).read_text(encoding="utf-8") == text, (
            "Run python -m benchmarks.tables"
        )
        assert not re.search(r"<!-- [^/>]+ -->\s*<!-- /", text)
