"""Writing an HTML page that needs no other file, runs no script, and shows users' text as text."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .writing import printable


def render_part(template: str, **contents: Any) -> str:
    """`template` is a path within the package. It may import the macros of `formats/page_macros.html`."""
    return _environment().get_template(template).render(contents)


def write_page(path: Path, title: str, parts: Sequence[str]) -> None:
    """The parts are from `render_part`."""
    path.write_text(render_part("formats/page.html", title=title, parts=parts), encoding="utf-8")


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("hf_quasitree", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
