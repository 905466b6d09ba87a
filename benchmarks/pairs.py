"""Train MCSM, its ablations and its baselines on Quora's pairs, and write their table into docs/results.md.

Finished runs are skipped, so the command resumes. Several copies of it share the work.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hf_quasitree.training.model_setup import build_model

from .baselines import Baseline, BiMPM, DecAtt, MatchPyramid, SiameseCNN, SiameseLSTM
from .runs import Data, Run, grid_arguments, read_results, train_all, write_results, write_table
from .timing import in_fresh_process, measure

SCHEDULE = (
    "--recipe=paper --optimizer_ladder= --lr_scheduler_type=linear --warmup_steps=0.05 --weight_decay=0.05 "
    "--max_grad_norm=1"
)
TUNED = (
    f"{SCHEDULE} --per_device_train_batch_size=128 --num_train_epochs=4 --embedding_learning_rate=1e-3 "
    "--average_decay=0.998"
)
SHORT = (
    f"{SCHEDULE} --learning_rate=2e-3 --num_train_epochs=1 --max_train_samples=40000 "
    "--train_sampling_strategy=group_by_length --per_device_eval_batch_size=64 "
    "--eval_strategy=no --save_strategy=no --load_best_model_at_end=false"
)
NARROW = "hidden_size=96,phrase_size=32,exact_match_size=32,position_size=16"
NO_FEATURES = "phrase_size=0,exact_match_size=0,position_size=0"
MLP = "classifier_hidden_size=200"


class Row(NamedTuple):
    name: str
    title: str
    paper: str
    """The paper's accuracy, with all 384k training pairs."""
    overrides: str = ""
    flags: str = SHORT
    body: Any = None
    """A baseline's encoder, or None for MCSM."""
    timed: bool = True


ROWS = (
    Row("best", "**MCSM, `best`**", "", flags="--recipe=best"),
    Row(
        "tuned",
        "MCSM as published, with the schedule of `best`",
        "86.75",
        "embedding_dropout=0.1,output_dropout=0.1,freeze_embeddings=false,unknown_word_rate=0.05",
        TUNED,
        timed=False,
    ),
    Row("paper", "MCSM, `paper`", "86.75", flags="--recipe=paper --max_steps=700", timed=False),
    Row("mcsm", "MCSM", "86.75"),
    Row("no-features", "without the three features", "84.72", NO_FEATURES),
    Row("no-exact-match", "without exact match", "", "exact_match_size=0"),
    Row("no-position", "without position", "", "position_size=0"),
    Row("no-phrase", "without phrase", "", "phrase_size=0"),
    Row("cnn", "plain CNN as encoder", "84.93", "encoder=cnn"),
    Row("bilstm", "BiLSTM as encoder", "84.32", "encoder=bilstm"),
    Row("own-gates", "gate not shared", "86.39", "share_gate=false"),
    Row("own-convolutions", "convolutions not shared", "", "share_convolutions=false"),
    Row("siamese-cnn", "Siamese CNN", "under 82.75", f"{NO_FEATURES},{MLP}", body=SiameseCNN),
    Row("siamese-cnn-features", "Siamese CNN with the three features", "84.93", MLP, body=SiameseCNN),
    Row("siamese-lstm", "Siamese LSTM", "under 82.75", f"{NO_FEATURES},{MLP}", body=SiameseLSTM),
    Row("siamese-lstm-features", "Siamese LSTM with the three features", "", MLP, body=SiameseLSTM),
    Row("matchpyramid", "MatchPyramid", "under 82.75", f"{NO_FEATURES},{MLP}", body=MatchPyramid),
    Row("decatt", "DecAtt", "about 86.75", f"{NO_FEATURES},{MLP}", body=DecAtt),
    Row("bimpm", "BiMPM", "88.17", f"{NO_FEATURES},{MLP}", body=BiMPM),
)


def make_run(row: Row, data: Path, *, full_size: bool = False) -> Run:
    sources = [
        f"--data={data / 'qqp'}",
        "--vectors=spacy:en_core_web_lg",
        "--parser=builtin",
        "--recipe=paper",
    ]
    overrides = f"{NARROW},{row.overrides}" if row.flags == SHORT and not full_size else row.overrides
    build = partial(Baseline, row.body) if row.body else build_model
    return Run(
        f"pairs/{row.name}",
        Data("qqp", "qqp", [], sources),
        [*row.flags.split(), "--skip_baselines", f"--config_overrides={overrides}"],
        build,
    )


def table_row(row: Row, results: dict[str, Any] | None, timing: dict[str, Any] | None) -> list[str]:
    trained = accuracy = ""
    if results:
        narrow = "narrow, " * (row.flags == SHORT and row.body in (None, SiameseCNN))
        trained = f"{narrow}{results['epoch']:.2g} × {results['data']['train_samples'] / 1000:.0f}k"
        trained += ", cut short" * (row.flags == SHORT or row.name == "paper")
        accuracy = f"{100 * results['test_accuracy']:.1f}"
    parameters = (timing or results or {}).get("parameters")
    speed = [f"{timing['samples_per_second']:,.0f}", f"{timing['peak_megabytes']:,.0f}"] if timing else ["", ""]
    return [row.title, trained, accuracy, row.paper, f"{parameters / 1e6:.2f}M" if parameters else "", *speed]


def write_tables() -> None:
    header = ["Model", "Epochs × pairs", "Accuracy", "Paper", "Parameters", "Pairs/s", "Peak MB"]
    write_table(
        "pairs",
        header,
        [table_row(row, read_results(f"pairs/{row.name}"), read_results(f"pairs/timings/{row.name}")) for row in ROWS],
    )


def main() -> None:
    parser = grid_arguments(__doc__)
    parser.add_argument("--steps", type=int, default=200, help="Steps to time over. Ablations get a tenth.")
    arguments, flags = parser.parse_known_args()
    train_all((make_run(row, arguments.data) for row in ROWS), arguments, flags)
    for row in ROWS:
        if arguments.time and row.timed and not read_results(f"pairs/timings/{row.name}"):
            run = make_run(row, arguments.data, full_size=True)
            steps = arguments.steps if row.body or row.name in ("best", "mcsm") else arguments.steps // 10
            timing = in_fresh_process(
                measure, run, arguments.work, [*flags, "--per_device_train_batch_size=64"], steps=steps
            )
            write_results(f"pairs/timings/{row.name}", timing)
    write_tables()


if __name__ == "__main__":
    main()
