"""Strategies, oracles and tiny models that several test files share."""

import json
import os
import subprocess
import sys
from html.parser import HTMLParser
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import strategies as st

from hf_quasitree import (
    MCSMConfig,
    MCSMForSequenceClassification,
    QuasiTreeConfig,
    QuasiTreeForSequenceClassification,
    QuasiTreeTokenizer,
    Tree,
)
from hf_quasitree.serving.with_torch import TorchModel

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"
TEXTS = ["Not bad at all.", "Dull", "It isn't good. But the cast (all of it) is very, very good!", "A good film"]
OTHERS = ["It is not bad", "A very dull film, and not at all good.", "Good", "A bad film"]
WORDS = ["not", "bad", "at", "all", "it", "is", "n't", "good", "the", "very", "a", "film", ".", ",", "(", ")"]
PIECES = ["d", "b", "c", "##u", "##l", "##t", "##as"]
MARKUP = '<img src="x"> &amp; {{ 7 * 7 }}'
OPEN = {"word_inputs": "open", "linear_buckets": 211}
WINDOWED = {**OPEN, "tree": "dependency", "word_window": 3, "pooling": "weighted", "num_hidden_layers": 2}
"""The shape of a base in format 2."""
LIKE_THE_BASE = {**OPEN, "tree": "dependency", "pooling": "weighted", "word_mlp_size": 9, "bidirectional": True}
LIKE_THE_BASE["hidden_size"] = 6
WITHOUT_THE_PACKAGE = """
import json, sys
for name in "hf_quasitree numba triton stanza spacy datasets evaluate conllu sklearn accelerate".split():
    sys.modules[name] = None
import transformers as hf
"""
READ_ONLY = """
import errno, os, sys
def refuse(event, arguments):
    if event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        raise OSError(errno.EROFS, "Read-only file system")
sys.addaudithook(refuse)
"""
"""Permissions would not stop root."""
SAVE_AND_LOAD_AGAIN = (
    WITHOUT_THE_PACKAGE
    + """
source, text = sys.argv[1:]
autos = (hf.AutoModelForSequenceClassification, hf.AutoProcessor)
model, processor = (auto.from_pretrained(source, trust_remote_code=True) for auto in autos)
for part in (model, processor):
    part.save_pretrained("again")
for part in (model.model, processor.tokenizer):
    part.save_pretrained("encoder")
hf.pipeline("feature-extraction", model="encoder", trust_remote_code=True)(text)
model, processor = (auto.from_pretrained("again", trust_remote_code=True) for auto in autos)
print(json.dumps(model(**processor(text, return_tensors="pt")).logits[0].tolist()))
"""
)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links.update(value for name, value in attributes if name in ("href", "src") and value[0] != "#")

    def handle_data(self, data):
        self.text += data


def results_of(folder):
    return json.loads((folder / "all_results.json").read_bytes())


def skip_unless(condition, reason):
    """CI has everything, so there a missing thing is a failure and not a skip."""
    return pytest.mark.skipif(not condition and not os.environ.get("HF_QUASITREE_TEST_ALL"), reason=reason)


needs_data = skip_unless(DATA.is_dir(), "needs the public data sets in ../shared/data")
needs_spacy = skip_unless(find_spec("en_core_web_sm"), "needs `python -m spacy download en_core_web_sm`")
needs_downloads = skip_unless(False, "downloads a model; set HF_QUASITREE_TEST_ALL=1 to allow that")


@st.composite
def parent_rows(draw, max_size=12, binary=False):
    """One row of the batch format: a forest, a chain or a star, children first."""
    size = draw(st.integers(1, max_size))
    shape = draw(st.sampled_from(["forest", "forest", "chain", "star"]))
    parents = []
    for node in range(1, size + 1):
        free = [later for later in range(node + 1, size + 1) if not binary or parents.count(later) < 2]
        if shape == "forest" or not free:
            parents.append(draw(st.sampled_from([*free, 0])))
        else:
            parents.append(free[0 if shape == "chain" else -1])
    return parents


def pad_rows(rows, extra=0):
    """Parents and attention mask."""
    width = max(map(len, rows)) + extra
    mask = torch.tensor([[1] * len(row) + [0] * (width - len(row)) for row in rows])
    return torch.tensor([row + [0] * (width - len(row)) for row in rows]), mask


any_word = st.sampled_from(["a", "cat", "(", ")", ":-)", "1/2", "8\xa01/2", "é", "猫", "#", "_", "7"])


@st.composite
def dependency_trees(draw, max_size=12):
    """One sentence, whose arcs may cross."""
    order = draw(st.permutations(range(1, draw(st.integers(1, max_size)) + 1)))
    heads = {word: draw(st.sampled_from(order[:rank])) if rank else 0 for rank, word in enumerate(order)}
    relations = [draw(st.sampled_from(["obj", "nmod:poss"])) for _ in order]
    return Tree.from_heads([draw(any_word) for _ in order], [heads[word] for word in sorted(heads)], relations)


@st.composite
def constituency_trees(draw, max_size=12):
    """One labelled sentence, with wide nodes and unary chains."""
    words = draw(st.lists(any_word, min_size=1, max_size=max_size))
    parents, open_nodes = [0] * len(words), list(range(len(words)))
    while len(open_nodes) > 1 or (len(parents) < 3 * max_size and draw(st.booleans())):
        start = draw(st.integers(0, len(open_nodes) - 1))
        end = draw(st.integers(start + 1, len(open_nodes)))
        start, end = (start, end) if len(parents) < 3 * max_size else (0, len(open_nodes))
        for child in open_nodes[start:end]:
            parents[child] = len(parents) + 1
        open_nodes[start:end] = [len(parents)]
        parents.append(0)
    labels = [draw(st.sampled_from(["S", "NP", "3"])) for _ in parents]
    positions = [*range(1, len(words) + 1), *[0] * (len(parents) - len(words))]
    return Tree(words, parents, positions, kind="constituency", labels=labels)


def assert_same_with_gradients(actual, expected, inputs, **tolerance):
    """The one check for every fast path: its output, and its gradient for each of `inputs`."""
    torch.testing.assert_close(actual.double(), expected.double(), **tolerance)
    weights = torch.randn(expected.shape, generator=torch.Generator().manual_seed(0))
    options = {"allow_unused": True, "materialize_grads": True, "retain_graph": True}
    found, wanted = (torch.autograd.grad(out, inputs, weights.to(out.dtype), **options) for out in (actual, expected))
    torch.testing.assert_close([grad.double() for grad in found], [grad.double() for grad in wanted], **tolerance)


def tiny(family="tree", parser="balanced", **fields):
    """A small classifier with random weights, in evaluation mode, and its tokenizer."""
    torch.manual_seed(0)
    is_open = fields.get("word_inputs") == "open"
    words = WORDS + PIECES * is_open
    sizes = {"vocab_size": len(words) + 3, "embedding_size": 6, "num_labels": 3, "ngram_size": 2, "ngram_buckets": 97}
    if family == "mcsm":
        config = MCSMConfig(**{**sizes, "phrase_size": 0, "exact_match_size": 2, "position_size": 4, **fields})
        reading = {"tree": None, "pairs": True, "noun_chunks": config.phrase_size > 0}
        model = MCSMForSequenceClassification(config)
    else:
        config = QuasiTreeConfig(**{**sizes, "hidden_size": 5, "sentence_size": 7, **fields})
        reading = {"tree": config.tree, "pairs": config.pairs}
        model = QuasiTreeForSequenceClassification(config)
    if is_open:  # These start as zeros, which would hide mistakes.
        model.model.inputs.words.ngrams.weight.data.normal_()
    if model.linear_path:
        model.linear_path.table.uniform_()
    return model.eval(), QuasiTreeTokenizer(words, parser=parser, open_words=is_open, **reading)


def encode(tokenizer, rows=slice(None), **options):
    pair = OTHERS[rows] if tokenizer.pairs else None
    return tokenizer(TEXTS[rows], pair, **{"padding": True, "return_tensors": "pt", **options})


def python_path(folders):
    """A PYTHONPATH with which Python starts and ends sooner."""
    return os.pathsep.join(filter(None, [folders, str(ROOT / "tests" / "startup")]))


def run_python(*arguments, cwd, **environment):
    if "PYTHONPATH" in environment:
        environment["PYTHONPATH"] = python_path(environment["PYTHONPATH"])
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **environment},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr.partition("nanobind: leaked")[0][-3000:]  # Triton's parting words.
    return done.stdout


def compiled(function):
    """A kernel that may call the engine's parts, and is kept in no cache."""
    import numba

    from hf_quasitree.engine.jit.passes import KernelCompiler

    return numba.njit(function, pipeline_class=KernelCompiler)


def with_torch(checkpoint, **options):
    return TorchModel.load(checkpoint, device="cpu", **options)
