"""Write a checkpoint as ONNX, in a folder that runs with NumPy, ONNX Runtime and regex, and no torch."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from ..messages import no_library_bars, say


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="hf-quasitree export", description=__doc__)
    parser.add_argument("--checkpoint", metavar="DIR_OR_REPO", help='Or "base". Default: the packaged sentiment model.')
    parser.add_argument("--output_dir", metavar="DIR", required=True)
    parser.add_argument("--int8", action="store_true", help="Smaller and faster, with slightly different scores.")
    parser.add_argument("--parser", choices=["builtin", "chain", "balanced"], help="Default: the checkpoint's.")
    arguments = parser.parse_args(argv)
    from ..export.exporting import export  # After --help, which needs none of ONNX's packages.

    with no_library_bars():
        comparison = export(arguments.checkpoint, arguments.output_dir, int8=arguments.int8, parser=arguments.parser)
    say(
        f"Exported to {arguments.output_dir}. On {comparison.rows} trial texts, its answers differ from the "
        f"checkpoint's by {comparison.mean_difference:.1g} on average and {comparison.largest_difference:.1g} at most."
        "\nTo use it, run `pip install numpy onnxruntime regex`, and in that folder:\n"
        "    import exported; model = exported.load()"
    )
