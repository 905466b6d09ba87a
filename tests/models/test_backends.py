"""How a backend is chosen, and what the static ones promise a GPU. All of it runs on a CPU."""

import json
import logging
import re
from collections import Counter

import pytest
import torch
from backends import STATIC_BACKENDS, device_for, needs_triton
from helpers import LIKE_THE_BASE, ROOT, WINDOWED, assert_same_with_gradients, encode, run_python, tiny
from torch.utils._python_dispatch import TorchDispatchMode

from hf_quasitree import QuasiTreeLSTM
from hf_quasitree.kernels import dispatch
from hf_quasitree.kernels.backend import backend_for
from hf_quasitree.papers.recipes import find_recipe

SMALL = {"hidden_size": 8, "exact_match_size": 2, "classifier_hidden_size": 4, "phrase_size": 0}
RECIPES = {
    "sst": find_recipe("sst", "fine", "quasi", "best", None).config,
    "sick": find_recipe("sick", "entailment", "quasi", "best", None).config,
    "qqp": find_recipe("qqp", "paraphrase", "mcsm", "best", None).config,
    "qqp paper": find_recipe("qqp", "paraphrase", "mcsm", "paper", None).config,
    "tbcnn": find_recipe("sst", "fine", "tbcnn", "paper", None).config,
    "tbcnn pairs": find_recipe("sick", "relatedness", "tbcnn", "paper", None).config,
    "base": LIKE_THE_BASE,
    "windowed": WINDOWED,
}
every_recipe = pytest.mark.parametrize("recipe", RECIPES)


def model_and_batch(recipe, backend="torch"):
    """A narrow model of the recipe's shape, and two labelled rows."""
    config = RECIPES[recipe] | {name: size for name, size in SMALL.items() if RECIPES[recipe].get(name)}
    family = "mcsm" if "qqp" in recipe else "tree"
    model, tokenizer = tiny(family, **config, num_labels=1 if "score_bins" in config else 3)
    batch = dict(encode(tokenizer, slice(2)), labels=torch.tensor([1, 2]))
    if not tokenizer.pairs:
        batch["node_labels"] = batch["input_ids"] % 3
    return model.to(device_for(backend)), {name: field.to(device_for(backend)) for name, field in batch.items()}


def trained(model):
    return [weight for weight in model.parameters() if weight.requires_grad]


class Operations(TorchDispatchMode):
    """Counts those that do work, which a view does not."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if not operation.is_view:
            self.counts[operation] += 1
        return operation(*arguments, **(options or {}))


def test_the_device_picks_the_backend_unless_one_is_named(monkeypatch):
    devices = list(map(torch.device, ["cpu", "cuda:1", "mps"]))
    assert list(map(backend_for, devices)) == ["numba", "triton", "torch"]
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "torch")
    assert set(map(backend_for, devices)) == {"torch"}
    for name, problem in [("cuda", "must be auto, torch"), ("numba", "the model is on cuda:1")]:
        monkeypatch.setenv("HF_QUASITREE_BACKEND", name)
        with pytest.raises(ValueError, match=problem):
            backend_for(devices[1])


@every_recipe
@pytest.mark.parametrize("backend", STATIC_BACKENDS)
def test_static_backends_agree_with_the_packed_one(recipe, backend, monkeypatch):
    model, batch = model_and_batch(recipe)
    expected = model(**batch).loss
    gradients = torch.autograd.grad(expected, trained(model), materialize_grads=True)
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    model, batch = model_and_batch(recipe, backend)
    loss = model(**batch).loss
    found = loss, *torch.autograd.grad(loss, trained(model), materialize_grads=True)
    torch.testing.assert_close(found, (expected, *gradients), atol=2e-5, rtol=1e-4, check_device=False)


@every_recipe
@pytest.mark.parametrize("backend", STATIC_BACKENDS)
def test_a_step_reads_no_value_on_the_host(recipe, backend, monkeypatch):
    """Meta tensors have no values, so any read, and any shape that depends on a value, raises."""
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    monkeypatch.setattr(dispatch, "triton_works", lambda *_: True)
    model, batch = model_and_batch(recipe)
    model.train().to("meta")(**{name: field.to("meta") for name, field in batch.items()}).loss.backward()
    assert sum(weight.grad is not None for weight in model.parameters()) > 5


@needs_triton
def test_the_default_sst_step_is_few_operations(monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "triton")
    model, batch = model_and_batch("sst", "triton")
    model.train()(**batch)  # The first use checks the kernels.
    with Operations() as operations:
        model(**batch).loss.backward()
    fused = sum(count for operation, count in operations.counts.items() if "triton" in operation.namespace)
    assert fused == 2 * model.config.num_hidden_layers
    assert operations.counts.total() <= 250, operations.counts


def test_one_text_is_few_operations(monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "numba")
    model, tokenizer = tiny(tree="dependency", num_hidden_layers=2)
    batch = encode(tokenizer, slice(1))
    with torch.no_grad(), Operations() as operations:
        model(**batch)
    assert operations.counts.total() <= 35, operations.counts


@every_recipe
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("backend", STATIC_BACKENDS)
@pytest.mark.slow
def test_autocast_follows_float32(recipe, backend, dtype, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    model, batch = model_and_batch(recipe, backend)

    def step(is_on):
        with torch.autocast(model.device.type, dtype, enabled=is_on):
            loss = model(**batch).loss
        gradients = torch.autograd.grad(loss, trained(model), materialize_grads=True)
        return loss, torch.cat([gradient.flatten() for gradient in gradients])

    (loss, gradient), (exact_loss, exact_gradient) = step(True), step(False)
    assert all(all(verdicts.values()) for verdicts in dispatch._triton_verdicts.values())
    assert 0 < abs(loss - exact_loss) < 0.03
    assert torch.cosine_similarity(gradient, exact_gradient, dim=0) > 0.98


@pytest.mark.parametrize(
    ("recipe", "backend"),
    [
        *((recipe, "auto") for recipe in ("qqp", "tbcnn", "sick")),
        *(pytest.param(recipe, "triton", marks=needs_triton) for recipe in ("sst", "base")),
    ],
)
@pytest.mark.slow
def test_models_compile_as_one_graph(recipe, backend, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", backend)
    model, batch = model_and_batch(recipe, backend)
    monkeypatch.setattr(dispatch, "_triton_verdicts", {})  # So that the first use is inside the compiler.
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")(**batch).loss
    assert [*dispatch._triton_verdicts.values()] == [{torch.float32: True}] * (backend == "triton")
    assert_same_with_gradients(compiled, model(**batch).loss, trained(model), atol=2e-5, rtol=1e-4)


@every_recipe
def test_deterministic_mode_avoids_what_cuda_would_refuse(recipe, monkeypatch):
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "torch")
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    model, batch = model_and_batch(recipe)
    with Operations() as operations:
        model.train()(**batch).loss.backward()
    names = {operation.overloadpacket.__name__ for operation in operations.counts}
    assert "embedding" in names
    assert not names & {"_embedding_bag", "put_", "bincount"}


@needs_triton
@pytest.mark.parametrize("fault", [lambda states: states + 0.01, lambda states: 1 / 0], ids=["wrong", "raises"])
def test_faulty_triton_kernels_give_one_warning_and_torch_serves(fault, monkeypatch, caplog):
    from hf_quasitree.kernels import with_triton

    layer, x, parents = QuasiTreeLSTM(2, 3), torch.randn(1, 3, 2), torch.tensor([[3, 3, 0]])
    expected, cell = layer(x, parents), with_triton.cell_triton
    device, state = device_for("triton"), torch.get_rng_state()
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "triton")
    monkeypatch.setattr(dispatch, "_triton_verdicts", {})
    monkeypatch.setattr(with_triton, "cell_triton", lambda *arguments: fault(cell(*arguments)))
    monkeypatch.setattr(dispatch, "logger", logging.getLogger(__name__))
    for _ in range(2):
        torch.testing.assert_close(layer.to(device)(x.to(device), parents.to(device)).cpu(), expected)
    assert ["torch backend serves" in message for message in caplog.messages] == [True]
    assert torch.equal(torch.get_rng_state(), state)


@needs_triton
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_sound_triton_kernels_pass_their_check_in_any_mode(dtype):
    with torch.inference_mode(), torch.autocast("cpu"):
        assert dispatch.triton_works(device_for("triton"), dtype)


@needs_triton
@pytest.mark.slow
def test_the_triton_kernels_compile_for_gpus(tmp_path):
    """The interpreter accepts more than the compiler does, and compiling needs no GPU."""
    code = """
import itertools, triton
from triton.backends.compiler import GPUTarget
from hf_quasitree.kernels.with_triton import BLOCK, backward_kernel, forward_kernel, scan_kernel
FIXED = {"parents": "*i64", "siblings": "*i64", "width": "i32", "size": "i32", "BLOCK": "constexpr"}
FIXED |= dict.fromkeys(["kept", "to_parent", "to_cells"], "*fp32")
for (arch, dtype), flag in itertools.product([(80, "fp16"), (90, "bf16"), (90, "fp32")], [False, True]):
    for kernel, switch in [(scan_kernel, "REVERSE"), (forward_kernel, "BINARY"), (backward_kernel, "BINARY")]:
        floats = "*fp32" if kernel is scan_kernel else f"*{dtype}"
        signature = {name: FIXED.get(name, floats) for name in kernel.arg_names} | {switch: "constexpr"}
        source = triton.compiler.ASTSource(kernel, signature, {switch: flag, "BLOCK": BLOCK})
        print(len(triton.compile(source, GPUTarget("cuda", arch, 32), {"num_warps": 1}).asm["cubin"]))
"""
    environment = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    sizes = run_python("-c", code, cwd=ROOT, **environment).split()
    assert len(sizes) == 18
    assert all(map(int, sizes))


@pytest.mark.slow
def test_numba_needs_no_folder_to_write_in():
    """No cache can be made inside a file, as none can on a read-only install."""
    code = """
import json, torch
from hf_quasitree import QuasiTreeLSTM
layer, inputs = QuasiTreeLSTM(2, 3).eval(), (torch.randn(1, 30, 2), torch.tensor([[*range(2, 31), 0]]))
with torch.no_grad():
    layer(*inputs)
from hf_quasitree.kernels.with_numba import _forward
print(json.dumps([len(_forward.signatures), len(_forward.stats.cache_misses)]))
"""
    found = run_python("-c", code, cwd=ROOT, NUMBA_CACHE_DIR=__file__)
    assert json.loads(found) == [1, 1]


@needs_triton
@pytest.mark.slow
def test_the_gpu_command_passes_on_a_cpu(tmp_path):
    """In a process of its own, since deterministic training sets environment variables."""
    (documented,) = re.findall("pip install datasets .*", (ROOT / "docs" / "performance.md").read_text("utf-8"))
    needed = "chardetng_py clevercsv conllu evaluate openpyxl py3langid rapidfuzz scipy sklearn stanza wrapt"
    absent = [name for name in needed.split() if name not in documented.split()]
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); from benchmarks import gpu; "
    program += "exit(gpu.main() or 'spacy' in sys.modules)"  # `datasets` trips over a spaCy that is blocked.
    run_python("-c", program, "--device=cpu", "--quick", f"--output={tmp_path / 'gpu.json'}", cwd=ROOT)
    results = json.loads((tmp_path / "gpu.json").read_bytes())["results"]
    assert {result["status"] for result in results.values()} == {"passed"}
    assert results["time quasi at 2, compiled"]["rows_a_second"] > 0
