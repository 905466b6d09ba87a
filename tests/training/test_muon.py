"""Muon, alone and in a run."""

import pytest
import torch
from helpers import tiny
from test_trainer import make_trainer, weights_after

from hf_quasitree.loop.muon import hidden_matrices, muon
from hf_quasitree.planning.planner import plan_from_command_line


def after_three_steps(start, grads, bf16):
    weight, momentum = start.clone(), torch.zeros_like(start)
    for grad in grads:
        muon(weight, grad, momentum, lr=0.1, weight_decay=0.2, bf16=bf16)
    return weight


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_a_step_is_torchs(shape, bf16):
    torch.manual_seed(0)
    start, *grads = torch.randn(4, *shape)
    theirs = torch.nn.Parameter(start.clone())
    optimizer = torch.optim.Muon([theirs], lr=0.1, weight_decay=0.2)
    for theirs.grad in grads:
        optimizer.step()
    torch.testing.assert_close(after_three_steps(start, grads, bf16), theirs.data, atol=5e-3, rtol=0)  # Its bf16.


def test_a_large_matrix_moves_as_its_blocks_do(monkeypatch):
    torch.manual_seed(0)
    start, *grads = torch.randn(4, 32, 40)
    blocks = [
        after_three_steps(start[rows], [grad[rows] for grad in grads], False) for rows in (slice(16), slice(16, 32))
    ]
    monkeypatch.setattr("hf_quasitree.loop.muon._LARGEST_SIDE", 20)
    torch.testing.assert_close(after_three_steps(start, grads, False), torch.cat(blocks))


def test_tables_and_thin_matrices_are_left_to_the_other_optimiser():
    model, _ = tiny("mcsm", embedding_size=16, position_size=16, hidden_size=16, freeze_embeddings=False)
    chosen = set(map(id, hidden_matrices(model)))
    names = [name.split(".")[1] for name, weight in model.named_parameters() if id(weight) in chosen]
    assert names == ["projection", "highway", "highway", "blocks", "blocks"]


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    def trainer(folder, rate=0.02):
        extras = {"muon_learning_rate": rate, "average_decay": 0.9}
        return make_trainer(folder, "mcsm", fields={"hidden_size": 16}, extras=extras, max_steps=6, save_steps=3)

    whole = weights_after(trainer(tmp_path / "whole"))
    resumed = weights_after(trainer(tmp_path / "resumed"), resume_from_checkpoint=str(tmp_path / "whole/checkpoint-3"))
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)
    name = "model.highway.gate.weight"
    assert not torch.allclose(weights_after(trainer(tmp_path / "faster", 0.04))[name], whole[name])


@pytest.mark.parametrize("flag", ["--optim=sgd", "--learning_rate=0.1", "--optimizer_ladder=sgd:0.1"])
def test_it_is_off_unless_asked_for(flag):
    def rate(*flags):
        return plan_from_command_line("qqp", flags).model.muon_learning_rate

    assert rate() == 0
    assert rate(flag) == 0
    assert rate(flag, "--muon_learning_rate=0.5") == 0.5


def test_it_cannot_go_down_a_ladder(tmp_path):
    with pytest.raises(ValueError, match=r"muon_learning_rate is 0.02.*optimizer_ladder"):
        make_trainer(tmp_path, extras={"muon_learning_rate": 0.02, "optimizer_ladder": [("sgd", 0.1)]})
