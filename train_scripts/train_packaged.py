"""Make the sentiment checkpoint that ships inside the package.

    python train_scripts/train_packaged.py --data SST_FOLDER

Other flags go to `hf-quasitree train sst`. Needs spaCy with en_core_web_sm and en_core_web_lg.
"""

from __future__ import annotations

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import safetensors.torch

from hf_quasitree import QuasiTreeTokenizer, Tree, read_trees
from hf_quasitree.data.parser_training import agreement, train_parser
from hf_quasitree.data.prepared import Prepared
from hf_quasitree.models.parser_builtin import PARSER_FILE, packaged_checkpoint
from hf_quasitree.models.parser_spacy import SpacyParser
from hf_quasitree.models.text_special_tokens import SPECIAL_TOKENS
from hf_quasitree.training.run import run
from hf_quasitree.training.settings import Settings

DATA = "--vectors=spacy:en_core_web_lg --vector_words=7000 --inference_parser=balanced --prepare_only"
MODEL = "embedding_size=96,hidden_size=64,embedding_dropout=0.25,output_dropout=0.1"
SCHEDULE = "--learning_rate=4e-3 --embedding_learning_rate=3e-3 --per_device_train_batch_size=48"


def teachers(file: Path) -> tuple[list[Tree], list[Tree]]:
    """SST's own trees, and spaCy's dependencies and noun chunks, so that the parser can serve every model."""
    gold = list(read_trees(file))
    return gold, SpacyParser().parse([tree.words for tree in gold], "dependency", noun_chunks=True)


def add_parser(folder: Path, sst: Path) -> None:
    prepared = Prepared.load(folder)
    words = prepared.tokenizer.convert_ids_to_tokens(range(len(SPECIAL_TOKENS), len(prepared.tokenizer)))
    parser = train_parser(
        [tree for trees in teachers(sst / "train.txt") for tree in trees], "en", words, prepared.vectors
    )
    for trees in teachers(sst / "dev.txt"):
        prepared.facts["parser_agreement"].update(agreement(parser, trees))
    prepared.tokenizer.parser = parser
    prepared.save(folder, with_splits=False)


def pack(trained: Path, folder: Path) -> None:
    """Leave out the code, which the package has, and store the weights in half precision. They load as float32."""
    folder.mkdir(exist_ok=True)
    weights = safetensors.torch.load_file(trained / "model.safetensors")
    safetensors.torch.save_file({name: weight.half() for name, weight in weights.items()}, folder / "model.safetensors")
    for name in (PARSER_FILE, "all_results.json"):
        shutil.copy(trained / name, folder)
    for name in ("config.json", "tokenizer_config.json", "tokenizer.json"):
        content = json.loads((trained / name).read_bytes())
        content.pop("auto_map", None)
        indent = None if name == "tokenizer.json" else 2
        (folder / name).write_text(json.dumps(content, indent=indent) + "\n", encoding="utf-8")
    QuasiTreeTokenizer.from_pretrained(folder)("It loads.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output_dir", type=Path, default=packaged_checkpoint())
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as work:
        data, trained = Path(work, "data"), Path(work, "trained")
        run(Settings.from_command_line("sst", [f"--data={arguments.data}", *DATA.split(), f"--output_dir={data}"]))
        add_parser(data, arguments.data)
        run(
            Settings.from_command_line(
                "sst",
                [f"--data={data}", f"--config_overrides={MODEL}", *SCHEDULE.split(), *flags, f"--output_dir={trained}"],
            )
        )
        pack(trained, arguments.output_dir)


if __name__ == "__main__":
    main()
