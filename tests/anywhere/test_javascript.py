"""The JavaScript module in Node, against the engine."""

import gzip
import json
import re
import shutil
import subprocess
from random import Random

import numpy as np
import pytest
import torch
from helpers import DATA, LIKE_THE_BASE, PIECES, ROOT, WORDS, needs_data, tiny
from javascript import MANY_SCRIPTS, assert_agrees, failure_of, in_node, needs_node, outputs_in_node

import hf_quasitree
from hf_quasitree import QuasiTreeConfig, QuasiTreeForTokenClassification, QuasiTreeTokenizer, load
from hf_quasitree.data.arguments import ReadingArguments
from hf_quasitree.data.reading import Reader, open_table
from hf_quasitree.export.js.exporting import export_js
from hf_quasitree.tasks.classes import Classes
from hf_quasitree.tasks.heads import Heads
from hf_quasitree.tasks.spans import Spans

pytestmark = [needs_node, pytest.mark.slow]
WITHOUT_WEBASSEMBLY = ["--jitless"]
OFF_TOPIC = {"centres": 3, "familiar_from": 0.3, "familiar_width": 0.2, "doubts_unreadable": True}
CLASSIFIERS = {
    "classes": {"logit_scale": 1.7, "logit_offsets": [0.5, 0, -0.5], **OFF_TOPIC},
    "a none label": {"id2label": {0: "a", 1: "other", 2: "b"}, "none_label": "other", **OFF_TOPIC},
    "two classes": {"num_labels": 2, "thresholds": [0.3, 0.7]},
    "several labels": {"problem_type": "multi_label_classification", "thresholds": [0.3, 0.5, 0.6], **OFF_TOPIC},
    "a score": {"num_labels": 1, "score_mean": 3.0, "score_deviation": 0.7, "linear_buckets": 0},
}
TAGGERS = {"spans": Heads(None, Spans.of(["city", "date"]))}
TAGGERS["spans and intents"] = Heads(Classes(("ask", "tell")), Spans(TAGGERS["spans"].spans.labels, 0.8, 0.3))


def tiny_texts():
    random = Random(0)
    words = [*WORDS, "Dull", "CAST", "GoOd", "7²", "猫", "😍", "bult"]
    return [" ".join(random.choices(words, k=random.randint(1, 12))) for _ in range(400)]


def tiny_model(name):
    """Its sizes fill no lanes, and no weight is at its initial 0 or 1, which would hide a mistake."""
    if name in CLASSIFIERS:
        model, tokenizer = tiny(**LIKE_THE_BASE | CLASSIFIERS[name], parser="chain")
    else:
        torch.manual_seed(0)
        sizes = {"embedding_size": 6, "ngram_size": 2, "ngram_buckets": 97, "sentence_size": 7, "tagger_size": 9}
        fields = (
            LIKE_THE_BASE | sizes | TAGGERS[name].config_fields() | {"linear_buckets": 0, "doubts_unreadable": True}
        )
        model = QuasiTreeForTokenClassification(QuasiTreeConfig(vocab_size=len(WORDS + PIECES) + 3, **fields))
        tokenizer = QuasiTreeTokenizer(
            WORDS + PIECES, parser="chain", tree="dependency", open_words=True, word_shapes=True
        )
    for weight in model.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    if model.config.centres:
        model.head.centres.copy_(torch.nn.functional.normalize(torch.randn_like(model.head.centres)))
    return model, tokenizer


@pytest.mark.parametrize("name", [*CLASSIFIERS, *TAGGERS])
def test_every_kind_of_head_answers_as_on_the_engine(name, tmp_path):
    for part in tiny_model(name):
        part.save_pretrained(tmp_path)
    export_js(tmp_path, tmp_path / "js")
    texts = tiny_texts()
    for flags in ([], WITHOUT_WEBASSEMBLY):
        assert_agrees(outputs_in_node(tmp_path / "js", texts, flags=flags), load(tmp_path), texts)


@pytest.mark.parametrize("name", ["shop", "assistant", "sentiment", "base"])
def test_trained_models_answer_as_on_the_engine_in_many_scripts(name, in_javascript):
    checkpoint, folder = in_javascript(name)
    assert_agrees(outputs_in_node(folder, MANY_SCRIPTS), load(checkpoint), MANY_SCRIPTS)


def test_a_checkpoint_of_the_last_release_is_exported(tmp_path):
    checkpoint = ROOT / "tests/checkpoints/v3/quasi"
    export_js(checkpoint, tmp_path)
    assert_agrees(outputs_in_node(tmp_path, tiny_texts()), load(checkpoint), tiny_texts())


def test_a_score_in_the_thousands_passes_the_check(tmp_path):
    for part in tiny(**LIKE_THE_BASE, parser="chain", num_labels=1, score_deviation=50_000.0):
        part.save_pretrained(tmp_path)
    assert re.search(r"All (\d+) test vectors .* and \1 the same answer", export_js(tmp_path, tmp_path / "js").check)


@needs_data
def test_spans_are_the_engines_on_real_texts(tmp_path):
    def rows(split):
        return list(
            Reader(open_table(DATA / "words" / "snips" / split, ReadingArguments()), ReadingArguments(), False, "auto")
        )

    records = [{"text": row.texts[0], "entities": list(map(list, row.label.spans))} for row in rows("dev")]
    hf_quasitree.train(records, output_dir=tmp_path, num_train_epochs=3)
    export_js(tmp_path, tmp_path / "js")
    texts = [row.texts[0] for row in rows("test") + rows("train")[:2000]]
    outputs = outputs_in_node(tmp_path / "js", texts)
    assert sum(len(answer["entities"]) for answer in outputs["answers"]) > len(texts)
    assert_agrees(outputs, load(tmp_path), texts)


def test_the_kernels_are_used_and_agree_with_the_plain_arithmetic(in_javascript):
    _, folder = in_javascript("assistant", "en")
    texts = MANY_SCRIPTS[:15]  # Without its compiler, Node is slow.
    quick, plain = (outputs_in_node(folder, texts, flags=flags) for flags in ([], WITHOUT_WEBASSEMBLY))
    for name in ("embeddings", "probabilities"):
        assert 0 < np.abs(np.subtract(quick[name], plain[name])).max() < 0.002


def test_a_full_cache_changes_no_answer(in_javascript):
    _, folder = in_javascript("assistant", "en")
    assert outputs_in_node(folder, MANY_SCRIPTS, cacheWords=0) == outputs_in_node(folder, MANY_SCRIPTS)


def test_the_longest_text_is_read_whole_though_all_its_words_differ(in_javascript):
    checkpoint, folder = in_javascript("assistant")
    text = " ".join(f"w{number}" for number in range(16_384))
    texts = ["Book a table", text]
    assert_agrees(outputs_in_node(folder, texts, cacheWords=9), load(checkpoint), texts)


def test_offsets_count_as_javascripts_strings_do(in_javascript):
    text = "😍😍 <b>What is the weather</b> in Paris tomorrow?"
    program = """
const [{ entities }] = await (await load()).predict(given);
return entities.map(({ start, end }) => given.slice(start, end));
"""
    assert in_node(in_javascript("assistant")[1], program, text) == ["Paris", "tomorrow"]


def test_a_least_score_leaves_out_labels_and_spans(in_javascript):
    checkpoint, folder = in_javascript("assistant")
    texts = ["What is the weather in Paris tomorrow?", "Paris or 7, maybe Anna", "Why?"]
    found = in_node(folder, "return (await load()).predict(new Set(given), { minScore: 0.8 });", texts)
    expected = load(checkpoint).predict(texts, min_score=0.8)
    labels = [[answer["label"], *(span["text"] for span in answer["entities"])] for answer in found]
    assert labels == [[answer["label"], *(span["text"] for span in answer["entities"])] for answer in expected]
    assert {answer["label"] is None for answer in found} == {True, False}


@pytest.mark.parametrize(
    ("call", "name", "message", "index"),
    [
        (r'model.predict(["Fine", " \u200b\n"])', "TextError", "index 1 has no words. Remove", 1),
        ('model.embed("")', "TextError", "index 0 has no words", 0),
        ('model.predictProba(["Fine", null])', "TextError", "index 1 is not a string, but null", 1),
        ('model.predict(["a ".repeat(16_385)])', "TextError", "more than 16,384 words.*truncation: true", 0),
        ('model.predict(["a".repeat(200_000_000)])', "TextError", "more than 2,000,000 characters", 0),
        ('model.predict({ text: "Fine" })', "TypeError", "Give an array of strings", None),
        ('model.predict("Fine", { minScore: 90 })', "RangeError", "minScore is 90; it must be from 0 to 1", None),
        ("load({ cacheWords: -1 })", "RangeError", "cacheWords is -1", None),
    ],
)
def test_bad_input_gets_a_clear_error(call, name, message, index, in_javascript):
    found = failure_of(in_javascript("shop", "en")[1], f"const model = await load(); await {call}")
    assert (found[0], found[2]) == (name, index)
    assert re.search(message, found[1])


def test_truncation_reads_the_start_of_any_text(in_javascript):
    program = """
const model = await load({ truncation: true });
const start = "refund ".repeat(16_384);
const runs = ["a", "é", "😍\u200d", "\u0301", "a.", "<a ", "\u200bx"].map((part) => `</p>${part.repeat(3_000_000)}`);
return model.predictProba([start, start + "password ".repeat(500_000), ...runs]);
"""
    start, whole, *runs = in_node(in_javascript("shop", "en")[1], program)
    assert start == whole
    np.testing.assert_allclose(np.sum(runs, axis=1), 1)


def test_a_base_only_embeds(in_javascript):
    _, message, _ = failure_of(in_javascript("base")[1], 'await (await load()).predict("Fine")')
    assert "is a base, with no labels. Call embed" in message


def newer(content):
    return gzip.compress(gzip.decompress(content).replace(rb"\"format_version\": 1", rb"\"format_version\": 2"), 1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (None, r"weights\.bin cannot be read \(ENOENT.*Copy the whole folder"),
        (lambda content: content[:-5], r"weights\.bin is cut short or damaged\. Copy the whole folder"),
        (lambda content: content[: len(content) // 2], "is cut short or damaged"),
        (lambda content: b"", "is cut short or damaged"),
        (lambda content: content[:900_000] + bytes(4) + content[900_004:], "is cut short or damaged"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "is cut short or damaged"),
        (newer, "has format 2, which is newer than the 1 that this module reads. Use the index.js"),
    ],
)
def test_bad_weights_get_a_clear_error(damage, message, in_javascript, tmp_path):
    shutil.copytree(in_javascript("shop", "en")[1], tmp_path, dirs_exist_ok=True)
    weights = tmp_path / "weights.bin"
    if damage:
        weights.write_bytes(damage(weights.read_bytes()))
    else:
        weights.unlink()
    assert re.search(message, failure_of(tmp_path, "await load()")[1])


def test_weights_come_from_a_path_a_url_or_bytes_and_in_a_worker(in_javascript):
    program = """
const { readFileSync } = await import("node:fs");
const { createServer } = await import("node:http");
const { once } = await import("node:events");
const { pathToFileURL } = await import("node:url");
const { Worker } = await import("node:worker_threads");
const bytes = readFileSync("weights.bin");
const server = createServer((request, response) => response.end(bytes)).listen(0, "127.0.0.1");
await once(server, "listening");
const sources = ["weights.bin", pathToFileURL("weights.bin").href, `http://127.0.0.1:${server.address().port}/`, bytes];
const answers = [];
for (const weights of sources) answers.push(await (await load({ weights })).predict(given));
server.close();
const code = `import { parentPort, workerData } from "node:worker_threads";
  import { load } from "${pathToFileURL("index.js")}";
  parentPort.postMessage(await (await load()).predict(workerData));`;
const address = new URL(`data:text/javascript,${encodeURIComponent(code)}`);
const worker = new Worker(address, { workerData: given, execArgv: [] });
return [...answers, ...(await once(worker, "message"))];
"""
    first, *others = in_node(in_javascript("shop", "en")[1], program, "I forgot my password")
    assert first[0]["label"] == "sign in"
    assert others == [first] * 4


def test_it_installs_with_npm_and_the_guides_example_runs(in_javascript, tmp_path):
    page = (ROOT / "docs" / "javascript.md").read_text(encoding="utf-8")
    code, shown = re.search(r"```js\n(.*?)```\n\n```text\n(.*?)```", page, re.DOTALL).groups()
    (tmp_path / "package.json").write_text('{"type": "module"}')
    (tmp_path / "example.js").write_text(code, encoding="utf-8")
    options = {"cwd": tmp_path, "encoding": "utf-8"}
    folder = in_javascript("shop", "en")[1]
    subprocess.check_output([shutil.which("npm"), "install", "--offline", "--install-links", folder], **options)
    assert list(json.loads((tmp_path / "package-lock.json").read_bytes())["packages"]) == ["", "node_modules/shop"]
    assert subprocess.check_output([shutil.which("node"), "example.js"], **options) == shown
