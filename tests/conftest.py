import gc
import hashlib
import os
import shutil
import sys
from collections import Counter
from string import ascii_lowercase
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # As in startup/sitecustomize.py.


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """The workers inherit these. They fill the cores already, so more threads would only spin."""
    os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")


def pytest_sessionfinish():
    gc.unfreeze()  # Or Triton would report its frozen objects as leaks.


@pytest.fixture(autouse=True, scope="module")
def frozen_imports():
    """Each training run collects all garbage, and would walk every library that was ever imported to find it."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def quick_subprocesses():
    from helpers import python_path

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", python_path(os.environ.get("PYTHONPATH")))
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Or each would compile the package's source again.
        yield


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    import datasets

    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setattr(datasets.config, "HF_DATASETS_CACHE", folder / "datasets")
        patch.setenv("HF_DATASETS_CACHE", str(folder / "datasets"))
        patch.setenv("HF_MODULES_CACHE", str(folder / "modules"))
        patch.delenv("HF_QUASITREE_DEBUG", raising=False)
        yield


@pytest.fixture(autouse=True)
def same_environment(monkeypatch):
    """A `Dataset.map` on several processes replaces `os.environ` by a copy, in which a test's variables would stay."""
    monkeypatch.setattr(os, "environ", os.environ)


@pytest.fixture(autouse=True)
def forgotten_folders():
    """fsspec would give datatrove the "logs" of an earlier test's working directory, where all is marked as done."""
    if datatrove := sys.modules.get("datatrove.io"):
        datatrove.DataFolder.clear_instance_cache()


@pytest.fixture
def keep_padding(monkeypatch):
    """Make the CPU take the path that a GPU takes, where rows are not packed."""
    return lambda: monkeypatch.setenv("HF_QUASITREE_BACKEND", "torch")


@pytest.fixture
def several_threads(monkeypatch):
    """For what torch's threads could spoil, such as a fork or an exact repeat. A parallel run's workers have one."""
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(max(2, before))
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))
    torch.ones(2**20).sum()  # Which starts them.
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def session_folder(tmp_path_factory):
    """The temporary folder that holds those of all workers."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def made_once(session_folder):
    """`made_once(name, fill)` returns a folder that `fill(folder)` has filled, in whichever worker asked first.

    A test that changes such a folder must copy it first.
    """

    def made_once(name, fill):
        folder = session_folder / f"shared-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
        with FileLock(folder.with_suffix(".lock")):
            if not folder.with_suffix(".done").exists():
                shutil.rmtree(folder, ignore_errors=True)  # What a failed attempt left.
                folder.mkdir()
                fill(folder)
                folder.with_suffix(".done").touch()
        return folder

    return made_once


@pytest.fixture(scope="session")
def train(made_once):
    """Train a small model on a sample through the command line, once for each set of flags. Returns its folder."""
    from hf_quasitree_launcher import main

    def train(dataset, flags="", overrides=""):
        small = [
            "--data=sample",
            "--num_train_epochs=2",
            "--vectors=random",
            f"--config_overrides=embedding_size=8,hidden_size=8,{overrides}",
        ]

        def run(folder):
            assert main(["train", dataset, *small, *flags.split(), f"--output_dir={folder}"]) == 0

        return made_once(f"train {dataset} {flags} {overrides}", run)

    return train


@pytest.fixture
def command(capsys):
    """Run the command line in this process. Returns its status, standard output and standard error."""
    from hf_quasitree_launcher import main

    def command(*arguments):
        capsys.readouterr()
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return command


@pytest.fixture(scope="session")
def teachers(tmp_path_factory):
    """The folders of two tiny BERTs with random weights: an `encoder`, and a `classifier` of the sample's intents."""
    import torch
    import transformers
    from helpers import ROOT

    from hf_quasitree.text.words import spellings

    lines = (ROOT / "hf_quasitree/data/samples/intents.tsv").read_text(encoding="utf-8").splitlines()[1:]
    texts, labels = zip(*(line.split("\t") for line in lines), strict=True)
    counts = Counter(word for text in texts for word in spellings(text))
    letters = [*ascii_lowercase, *(f"##{letter}" for letter in ascii_lowercase)]
    common = [word for word, count in counts.items() if count > 1]
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *common])
    tokenizer = transformers.BertTokenizer({token: number for number, token in enumerate(tokens)})

    def saved(kind, **fields):
        folder = tmp_path_factory.mktemp("teacher")
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
        torch.manual_seed(0)
        kind(transformers.BertConfig(vocab_size=len(tokens), **sizes, **fields)).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    intents = dict(enumerate(sorted(set(labels))))
    classifier = saved(transformers.BertForSequenceClassification, id2label=intents, initializer_range=0.5)
    return SimpleNamespace(encoder=saved(transformers.BertModel), classifier=classifier)
