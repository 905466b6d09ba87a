import re
import shutil

import pytest
from helpers import ROOT, needs_downloads

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets():
    for page in PAGES:
        for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)):
            marks = [needs_downloads] if "sentence-transformers/" in code else []
            yield pytest.param(code, id=f"{page.stem}-{number}", marks=marks)


@pytest.mark.parametrize("code", list(snippets()))
def test_the_snippet_runs(code, train, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = dict.fromkeys(["sst", "demo", "shop"], train("sst")) | {"qqp": train("qqp", "--recipe=paper")}
    for name, folder in folders.items():
        code = code.replace(f'"out/{name}"', repr(str(folder)))
    exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        content = (page.parent / target if target else page).read_bytes().lower().replace(b"?", b"").replace(b"-", b" ")
        assert not heading or f"# {heading.replace('-', ' ')}\n".encode() in content.replace(b"\r", b"")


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
