"""Group the messages of a file by what they are about."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from ..clustering.clusters import MOST_CHOSEN
from ..clustering.discovery import MOST_TOPICS, Topics, find_topics
from ..data.arguments import ReadingArguments
from ..formats.writing import printable, refuse_inputs
from ..messages import say
from ..text.markup import shortened
from .options import add_reading_flags, check_page, use_utf8
from .whole_tables import WholeTable, check_outputs

logger = logging.getLogger(__name__)

_ADDED = {"topic": "string", "score": "float64"}
_SHOWN_PROBLEMS = 5


def main(argv: Sequence[str]) -> None:
    arguments = _parse(argv)
    use_utf8()
    outputs = [arguments.output] if arguments.output else []
    check_outputs(outputs, [arguments.file], overwrite=arguments.overwrite)
    refuse_inputs(filter(None, [arguments.report]), [arguments.file])
    table = WholeTable(arguments.file, ReadingArguments.of(arguments), outputs)
    for problem in table.problems[:_SHOWN_PROBLEMS]:
        logger.warning(printable(f"{problem}. It gets no topic."))

    texts = table.texts
    found, sample = find_topics(texts, arguments.count)
    if arguments.output:
        with ExitStack() as files:
            cells = zip(found.labels, found.scores, strict=True)
            table.write(files, arguments.output, _ADDED, zip(table.rows, cells, strict=True))
    if arguments.report:
        from ..clustering.page import write_topics_page

        write_topics_page(arguments.report, arguments.file.name, found, texts, sample)
    say("\n".join(map(printable, _summary(found))))
    if written := [str(path) for path in (arguments.output, arguments.report) if path]:
        logger.info(f"Wrote {' and '.join(written)}.")


def _summary(found: Topics) -> Iterator[str]:
    rows = len(found.labels)
    if not found.topics:
        yield f"No subject stands out among {rows:,} rows. Give more messages, or ask for topics with --count."
        return
    count = len(found.topics)
    yield f"{count} topic{'s' * (count != 1)} in {rows:,} rows, and {found.labels.count(None):,} without one."
    yield ""
    width = len(f"{found.topics[0].size:,}")
    for topic in found.topics:
        yield f"{topic.size:>{width},}  {topic.size / rows:>6.1%}  {topic.name}"
        yield f"{'':>{width}}            {shortened(topic.examples[0])}"


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hf-quasitree topics", description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE", help="A table, a mailbox, or one text a line.")
    parser.add_argument(
        "--count",
        type=int,
        metavar="N",
        help=f"The number of topics. Default: those that stand out, up to {MOST_CHOSEN}.",
    )
    parser.add_argument("--output", type=Path, metavar="FILE", help="Every row, with its topic and score.")
    parser.add_argument("--overwrite", action="store_true", help="Replace that file if it exists.")
    parser.add_argument(
        "--report", type=Path, metavar="HTML", help="Write a page with a map and each topic's examples."
    )
    add_reading_flags(parser)
    arguments = parser.parse_args(argv)
    if arguments.count is not None and not 1 <= arguments.count <= MOST_TOPICS:
        parser.error(f"--count is {arguments.count}; it must be from 1 to {MOST_TOPICS}")
    check_page(parser, arguments.report)
    return arguments
