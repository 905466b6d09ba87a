import re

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
    for name, folder in {"sst": train("sst"), "demo": train("sst"), "qqp": train("qqp", "--recipe=paper")}.items():
        code = code.replace(f'"out/{name}"', repr(str(folder)))
    exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        content = (page.parent / target if target else page).read_bytes().lower().replace(b"?", b"").replace(b"-", b" ")
        assert not heading or f"# {heading.replace('-', ' ')}\n".encode() in content.replace(b"\r", b"")
