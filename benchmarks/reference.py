"""The API reference, from the docstrings of the public names."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from typing import Any

import hf_quasitree
from hf_quasitree.clustering.discovery import Topic, Topics
from hf_quasitree.configuration.base import SentenceModelConfig
from hf_quasitree.explaining.explanation import Explanation
from hf_quasitree.layers.tree_layer import TreeLayer
from hf_quasitree.serving.loaded import LoadedModel
from hf_quasitree.serving.text_model import TextModel

from .runs import write_section

_NOT_BY_NAME = (TextModel, LoadedModel, Topics, Topic, Explanation, SentenceModelConfig, TreeLayer)
"""What public functions return, and what public classes inherit."""


def signature(function: Any) -> str:
    """Without annotations, whose spelling changes with the version of Python."""
    found = inspect.signature(function)
    kept = [each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"]
    return str(found.replace(parameters=kept, return_annotation=found.empty))


def as_markdown(docstring: str) -> str:
    """Google's style of sections becomes a list."""
    text, *sections = re.split(r"^(Args|Returns|Raises|Attributes):\n", inspect.cleandoc(docstring), flags=re.MULTILINE)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.sub(r"\n {8}", " ", body).strip().split("\n    ")
        if title == "Returns":
            text += f"Returns: {' '.join(entries)}\n\n"
        else:
            text += "Raises:\n\n" * (title == "Raises")
            text += "".join(re.sub(r"^(\w+):", r"- `\1`:", entry) + "\n" for entry in entries) + "\n"
    return text.strip()


def describe(thing: Any) -> Iterator[str]:
    yield f"## {thing.__name__}"
    if inspect.isfunction(thing):
        yield f"`{thing.__name__}{signature(thing)}`"
    yield as_markdown(thing.__doc__)
    is_own = not thing.__name__.endswith(("Config", "Trainer"))  # Their methods are transformers' own.
    for name, member in vars(thing).items() if inspect.isclass(thing) and is_own else ():
        if (name == "__call__" or not name.startswith("_")) and getattr(member, "__doc__", None):
            if isinstance(member, property):
                yield f"**`{name}`**: {as_markdown(str(member.__doc__))}"
            elif inspect.isroutine(member) and member.__module__.startswith("hf_quasitree"):
                yield f"**`{name}{signature(getattr(thing, name))}`**: {as_markdown(str(member.__doc__))}"


def write_tables() -> None:
    names = sorted(hf_quasitree.__all__, key=lambda name: (name[0].isupper(), name))
    things = [*(getattr(hf_quasitree, name) for name in names), *_NOT_BY_NAME]
    write_section("reference", "\n\n".join(part for thing in things for part in describe(thing)) + "\n", page="api")
