"""Train MCSM, its ablations and its baselines on Quora's pairs, and write their tables into docs/results.md.

Finished runs are skipped and unfinished ones resumed. Several copies of the command share the work.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hf_quasitree.training.new_model import build_model

from ..runs import Data, Run, grid_arguments, read_results, train_all, write_table
from . import baselines
from .timing import time_once

UNTIL_DEV_STALLS = (
    "--recipe=paper --optimizer_ladder= --muon_learning_rate=0.007 --embedding_learning_rate=1e-3 --weight_decay=0.05 "
    "--max_grad_norm=1 --average_decay=0.995 --lr_scheduler_type=constant_with_warmup --warmup_steps=100 "
    "--per_device_train_batch_size=256 --train_sampling_strategy=group_by_length --early_stopping_patience=2 "
    "--eval_strategy=steps --eval_steps=264 --save_strategy=steps --save_steps=264"  # Twice an epoch.
)
NOISE = "embedding_dropout=0.1,output_dropout=0.1,unknown_word_rate=0.05,freeze_embeddings=false"
NARROW = "hidden_size=64,embedding_size=100,phrase_size=16,exact_match_size=16,position_size=12"
NO_FEATURES = "phrase_size=0,exact_match_size=0,position_size=0"
PUBLISHED_RIVAL = f"{NO_FEATURES},hidden_size=200,classifier_hidden_size=200"


class Row(NamedTuple):
    name: str
    title: str
    paper: str
    """The paper's accuracy, with all 384k training pairs."""
    overrides: str
    flags: str = UNTIL_DEV_STALLS
    body: Any = None
    """A baseline's encoder, or None for MCSM."""


def _narrow(name: str, title: str, paper: str, overrides: str = "") -> Row:
    return Row(name, title, paper, f"{NOISE},{NARROW},{overrides}")


def _baseline(name: str, title: str, paper: str, body: Any, overrides: str = NO_FEATURES) -> Row:
    return _narrow(name, title, paper, f"classifier_hidden_size=64,{overrides}")._replace(body=body)


ROWS = (
    Row("published", "MCSM as published, 750 wide", "86.75", NOISE),
    Row("best", "**MCSM, `best`**", "", "", "--recipe=best"),
    Row("best-linear", "**MCSM, `best`, with `--linear_path`**", "", "", "--recipe=best --linear_path"),
    _narrow("mcsm", "MCSM, narrow", ""),
    _narrow("no-features", "without the three features", "84.72", NO_FEATURES),
    _narrow("cnn", "with a plain CNN as encoder", "84.93", "encoder=cnn"),
    _narrow("bilstm", "with a BiLSTM as encoder", "84.32", "encoder=bilstm"),
    _narrow("own-gates", "with the gate not shared", "86.39", "share_gate=false"),
    _narrow("no-exact-match", "without exact match", "", "exact_match_size=0"),
    _narrow("no-position", "without position", "", "position_size=0"),
    _narrow("no-phrase", "without phrase", "", "phrase_size=0"),
    _narrow("own-convolutions", "with the convolutions not shared", "", "share_convolutions=false"),
    _baseline("siamese-cnn", "Siamese CNN", "under 82.75", baselines.SiameseCNN),
    _baseline("siamese-cnn-features", "Siamese CNN with the three features", "84.93", baselines.SiameseCNN, ""),
    _baseline("siamese-lstm", "Siamese LSTM", "under 82.75", baselines.SiameseLSTM),
    _baseline("siamese-lstm-features", "Siamese LSTM with the three features", "", baselines.SiameseLSTM, ""),
    _baseline("multi-perspective-cnn", "Multi-perspective CNN", "", baselines.MultiPerspectiveCNN),
    _baseline("multi-perspective-lstm", "Multi-perspective LSTM", "", baselines.MultiPerspectiveLSTM),
    _baseline("matchpyramid", "MatchPyramid", "under 82.75", baselines.MatchPyramid),
    _baseline("ldc", "L.D.C.", "85.55", baselines.LDC),
    _baseline("decatt", "DecAtt", "about 86.75", baselines.DecAtt),
    _baseline("decatt-characters", "DecAtt on characters", "about 86.75", baselines.CharacterDecAtt),
    _baseline("bimpm", "BiMPM", "88.17", baselines.BiMPM),
)
RIVALS = (
    ROWS[0]._replace(title="MCSM"),
    Row("wide-bimpm", "BiMPM", "", f"{NOISE},{PUBLISHED_RIVAL}", body=baselines.BiMPM),
    Row("wide-decatt", "DecAtt on characters", "", f"{NOISE},{PUBLISHED_RIVAL}", body=baselines.CharacterDecAtt),
)
"""What the paper's claims of speed and memory compare. The last two are only timed."""
COSTS = ("Parameters", "Pairs/s", "Peak MB")


def make_run(row: Row, data: Path) -> Run:
    sources = [f"--data={data / 'qqp'}", "--vectors=spacy:en_core_web_lg", "--parser=builtin", "--recipe=paper"]
    flags = [*row.flags.split(), "--skip_baselines", f"--config_overrides={row.overrides}"]
    build = partial(baselines.Baseline, row.body) if row.body else build_model
    return Run(f"pairs/{row.name}", Data("qqp", "qqp", [], sources), flags, build)


def cost_cells(row: Row) -> list[str]:
    if not (timing := read_results(f"pairs/timings/{row.name}")):
        return [""] * len(COSTS)
    return [
        f"{timing['parameters'] / 1e6:.2f}M",
        *(f"{timing[name]:,.0f}" for name in ("samples_per_second", "peak_megabytes")),
    ]


def write_tables() -> None:
    lines = []
    for row in ROWS:
        if results := read_results(f"pairs/{row.name}"):
            curve = results["dev_curve"]
            chosen = results["epoch"] * (curve.index(max(curve)) + 1) / len(curve)
            accuracies = (f"{100 * results[f'{split}_accuracy']:.1f}" for split in ("eval", "test"))
            lines.append(
                [row.title, f"{chosen:.1f} of {results['epoch']:.1f}", *accuracies, row.paper, *cost_cells(row)]
            )
    write_table("pairs", ["Model", "Epoch", "Dev", "Test", "Paper", *COSTS], lines)
    write_table("rivals", ["At its published width", *COSTS], ([row.title, *cost_cells(row)] for row in RIVALS))


def main() -> None:
    arguments, flags = grid_arguments(__doc__).parse_known_args()
    train_all((make_run(row, arguments.data) for row in ROWS), arguments, flags)
    if arguments.time:
        for row in (*(row for row in ROWS if read_results(f"pairs/{row.name}")), *RIVALS):
            time_once(f"pairs/timings/{row.name}", make_run(row, arguments.data), arguments.work, flags)
    write_tables()


if __name__ == "__main__":
    main()
