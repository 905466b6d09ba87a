"""What the speed benchmark times: other libraries' models and ours, each with the batches that suit it best.

All have a word table with sparse gradients, one layer, and a linear classifier on the sentence's state.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from itertools import accumulate
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence

from hf_quasitree import QuasiTreeConfig, QuasiTreeForSequenceClassification, QuasiTreeTokenizer, Tree
from hf_quasitree.loop.optimizers import LadderOptimizer

WIDTH = 300
CLASSES = 5


class Contender(nn.Module):
    """`prepare` is never timed. `forward` takes what it returns, and gives logits."""

    def __init__(self, tokenizer: QuasiTreeTokenizer) -> None:
        super().__init__()
        self.tokenizer = tokenizer

    def prepare(self, trees: Sequence[Tree]) -> Any:
        raise NotImplementedError


class Ours(Contender):
    def __init__(self, tokenizer: QuasiTreeTokenizer, **fields: Any) -> None:
        super().__init__(tokenizer)
        config = QuasiTreeConfig(vocab_size=len(tokenizer), tree=tokenizer.tree, num_labels=CLASSES, **fields)
        self.model = QuasiTreeForSequenceClassification(config)
        self.model.get_input_embeddings().sparse = True

    def prepare(self, trees: Sequence[Tree]) -> Any:
        return self.tokenizer(trees, padding=True, return_tensors="pt")

    def forward(self, batch: Any) -> Tensor:
        return self.model(**batch).logits


class _Peer(Contender):
    def __init__(self, tokenizer: QuasiTreeTokenizer) -> None:
        super().__init__(tokenizer)
        self.table, self.output = nn.Embedding(len(tokenizer), WIDTH, sparse=True), nn.Linear(WIDTH, CLASSES)

    def flatten(self, trees: Sequence[Tree]) -> tuple[Tensor, Tensor, Tensor]:
        """The ids of all nodes, the `[parent, child]` edges sorted by parent, and each tree's last root."""
        rows = self.tokenizer(trees)
        starts = [0, *accumulate(map(len, rows["parents"]))]
        edges = sorted(
            (start + parent - 1, start + child)
            for start, parents in zip(starts, rows["parents"], strict=False)
            for child, parent in enumerate(parents)
            if parent
        )
        return torch.cat(list(map(torch.tensor, rows["input_ids"]))), torch.tensor(edges), torch.tensor(starts[1:]) - 1


class PytorchTreeLSTM(_Peer):
    """The `pytorch-tree-lstm` package, which has the child-sum model only."""

    def __init__(self, tokenizer: QuasiTreeTokenizer) -> None:
        import treelstm

        super().__init__(tokenizer)
        self.encoder, self.orders = treelstm.TreeLSTM(WIDTH, WIDTH), treelstm.calculate_evaluation_orders

    def prepare(self, trees: Sequence[Tree]) -> Any:
        ids, edges, roots = self.flatten(trees)
        node_order, edge_order = map(torch.tensor, self.orders(edges.numpy(), len(ids)))
        return ids, roots, node_order, edges, edge_order

    def forward(self, batch: Any) -> Tensor:
        ids, roots, *structure = batch
        return self.output(self.encoder(self.table(ids), *structure)[0][roots])


class DGLTreeLSTM(_Peer):
    """A Tree-LSTM by DGL's message passing in topological order: binary for constituency, else child-sum."""

    def __init__(self, tokenizer: QuasiTreeTokenizer) -> None:
        sys.modules["dgl.graphbolt"] = ModuleType("dgl.graphbolt")  # Built for an older torch, and not needed.
        import dgl

        super().__init__(tokenizer)
        self.dgl, self.binary = dgl, tokenizer.tree == "constituency"
        self.node = nn.Linear(WIDTH, (3 if self.binary else 4) * WIDTH)
        self.window = nn.Linear(2 * WIDTH, 5 * WIDTH) if self.binary else nn.Linear(WIDTH, 3 * WIDTH)
        self.child_forget = nn.Identity() if self.binary else nn.Linear(WIDTH, WIDTH)

    def prepare(self, trees: Sequence[Tree]) -> Any:
        ids, edges, roots = self.flatten(trees)
        graph = self.dgl.graph((edges[:, 1], edges[:, 0]), num_nodes=len(ids))
        return ids, roots, graph, self.dgl.topological_nodes_generator(graph)

    def forward(self, batch: Any) -> Tensor:
        ids, roots, graph, levels = batch
        with graph.local_scope():
            if self.binary:  # Only leaves have an input.
                leaves = self.node(self.table(ids[levels[0]]))
                graph.ndata["gates"] = leaves.new_zeros(len(ids), 3 * WIDTH).index_copy(0, levels[0], leaves)
            else:
                graph.ndata["gates"], graph.ndata["forget"] = self.node(self.table(ids)).split(3 * WIDTH, dim=1)
            graph.ndata["h"] = graph.ndata["c"] = torch.zeros(len(ids), WIDTH)
            graph.apply_nodes(self._finish, levels[0])
            graph.prop_nodes(levels[1:], self._send, self._gather, self._finish)
            return self.output(graph.ndata["h"][roots])

    def _send(self, edges: Any) -> dict[str, Tensor]:
        return {"h": edges.src["h"], "c": edges.src["c"]}

    def _gather(self, nodes: Any) -> dict[str, Tensor]:
        states, cells = nodes.mailbox["h"], nodes.mailbox["c"]
        if self.binary:
            gates, forget = self.window(states.flatten(1)).split(3 * WIDTH, dim=1)
        else:
            gates = nodes.data["gates"] + self.window(states.sum(1))
            forget = nodes.data["forget"][:, None] + self.child_forget(states)
        return {"gates": gates, "c": (forget.sigmoid().view_as(cells) * cells).sum(1)}

    def _finish(self, nodes: Any) -> dict[str, Tensor]:
        input_gate, output_gate, update = nodes.data["gates"].chunk(3, dim=1)
        cells = input_gate.sigmoid() * update.tanh() + nodes.data["c"]
        return {"h": output_gate.sigmoid() * cells.tanh(), "c": cells}


class SequenceLSTM(_Peer):
    """`nn.LSTM` over the words, packed so that it spends nothing on padding."""

    def __init__(self, tokenizer: QuasiTreeTokenizer) -> None:
        super().__init__(tokenizer)
        self.lstm = nn.LSTM(WIDTH, WIDTH)

    def prepare(self, trees: Sequence[Tree]) -> Any:
        ids = [self.tokenizer.convert_tokens_to_ids([word.lower() for word in tree.words]) for tree in trees]
        return pack_sequence(list(map(torch.tensor, ids)), enforce_sorted=False)

    def forward(self, batch: Any) -> Tensor:
        return self.output(self.lstm(batch._replace(data=self.table(batch.data)))[1][0][0])


def training_step(model: Contender) -> Callable[[Any], None]:
    """Everyone gets the same Adagrad, which touches only the rows of a word table that a batch used."""
    tables = [part.weight for part in model.modules() if getattr(part, "sparse", False)]
    others = [weight for weight in model.parameters() if all(weight is not table for table in tables)]
    optimizer = LadderOptimizer([{"params": others}, {"params": tables, "by_rows": True}], [("adagrad", 1e-3)])

    def step(batch: Any) -> None:
        logits = model(batch)
        F.cross_entropy(logits, torch.arange(len(logits), device=logits.device) % CLASSES).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step
