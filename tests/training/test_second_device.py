"""Every kind of run keeps its tensors where they belong: on a GPU if there is one, and else on a pretended device."""

import accelerate
import pytest
import torch
import transformers
from runs import ON_OWN_DATA, SMALL
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from hf_quasitree.layers.span_head import tagging_loss
from hf_quasitree.tasks.tags import Tags
from hf_quasitree.training.api import train_with

ELSEWHERE = torch.device("cpu", 1)
TAKE_BOTH = {"copy_", "__setitem__", "backward", "type_as", "view_as", "expand_as"}
BOOKKEEPING = {"_parse_to", "_has_compatible_shallow_copy_type"}


def tensors_in(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def is_elsewhere(tensor):
    return vars(tensor).get("is_elsewhere", False)


def place(result, elsewhere):
    for tensor in tensors_in(result):
        tensor.is_elsewhere = elsewhere
    return result


class PretendedDevice(TorchFunctionMode):
    """Follows which tensors were sent to `ELSEWHERE`, and raises wherever CUDA would."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = function.__name__
        if name == "__get__":
            return self.read_attribute(function, *args)
        if name == "__set__":
            if function.__self__.__name__ == "data":
                place(args[0], is_elsewhere(args[1]))
            return function(*args)
        if name in ("to", "cpu"):
            return self.move(function, *args, **kwargs)

        inputs = tensors_in(args, kwargs)
        runs_elsewhere = any(map(is_elsewhere, inputs))
        if runs_elsewhere:
            self.check(name, inputs)
        result = function(*args, **kwargs)
        if kwargs.get("device") is not None:
            return place(result, torch.device(kwargs["device"]) == ELSEWHERE)
        return place(result, True) if runs_elsewhere and name != "copy_" else result

    def check(self, name, inputs):
        if name in ("numpy", "__array__"):
            raise TypeError("NumPy cannot read a tensor on the device.")
        takes_host_indices = name == "__getitem__" and is_elsewhere(inputs[0])
        left_behind = [tensor for tensor in inputs if tensor.ndim and not is_elsewhere(tensor)]
        if left_behind and not (takes_host_indices or name in TAKE_BOTH | BOOKKEEPING):
            raise RuntimeError(f"{name} was given tensors on two devices.")

    def read_attribute(self, getter, tensor):
        if getter.__self__.__name__ == "device" and is_elsewhere(tensor):
            return ELSEWHERE
        return place(getter(tensor), is_elsewhere(tensor))

    def move(self, function, tensor, *args, **kwargs):
        target = "cpu" if function.__name__ == "cpu" else kwargs.get("device", args[0] if args else None)
        if isinstance(target, torch.Tensor):
            elsewhere = is_elsewhere(target)
        elif isinstance(target, str | torch.device):
            elsewhere = torch.device(target) == ELSEWHERE
        else:
            elsewhere = is_elsewhere(tensor)
        moved = function(tensor, *args, **kwargs)
        needs_copy = moved is tensor and elsewhere != is_elsewhere(tensor)
        return place(moved.clone() if needs_copy else moved, elsewhere)


@pytest.fixture
def devices_trained_on(monkeypatch):
    """Sends runs to the second device, and returns the set in which each training step notes where the weights are."""
    found = set()
    training_step = transformers.Trainer.training_step

    def noted(trainer, model, *args):
        found.update(weight.device for weight in model.parameters())
        return training_step(trainer, model, *args)

    def pretended(arguments):
        _ = arguments._setup_devices
        return ELSEWHERE

    monkeypatch.setattr(transformers.Trainer, "training_step", noted)
    if torch.cuda.is_available():
        yield found
        return
    monkeypatch.setenv("HF_QUASITREE_BACKEND", "torch")
    monkeypatch.setattr(transformers.TrainingArguments, "device", property(pretended))
    monkeypatch.setattr(accelerate.Accelerator, "device", ELSEWHERE)
    with PretendedDevice():
        yield found


SECOND = torch.device("cuda", 0) if torch.cuda.is_available() else ELSEWHERE
BRIEF = {"max_steps": 2, "skip_baselines": True, "disable_tqdm": True}


def test_the_pretended_device_raises_as_a_gpu_does():
    with PretendedDevice():
        layer = torch.nn.Linear(2, 2).to(ELSEWHERE)
        outputs = layer(torch.ones(2, device=ELSEWHERE)).detach()
        assert outputs.cpu().numpy().shape == (2,)
        with pytest.raises(TypeError, match="NumPy"):
            outputs.numpy()
        with pytest.raises(RuntimeError, match="two devices"):
            layer(torch.ones(2))


def test_a_taggers_loss_needs_no_kernel_that_full_determinism_refuses_on_cuda():
    labels = torch.tensor([[0, 1, 2]])
    with torch.profiler.profile() as profile:
        tagging_loss(torch.zeros(1, 3, 3), labels, labels >= 0, Tags.of(["O", "B-day", "I-day"]))
    operations = {event.name for event in profile.events()}
    assert operations & {"aten::nll_loss", "aten::nll_loss2d"} == {"aten::nll_loss"}


@pytest.mark.slow
@pytest.mark.parametrize("run", ON_OWN_DATA)
def test_a_run_on_own_data(run, teachers, devices_trained_on, tmp_path):
    run("Where is my parcel?", teachers, output_dir=str(tmp_path / "out"), **BRIEF)
    assert devices_trained_on == {SECOND}
    assert (tmp_path / "out" / "model.safetensors").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "flags"),
    [
        ("sst", {}),
        ("sst", {"model": "treelstm", "recipe": "paper"}),
        ("sst", {"model": "tbcnn", "recipe": "paper"}),
        ("sick", {"task": "relatedness"}),
        ("qqp", {"recipe": "paper"}),
    ],
)
def test_a_run_of_the_papers(dataset, flags, devices_trained_on, tmp_path):
    train_with(dataset, {"data": "sample", "output_dir": str(tmp_path), **SMALL, **BRIEF, **flags})
    assert devices_trained_on == {SECOND}
    assert (tmp_path / "model.safetensors").exists()
