"""Models on other machines: another processor, a read-only install, damaged files, and an old transformers."""

import json
import pickle
import shutil

import numpy as np
import pytest
from helpers import LIKE_THE_BASE, OTHERS, READ_ONLY, ROOT, TEXTS, run_python, tiny, with_torch
from safetensors.numpy import load_file, save_file

from hf_quasitree import code_cache, load

FIRST_ANSWER = """
import json, sys
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    import hf_quasitree
    (answer,) = hf_quasitree.load().predict("A wonderful film.")
compiled = [each.data["dispatcher"].py_func.__module__ for _, each in recorder.buffer]
print(json.dumps([hf_quasitree.__file__, answer, [name for name in compiled if name.startswith("hf_quasitree")]]))
"""


def save_tiny(folder, **fields):
    for part in tiny(**LIKE_THE_BASE, parser="chain", **fields):
        part.save_pretrained(folder)
    return folder


@pytest.mark.slow
def test_a_pickle_answers_the_same_on_a_processor_with_other_registers(tmp_path):
    """It goes there and back. The other processor compiles anew, with nowhere to keep the result."""
    texts = [*TEXTS, *OTHERS]
    models = [load(), load(save_tiny(tmp_path / "odd sizes"))]
    (tmp_path / "sent").write_bytes(pickle.dumps(models))
    program = """
import json, pathlib, pickle, sys
from hf_quasitree import load
from hf_quasitree.engine.jit.lanes import WIDTH
models = pickle.loads(pathlib.Path("sent").read_bytes())
own = load("odd sizes")
pathlib.Path("returned").write_bytes(pickle.dumps(own))
print(json.dumps([WIDTH, [model.predict_proba(sys.argv[1:]).tolist() for model in [*models, own]]]))
"""
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path / "sent" / "no")}
    width, found = json.loads(run_python("-c", program, *texts, cwd=tmp_path, **settings))
    assert width == 16
    returned = pickle.loads((tmp_path / "returned").read_bytes())
    references = [with_torch(None), *[with_torch(tmp_path / "odd sizes")] * 3]
    for probabilities, reference in zip([*found, returned.predict_proba(texts)], references, strict=True):
        np.testing.assert_allclose(probabilities, reference.predict_proba(texts), atol=0.002, rtol=0)


@pytest.mark.slow
def test_a_warmed_read_only_install_answers_without_compiling(tmp_path):
    """The install is copied, with new times on its files, as an image's layers are."""
    expected = json.loads(run_python("-c", FIRST_ANSWER, cwd=ROOT, NUMBA_CACHE_DIR=""))[1]
    shutil.copytree(ROOT / "hf_quasitree", tmp_path / "hf_quasitree", copy_function=shutil.copyfile)
    settings = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "none"), "PYTHONPATH": str(tmp_path)}
    path, answer, compiled = json.loads(run_python("-c", READ_ONLY + FIRST_ANSWER, cwd=tmp_path, **settings))
    assert (path, answer, compiled) == (str(tmp_path / "hf_quasitree" / "__init__.py"), expected, [])


def doubling(version=1):
    """A new kernel each time, as in a new process."""

    def double(number):
        return 2 * number

    return code_cache.compiled_once(double, version)


def was_compiled(kernel, argument=21):
    assert kernel(argument) == 2 * argument
    return bool(kernel.stats.cache_misses)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return tmp_path / "hf_quasitree"


def test_code_is_kept_for_each_signature_and_version(cache):
    assert [was_compiled(doubling(), argument) for argument in (21, 0.5, 21, 0.5)] == [True, True, False, False]
    assert was_compiled(doubling(version=2))
    assert len(list(cache.iterdir())) == 3


@pytest.mark.parametrize(
    "damage", [lambda code: code[:-9], lambda code: b"", lambda code: code[:99] + b"?" + code[99:]]
)
def test_damaged_code_is_compiled_again(damage, cache):
    assert was_compiled(doubling())
    (path,) = cache.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [was_compiled(doubling()), was_compiled(doubling())] == [True, False]


def test_a_cache_that_cannot_be_saved_does_not_stop_the_answer(cache, monkeypatch):
    def disk_is_full(path, content):
        path.touch()
        raise OSError("No space left on device")

    monkeypatch.setattr("pathlib.Path.write_bytes", disk_is_full)
    assert [was_compiled(doubling()), was_compiled(doubling())] == [True, True]
    assert list(cache.iterdir()) == []


def with_weight(value):
    def damage(folder):
        weights = load_file(folder / "model.safetensors")
        weights["head.output.weight"][0, 0] = value
        save_file(weights, folder / "model.safetensors", {"format": "pt"})

    return damage


def with_config(**fields):
    def damage(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_bytes()) | fields))

    return damage


def with_file(name, content):
    return lambda folder: (folder / name).write_text(content)


@pytest.mark.parametrize("runtime", [load, with_torch])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (with_weight(np.nan), "head.output.weight has NaN or infinity"),
        (with_weight(np.inf), "head.output.weight has NaN or infinity"),
        (with_config(linear_buckets=0), "has weights that its config leaves out, such as linear_path"),
        (with_config(linear_buckets=7), "linear_path.table.* shape"),
        (with_config(logit_scale=float("nan")), "config.json .* damaged|logit_scale is nan"),
        (with_config(hidden_size="six"), "config needs .*'six'|hidden_size is 'six'"),
        *(
            (with_file(name, content), "is damaged")
            for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
            for content in ("{}", "[]", '{"model": ', "")
        ),
    ],
)
def test_a_damaged_checkpoint_is_refused_with_the_cause(runtime, damage, message, tmp_path):
    damage(save_tiny(tmp_path))
    with pytest.raises((OSError, ValueError), match=message):
        runtime(tmp_path)


def test_an_old_transformers_can_still_be_imported(tmp_path):
    (tmp_path / "transformers.py").write_text('__version__ = "4.57.1"')
    program = "import hf_quasitree, transformers; print(transformers.__version__, hf_quasitree.load().labels[0])"
    assert run_python("-c", program, cwd=tmp_path).split() == ["4.57.1", "very", "negative"]
