"""Reading an HTML message as its reader sees it. Every character keeps its place, so offsets stay those of the HTML."""

from __future__ import annotations

import html
import re

from .words import is_blank

_ELEMENTS = "a|b|i|u|p|em|strong|small|span|font|center|div|li|ul|ol|td|tr|table|h[1-6]|blockquote|pre|body|html"
HTML_SIGN = rf"</(?:{_ELEMENTS})>|<br ?/?>"
"""What only HTML has. A question about "<div>" or a "List<String>" is plain text."""

_IS_HTML = re.compile(HTML_SIGN, re.IGNORECASE | re.ASCII)
# An element that is never closed hides the rest, as in a browser, so that nothing is searched twice.
_UNSEEN = re.compile(
    r"""
      <(?P<hidden>head|style|script|title)(?:\s[^<>]*)?>.*?(?:</(?P=hidden)\s*>|\Z)
    | <!--.*?(?:-->|\Z)
    | <[/!?]?[a-z][\w:-]*(?:[\s/][^<>]*)?>
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_ENTITY = re.compile(r"&#?\w{2,8};")
_ZERO_WIDTH = "\N{ZERO WIDTH SPACE}"


def without_markup(text: str) -> str:
    """The text with spaces for its tags, and characters for its entities. One that is all markup stays as it is."""
    if "<" not in text or not _IS_HTML.search(text):
        return text
    visible = _UNSEEN.sub(lambda tag: " " * len(tag[0]), text)
    visible = _ENTITY.sub(_character_of, visible)
    return text if is_blank(visible) else visible


def on_one_line(text: str) -> str:
    """What a reader sees of a text, which may be HTML, with one space for any run of them."""
    return " ".join(without_markup(text).replace(_ZERO_WIDTH, "").split())


def shortened(text: str, width: int = 80) -> str:
    """The start of that line."""
    line = on_one_line(text)
    return line if len(line) <= width else f"{line[:width]}..."


def as_plain_text(page: str) -> str:
    """The words of what is known to be HTML, on one line."""
    return " ".join(html.unescape(_UNSEEN.sub(" ", page)).split())


def _character_of(entity: re.Match[str]) -> str:
    """The filling goes inside the word, so that the word's offsets take in the whole entity."""
    character = html.unescape(entity[0])
    width = len(entity[0])
    if character.isspace():
        return " " * width
    follows_a_letter = entity.string[entity.start() - 1 : entity.start()].isalnum()
    return character.rjust(width, _ZERO_WIDTH) if follows_a_letter else character.ljust(width, _ZERO_WIDTH)
