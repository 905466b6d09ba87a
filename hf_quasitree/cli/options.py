"""The flags that the commands on a finished checkpoint share."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TypeVar, get_args

from ..data.arguments import ReadingArguments

Loaded = TypeVar("Loaded")


def checkpoint_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"hf-quasitree {command}", description=description)
    parser.add_argument("--checkpoint", metavar="DIR_OR_REPO", help="Default: the packaged English sentiment model.")
    parser.add_argument("--parser", help="Use this parser in place of the checkpoint's.")
    parser.add_argument(
        "--device", help="Default: the CPU where the compiled engine serves, else cuda if there is one."
    )
    return parser


def add_reading_flags(parser: argparse.ArgumentParser, *, labels: bool = False) -> None:
    """Add a flag for each field of `ReadingArguments`, whose method `of` reads them back."""
    for flag in fields(ReadingArguments):
        if labels or not flag.name.startswith("label"):
            choices = get_args(flag.type) if flag.name == "header" else None
            parser.add_argument(f"--{flag.name}", default=flag.default, choices=choices, help=flag.metadata["help"])


def check_page(parser: argparse.ArgumentParser, path: Path | None) -> None:
    """Refuses a `--report` that could not be written, or whose name may be that of a user's data."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        parser.error(f"--report names the page to write, such as report.html, and {path} is no such name")
    check_folder(parser, path)


def check_folder(parser: argparse.ArgumentParser, output: Path | None) -> None:
    if output and not output.parent.is_dir():
        parser.error(f"there is no folder {output.parent} to write {output.name} in")


def use_utf8() -> None:
    """Give a pipe the bytes that a file would get. Windows would give it an old code page and other line ends."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if sys.stdout.isatty():
        sys.stdout.reconfigure(errors="replace")
    else:
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")


def open_checkpoint(load: Callable[..., Loaded], arguments: argparse.Namespace) -> Loaded:
    use_utf8()
    truncation = getattr(arguments, "truncation", False)
    return load(arguments.checkpoint, parser=arguments.parser, device=arguments.device, truncation=truncation)
