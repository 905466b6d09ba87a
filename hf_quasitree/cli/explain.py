"""Show how much each word and phrase moves a prediction and, for a model that learned phrases, the label of each."""

from __future__ import annotations

from collections.abc import Sequence

from ..explaining.explanation import explain
from ..serving.with_torch import TorchModel
from .options import checkpoint_parser, open_checkpoint


def main(argv: Sequence[str]) -> None:
    parser = checkpoint_parser("explain", __doc__)
    parser.add_argument("text", metavar="TEXT")
    parser.add_argument("text_pair", nargs="?", metavar="TEXT_PAIR")
    parser.add_argument("--label", help="The label to explain. Default: the one with the highest score.")
    parser.add_argument("--output", metavar="SVG_OR_HTML", help="Also save a picture, or a page that holds it.")
    arguments = parser.parse_intermixed_args(argv)
    classifier = open_checkpoint(TorchModel.load, arguments)
    explanation = explain(
        arguments.text,
        arguments.text_pair,
        model=classifier.model,
        tokenizer=classifier.tokenizer,
        label=arguments.label,
    )
    print(explanation)
    if arguments.output:
        explanation.save(arguments.output)
