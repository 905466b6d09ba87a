"""Write model_cards/ from the results of the real runs."""

from __future__ import annotations

from hf_quasitree.publishing.cards import make_card

from ..runs import ROOT, read_results

CARDS = {
    **{
        f"sst-{model}-{tree}": f"trees/{model}-{tree}.sst5.seed42"
        for model in ("quasi", "treelstm", "tbcnn")
        for tree in ("constituency", "dependency")
    },
    "sst-best": "trees/best-sst.sst5.seed43",
    "sick-best": "trees/best-sick.sick.seed42",
    "qqp-mcsm-paper": "pairs/published",
    "qqp-mcsm-best": "pairs/best",
}


def card_of(run: str) -> str:
    if (results := read_results(run)) is None:
        raise FileNotFoundError(
            f"The run {run} has no results. Train it with benchmarks.papers.trees or benchmarks.papers.pairs."
        )
    return str(make_card(results)).rstrip() + "\n"


def main() -> None:
    (ROOT / "model_cards").mkdir(exist_ok=True)
    for name, run in CARDS.items():
        (ROOT / "model_cards" / f"{name}.md").write_text(card_of(run), encoding="utf-8")


if __name__ == "__main__":
    main()
