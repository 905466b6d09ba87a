"""Write a checkpoint as a folder that runs without torch and without this package: ONNX, or an npm package."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from ..messages import no_library_bars, say


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="hf-quasitree export", description=__doc__)
    parser.add_argument("--checkpoint", metavar="DIR_OR_REPO", help='Or "base". Default: the packaged sentiment model.')
    parser.add_argument("--output_dir", metavar="DIR", required=True)
    parser.add_argument("--format", choices=["onnx", "js"], default="onnx", help="Default: onnx.")
    onnx = parser.add_argument_group("For ONNX")
    onnx.add_argument("--int8", action="store_true", help="Smaller and faster, with slightly different scores.")
    onnx.add_argument("--parser", choices=["builtin", "chain", "balanced"], help="Default: the checkpoint's.")
    js = parser.add_argument_group("For JavaScript")
    js.add_argument(
        "--languages",
        nargs="+",
        default=(),
        metavar="CODE",
        help="Keep only the words of these languages, such as en or de, for a smaller folder. Default: all.",
    )
    arguments = parser.parse_args(argv)
    if arguments.format == "js":
        _to_javascript(arguments)
    else:
        _to_onnx(arguments)


def _to_javascript(arguments: argparse.Namespace) -> None:
    if arguments.int8 or arguments.parser:
        raise ValueError("--int8 and --parser are for ONNX. Leave them out. For a smaller folder, add --languages.")
    from ..export.js.exporting import export_js

    package = export_js(arguments.checkpoint, arguments.output_dir, languages=arguments.languages)
    check = package.check or "It was not checked, since that needs Node 20.16 or later: run `npm test` in the folder."
    say(
        f"Exported to {arguments.output_dir}, in {package.megabytes:.1f} MB. {check}\n"
        "To try it in a browser, run `python -m http.server` in that folder. In a program:\n"
        '    import { load } from "./index.js"; const model = await load();'
    )


def _to_onnx(arguments: argparse.Namespace) -> None:
    if arguments.languages:
        raise ValueError("--languages is for JavaScript. Add --format js, or leave it out.")
    from ..export.exporting import export  # After --help, which needs none of ONNX's packages.

    with no_library_bars():
        comparison = export(arguments.checkpoint, arguments.output_dir, int8=arguments.int8, parser=arguments.parser)
    say(
        f"Exported to {arguments.output_dir}. On {comparison.rows} trial texts, its answers differ from the "
        f"checkpoint's by {comparison.mean_difference:.1g} on average and {comparison.largest_difference:.1g} at most."
        "\nTo use it, run `pip install numpy onnxruntime regex`, and in that folder:\n"
        "    import exported; model = exported.load()"
    )
