import os
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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


@pytest.fixture
def keep_padding(monkeypatch):
    """Make the CPU take the path that a GPU takes, where rows are not packed."""
    return lambda: monkeypatch.setenv("HF_QUASITREE_BACKEND", "torch")


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    """Train a small model on a sample through the command line, once for each set of flags. Returns its folder."""
    from hf_quasitree_launcher import main

    @cache
    def train(dataset, flags="", overrides=""):
        folder = tmp_path_factory.mktemp(dataset)
        small = [
            "--data=sample",
            "--num_train_epochs=2",
            "--vectors=random",
            f"--config_overrides=embedding_size=8,hidden_size=8,{overrides}",
        ]
        assert main(["train", dataset, *small, *flags.split(), f"--output_dir={folder}"]) == 0
        return folder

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
