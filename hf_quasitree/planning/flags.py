"""The flags that a user gave, from a command line, a file or Python, as one dict of checked values."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from difflib import get_close_matches
from enum import Enum
from numbers import Number
from pathlib import Path
from typing import Any, NoReturn

import yaml
from transformers import HfArgumentParser
from transformers.hf_argparser import string_to_bool

_NOT_GIVEN = object()
_MAX_FILE_BYTES = 100_000


class FlagParser(HfArgumentParser):
    """Returns only what was given, so that defaults can then be chosen to suit it. Mistakes raise `ValueError`."""

    def __init__(self, kinds: Sequence[type], prog: str, *, takes_any_table: bool = False) -> None:
        super().__init__(kinds, prog=prog, allow_abbrev=False)
        self.takes_any_table = takes_any_table
        self.flags = {action.dest: action for action in reversed(self._actions) if action.dest != "help"}
        self.add_argument("--args_file", help="A JSON or YAML file of flags, which those given here override.")

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See `{self.prog} --help`.")

    def read_command_line(self, argv: Sequence[str]) -> dict[str, Any]:
        """A first argument with no flag is a file of flags, as in Hugging Face's examples, or else `--data`."""
        first, rest = (argv[0], argv[1:]) if argv and not argv[0].startswith("-") else (None, argv)
        parsed = self.parse_args(rest, argparse.Namespace(**dict.fromkeys([*self.flags, "args_file"], _NOT_GIVEN)))
        given = {name: value for name, value in vars(parsed).items() if value is not _NOT_GIVEN}
        if first is not None:
            name = "args_file" if self._holds_flags(Path(first)) else "data"
            if name not in self.flags and name == "data":
                self.error(f"{first} belongs to no flag")
            if name in given:
                self.error(f"{first} and --{name} {given[name]} both name the {name}. Give one of them")
            given[name] = first
        return self._add_file(given)

    def read_values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """None means not given. Lists, dicts and other objects stay as they are."""
        return self._add_file({name: self._check(name, value) for name, value in values.items() if value is not None})

    def _check(self, name: str, value: Any) -> Any:
        if name == "args_file":
            return value
        if name not in self.flags:
            similar = get_close_matches(name, self.flags, n=1)
            hint = f". Did you mean {similar[0]}" if similar else ""
            self.error(f"There is no flag {name}{hint}")
        action = self.flags[name]
        takes_objects = action.nargs == "+" or action.type not in (int, float, string_to_bool)
        if isinstance(value, Enum) or (takes_objects and not isinstance(value, str | Number | os.PathLike)):
            return value
        try:
            checked = action.type(str(value))
        except (ValueError, TypeError, argparse.ArgumentTypeError):
            self.error(f"{name} cannot be {value!r}")
        if action.choices and checked not in action.choices:
            self.error(f"{name} cannot be {value!r}. Choose {' or '.join(map(str, action.choices))}")
        return [checked] if action.nargs == "+" else checked

    def _add_file(self, given: dict[str, Any]) -> dict[str, Any]:
        if (path := given.pop("args_file", None)) is None:
            return given
        values = _read_file(Path(path))
        try:
            return self.read_values(values) | given
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def _holds_flags(self, path: Path) -> bool:
        """Where a JSON or YAML file may be data too, one of flags is a small object that sets a flag."""
        if path.suffix.lower() not in (".json", ".yaml", ".yml") or not path.is_file():
            return False
        if not self.takes_any_table:
            return True
        try:
            values = _read_file(path) if path.stat().st_size <= _MAX_FILE_BYTES else {}
        except ValueError:
            return False
        has_lists = any(isinstance(value, list | dict) for value in values.values())
        sets_flags = any(name in self.flags and isinstance(value, str | Number) for name, value in values.items())
        return sets_flags or (bool(values) and not has_lists)


def fields_for(kind: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    return {each.name: values[each.name] for each in fields(kind) if each.name in values}


def asks_for_steps(given: Mapping[str, Any]) -> bool:
    """Whether a user who gave these flags cares about the `checkpoint-STEP` folders themselves."""
    return not {"save_strategy", "save_steps", "save_total_limit"}.isdisjoint(given)


def read_overrides(overrides: str | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(overrides, str):
        changes = [change.partition("=") for change in overrides.split(",") if change.strip()]
        if wrong := [name for name, equals, _ in changes if not equals]:
            raise ValueError(f"--config_overrides has {wrong[0]!r}. Write each as name=value, with commas between.")
        overrides = {name.strip(): value.strip() for name, _, value in changes}
    return {name: _as_value(value) for name, value in overrides.items()}


def _as_value(value: Any) -> Any:
    try:
        return json.loads(str(value).lower())
    except ValueError:
        return value


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = (json.loads if path.suffix.lower() == ".json" else yaml.safe_load)(path.read_bytes())
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{path} cannot be read: {' '.join(str(error).split())}. Fix the file.") from None
    if not isinstance(values, dict):
        raise ValueError(f'{path} must give each flag\'s name and value, as in {{"learning_rate": 0.001}}.')
    return {str(name).lstrip("-").replace("-", "_"): value for name, value in values.items()}
