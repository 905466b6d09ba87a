"""Put a checkpoint on the Hub, with its code and card."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

import transformers

from ..publishing.uploads import publish, staged


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="hf-quasitree publish", description=__doc__)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("repo", metavar="REPO", help="owner/name")
    parser.add_argument("--private", action="store_true", default=None)
    parser.add_argument("--license", help="For the card, as in apache-2.0.")
    parser.add_argument("--language", help="For the card. Default: the training data's.")
    parser.add_argument("--dry_run", action="store_true", help="List what would go up, and stop.")
    arguments = parser.parse_args(argv)
    transformers.logging.disable_progress_bar()
    card = {"license": arguments.license, "language": arguments.language}
    if arguments.dry_run:
        with staged(arguments.folder, arguments.repo, **card) as stage:
            for file in sorted(stage.iterdir()):
                print(f"{file.stat().st_size:>13,}  {file.name}")
    else:
        commit = publish(arguments.folder, arguments.repo, private=arguments.private, **card)
        print(f"Published to {commit.repo_url}")
