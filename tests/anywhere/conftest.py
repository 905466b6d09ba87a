import pytest
from javascript import SAMPLES

import hf_quasitree
from hf_quasitree.export.js.exporting import export_js
from hf_quasitree_launcher import main


@pytest.fixture(scope="session")
def trained(made_once):
    """The folder of "shop", a classifier, or of "assistant", a tagger. Other tests train the same two."""

    def train_shop(folder):
        assert main(["train", "custom", str(SAMPLES / "intents.tsv"), f"--output_dir={folder}"]) == 0

    def train_assistant(folder):
        hf_quasitree.train(SAMPLES / "assistant.jsonl", output_dir=folder)

    return lambda name: made_once(name, {"shop": train_shop, "assistant": train_assistant}[name])


@pytest.fixture(scope="session")
def in_javascript(trained, made_once):
    """A checkpoint and its export. Besides those of `trained`, there are the packaged "base" and "sentiment"."""

    def in_javascript(name, *languages):
        packaged = {"base": "base", "sentiment": None}
        checkpoint = packaged[name] if name in packaged else trained(name)
        folder = made_once(f"js {name} {languages}", lambda to: export_js(checkpoint, to / name, languages=languages))
        return checkpoint, folder / name

    return in_javascript
