"""Mail as its programs save it: one message in an .eml file, or many in an .mbox file."""

from __future__ import annotations

import email
import mailbox
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import closing, suppress
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.message import EmailMessage
from email.policy import EmailPolicy
from pathlib import Path
from typing import Any

from ..text.markup import as_plain_text
from .rows import NoRowsError, Row, Table

MAIL_SUFFIXES = (".eml", ".mbox")
_SHOWN_HEADERS = {"message_id": "Message-ID", "date": "Date", "from": "From", "to": "To", "subject": "Subject"}
MAIL_COLUMNS = [*_SHOWN_HEADERS, "text"]
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.MULTILINE)  # In a mailbox, "From " would start the next message.

_HEADERS = HeaderRegistry()
for _name in _SHOWN_HEADERS.values():  # They are only shown, so a malformed address or date does no harm.
    _HEADERS.map_to_type(_name, UnstructuredHeader)  # type: ignore[arg-type]
_POLICY = EmailPolicy(header_factory=_HEADERS)


def is_mail(path: Path) -> bool:
    """Apple Mail exports a mailbox as a file `mbox` in a folder `NAME.mbox`."""
    return path.suffix.lower() in MAIL_SUFFIXES or path.name == "mbox"


def mail_table(path: Path, encoding: str | None, label_header: str | None) -> Table:
    """A row for each message. Its label is the header with the name `label_header`."""
    names = [*MAIL_COLUMNS, "label"] if label_header else MAIL_COLUMNS
    columns = {name: name for name in names}
    table = Table(str(path), "mail", columns, mail_rows(path, encoding, label_header), is_fixed=True)
    if not table.sample:
        remedy = 'In a mailbox, each starts with a line "From ...". Give a single message the ending .eml.'
        raise NoRowsError(f"{path} has no messages. {remedy}", table)
    return table


def mail_rows(path: Path, encoding: str | None, label_header: str | None = None) -> Iterator[Row]:
    if path.suffix.lower() == ".eml":
        yield _row(str(path), path.read_bytes(), encoding, label_header)
        return
    with closing(mailbox.mbox(path, create=False)) as box:
        for number, key in enumerate(box.iterkeys(), 1):
            content = _ESCAPED_FROM.sub(rb"\1", box.get_bytes(key))
            yield _row(f"{path}, message {number}", content, encoding, label_header)


def _row(place: str, content: bytes, encoding: str | None, label_header: str | None) -> Row:
    message = email.message_from_bytes(content.removeprefix(BOM_UTF8), EmailMessage, policy=_POLICY)
    cells = {column: str(message.get(header, "")).strip() for column, header in _SHOWN_HEADERS.items()}
    if label_header:
        cells["label"] = str(message.get(label_header, "")).strip()
    try:
        body = _body(message, encoding)
    except UnicodeDecodeError:
        return Row(
            place,
            cells | {"text": cells["subject"]},
            "the message does not say how its text is encoded. Pass --encoding.",
        )
    return Row(place, cells | {"text": f"{cells['subject']}\n\n{body}".strip()})


def _body(message: Any, encoding: str | None) -> str:
    """The plain text, or else the HTML's, or else that of a message which is forwarded as an attachment."""
    for kind in ("plain", "html"):
        part = message.get_body([kind])
        text = "" if part is None else _decoded(part, encoding)
        if text.strip():
            return as_plain_text(text) if kind == "html" else "\n".join(text.strip().splitlines())
    attached = (
        part.get_content() for part in message.iter_attachments() if part.get_content_type() == "message/rfc822"
    )
    return next((_body(inner, encoding) for inner in attached), "")


def _decoded(part: Any, encoding: str | None) -> str:
    """`encoding` is for a part that names none, or one that does not exist, or "us-ascii", as programs do unseen."""
    names_its_own = part.get_content_charset("us-ascii") != "us-ascii"
    with suppress(LookupError):
        if names_its_own:
            return part.get_content()
    return part.get_payload(decode=True).decode(encoding or "utf-8")
