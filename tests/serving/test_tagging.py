"""Labels on words: reading them, decoding valid spans, and every way of running a tagger."""

import json
from itertools import pairwise, product

import datasets
import numpy as np
import pytest
import torch
import transformers
from helpers import LIKE_THE_BASE, PIECES, ROOT, WITHOUT_THE_PACKAGE, WORDS, results_of, run_python, with_torch
from hypothesis import example, given
from hypothesis import strategies as st

import hf_quasitree
from hf_quasitree import QuasiTreeConfig, QuasiTreeForTokenClassification, QuasiTreeTokenizer
from hf_quasitree.data.arguments import ReadingArguments
from hf_quasitree.data.reading import Reader, open_table
from hf_quasitree.evaluation.spans import SpanTally
from hf_quasitree.layers.span_head import tagging_loss
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.serving.with_engine import TaggerModel
from hf_quasitree.tasks.classes import Classes
from hf_quasitree.tasks.heads import Heads
from hf_quasitree.tasks.spans import Marks, Span, Spans
from hf_quasitree.tasks.tags import Tags
from hf_quasitree.text.words import is_blank

SAMPLE = ROOT / "hf_quasitree/data/samples/assistant.jsonl"
SPANS = Spans.of(["city", "date"])
HEADS = Heads(Classes(("ask", "tell")), SPANS)
TEXT, MARKS = "Fly to New York today", (Span(7, 15, "city"), Span(16, 21, "date"))
ODD = [
    "  Send $35 to Zoe\u0301, 😍 on\u200b Tuesday!",
    "İ paid “Anna” isnt… ﬁve",
    "北京 weather\ttomorrow?",
    "Paris,France",
]


def record(**fields):
    return json.dumps({"text": TEXT, **fields}) + "\n"


def columns(*tags, form="{} {}"):
    return (
        "".join(
            form.format(word, tag, number) + "\n"
            for number, (word, tag) in enumerate(zip(TEXT.split(), tags, strict=True), 1)
        )
        + "\n"
    )


STUDIO = [{"value": {"start": start, "end": end, "labels": [label]}} for start, end, label in MARKS]
FILES = {
    "iob2.conll": "-DOCSTART- O\n\n" + columns("O", "O", "B-city", "I-city", "B-date"),
    "iob1.txt": columns("O", "O", "I-city", "I-city", "I-date", form="{} NN B-NP {}").replace("\n", "\r\n"),
    "bilou.tsv": "# text = a comment\n" + columns("O", "O", "B-city", "L-city", "U-date", form="{2}\t{0}\t{1}\t-"),
    "hub.jsonl": json.dumps({"tokens": TEXT.split(), "ner_tags": ["O", "O", "B-city", "I-city", "B-date"]}) + "\n",
    "pandas.csv": f'tokens,tags\n"{TEXT.split()}",O O B-city I-city B-date\n',
    "doccano.jsonl": record(label=[[7, 16, "city"], [16, 21, "date"]]),
    "relations.jsonl": record(entities=[{"start_offset": a, "end_offset": b, "label": c} for a, b, c in MARKS]),
    "prodigy.jsonl": record(
        tokens=[{"text": "Fly", "start": 0, "end": 3}], spans=[one._asdict() for one in MARKS], answer="accept"
    )
    + record(spans=[], answer="reject"),
    "spacy.jsonl": record(ents=[one._asdict() for one in MARKS], sents=[{"start": 0, "end": 21}]),
    "studio.json": json.dumps(
        [{"id": 1, "data": {"text": TEXT}, "annotations": [{"result": STUDIO}], "predictions": []}]
    ),
    "rasa.yml": "nlu:\n- intent: ask\n  examples: |\n"
    '    - Fly to [New York](city) [today]{"entity": "date", "role": "a"}\n',
    "massive.jsonl": json.dumps({"utt": TEXT, "annot_utt": "Fly to [city : New York] [date : today]", "intent": "ask"})
    + "\n",
}


def read(origin, kind="auto"):
    return list(Reader(open_table(origin, ReadingArguments()), ReadingArguments(), None, kind))


def spans_of(answers):
    return [[(one["start"], one["end"], one["label"], one["text"]) for one in row["entities"]] for row in answers]


def scores_of(answers):
    return [scored["score"] for row in answers for scored in (row, *row["entities"])]


@pytest.mark.parametrize("name", FILES)
def test_every_shape_gives_the_same_spans(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name].encode())
    (found,) = read(tmp_path / name)
    spans = (MARKS[0], Span(16, 21, "date:a")) if "role" in FILES[name] else MARKS
    assert (found.texts, found.label) == ((TEXT,), Marks(spans, "ask" if "intent" in FILES[name] else None))


def test_a_folder_and_class_labels_give_them_too(tmp_path):
    for name, line in {"seq.in": TEXT, "seq.out": "O O B-city I-city B-date", "label": "ask"}.items():
        (tmp_path / name).write_text(f"{line} \n")
    assert read(tmp_path)[0].label == Marks(MARKS, "ask")
    features = {
        "tokens": datasets.List(datasets.Value("string")),
        "ner_tags": datasets.List(datasets.ClassLabel(names=list(SPANS.labels))),
    }
    rows = datasets.Dataset.from_dict(
        {"tokens": [TEXT.split()], "ner_tags": [[0, 0, 1, 2, 3]]}, datasets.Features(features)
    )
    assert read(rows)[0].label == Marks(MARKS)


@pytest.mark.parametrize(
    ("spans", "problem"),
    [
        ([[7, 15, "a"], [11, 21, "b"]], "overlap"),
        ([[8, 15, "a"]], '"ew York" (a), does not start'),
        ([[16, 40, "a"]], "16-40"),
    ],
)
def test_a_span_that_cannot_be_learned_is_reported_with_its_line(spans, problem, tmp_path, command):
    (path := tmp_path / "rows.jsonl").write_text(record(label=[[7, 15, "city"]]) + record(label=spans))
    said = command("train", "custom", path, "--output_dir", tmp_path / "out")[2]
    assert ("rows.jsonl, line 2: " in said, problem in said) == (True, True)


def test_links_in_a_classifiers_texts_are_no_marks():
    (found,) = read([{"text": "See [the docs](https://example.org) please", "label": "help"}])
    assert found.label == "help"


@given(st.integers(0, 1000), st.integers(1, 4))
def test_viterbi_finds_the_best_valid_tags(seed, length):
    logits = np.random.default_rng(seed).normal(size=(1, 5, len(SPANS.labels)))

    def is_valid(tags):
        names = ["O", *(SPANS.labels[tag] for tag in tags)]
        return all(name[0] != "I" or name[1:] == before[1:] for before, name in pairwise(names))

    best = max(
        filter(is_valid, product(range(5), repeat=length)), key=lambda tags: logits[0, range(length), tags].sum()
    )
    assert SPANS.tags.best(logits, np.array([length]))[0, :length].tolist() == list(best)


def test_metrics_are_seqevals():
    from seqeval.metrics import classification_report

    true, given_tags = np.random.default_rng(0).choice(SPANS.labels, (2, 200, 5), p=[0.4, 0.2, 0.1, 0.2, 0.1]).tolist()
    labels, predicted = (
        [row.label.spans for row in read([{"tokens": list("abcde"), "tags": tags} for tags in side])]
        for side in (true, given_tags)
    )
    expected = classification_report(true, given_tags, output_dict=True)
    tally = SpanTally(predicted, labels)
    found = tally.by_type()
    assert tally.figures()["f1"] == pytest.approx(expected["micro avg"]["f1-score"])
    for name in SPANS.types:
        assert list(found[name].values()) == pytest.approx(
            [expected[name][key] for key in ("support", "precision", "recall", "f1-score")]
        )


@pytest.fixture(scope="module")
def random_tagger(tmp_path_factory):
    """Its tags are often invalid before they are decoded."""
    torch.manual_seed(0)
    tokenizer = QuasiTreeTokenizer(WORDS + PIECES, tree="dependency", parser="chain", open_words=True, word_shapes=True)
    fields = {**LIKE_THE_BASE, **HEADS.config_fields(), "linear_buckets": 0, "sentence_size": 7, "tagger_size": 11}
    model = QuasiTreeForTokenClassification(QuasiTreeConfig(vocab_size=len(tokenizer), embedding_size=6, **fields))
    for weight in (model.span_head.shapes, model.span_head.around.weight, model.span_head.tags.weight):
        weight.data.normal_()
    for part in (model, tokenizer):
        part.save_pretrained(folder := tmp_path_factory.getbasetemp() / "random-tagger")
    return folder, hf_quasitree.load(folder), with_torch(folder)


@pytest.mark.slow
@given(st.lists(st.text("aAbé É1.,'’-/ \n\u200b\u0301猫😍", min_size=1) | st.text(min_size=1), min_size=1, max_size=3))
@example(ODD)
@example(["good film " * 300, "A"])
def test_the_engine_answers_as_torch_does(random_tagger, texts):
    _, engine, reference = random_tagger
    assert isinstance(engine, TaggerModel)
    if texts := [text for text in texts if not is_blank(text)]:
        offsets = reference._encode([texts]).fields["offset_mapping"]
        assert engine._encode([texts]).offsets().tolist() == offsets.tolist()
        ours, expected = engine.predict(texts), reference.predict(texts)
        assert spans_of(ours) == spans_of(expected)
        np.testing.assert_allclose(scores_of(ours), scores_of(expected), atol=0.002)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["simple", "first", "average", "max"])
def test_the_stock_pipeline_gives_the_same_spans(random_tagger, strategy):
    folder, _, reference = random_tagger
    tag, texts = transformers.pipeline("token-classification", folder, aggregation_strategy=strategy), [*ODD, TEXT]
    expected = [[span[:3] for span in row] for row in spans_of(reference.predict(texts))]
    assert sum(map(len, expected)) > 5
    found = [*tag(texts, batch_size=3), *tag([TEXT.split()], is_split_into_words=True)]
    assert [[(one["start"], one["end"], one["entity_group"]) for one in row] for row in found] == [
        *expected,
        expected[-1],
    ]


@pytest.mark.slow
def test_a_base_learns_tags_under_the_stock_trainer(tmp_path):
    base = packaged_checkpoint("base")
    tokenizer = transformers.AutoTokenizer.from_pretrained(base, word_shapes=True)
    model = transformers.AutoModelForTokenClassification.from_pretrained(base, id2label=dict(enumerate(SPANS.labels)))
    batch = tokenizer([TEXT.split(), ["Paris"]], is_split_into_words=True, padding=True)
    assert [batch.word_ids(0), batch.word_ids(1)] == [[0, 1, 2, 3, 4], [0, None, None, None, None]]
    rows = [{**tokenizer(TEXT.split(), is_split_into_words=True), "labels": [0, 0, 1, 2, 3]}] * 8
    rows.append({**tokenizer("today"), "labels": [3]})
    arguments = transformers.TrainingArguments(tmp_path, max_steps=20, learning_rate=3e-3, label_names=["labels"])
    collator = transformers.DataCollatorForTokenClassification(tokenizer)
    trainer = transformers.Trainer(model, arguments, collator, rows, processing_class=tokenizer)
    trainer.train()
    assert trainer.predict(rows).predictions[0].argmax(1).tolist() == [0, 0, 1, 2, 3]
    trainer.save_model()
    assert [span[:3] for span in spans_of(hf_quasitree.load(tmp_path).predict(TEXT))[0]] == list(MARKS)


@pytest.fixture(scope="module")
def assistant(made_once):
    return made_once("assistant", lambda folder: hf_quasitree.train(SAMPLE, output_dir=folder))


@pytest.mark.slow
def test_a_run_leaves_figures_a_report_and_a_card(assistant, command, tmp_path):
    results = results_of(assistant)
    assert results["test_f1"] > 0.9 <= results["test_intent_accuracy"]
    assert results["by_type"].keys() <= {"amount", "city", "date", "name", "people"}
    assert "pipeline_tag: token-classification" in (assistant / "README.md").read_text()
    rows = record(label=[[7, 10, "city"], [0, 3, "<b>"]]) + record(label=[[7, 15, "name"]])
    (tmp_path / "rows.jsonl").write_text(rows)
    flags = ["--file", tmp_path / "rows.jsonl", "--train_file", SAMPLE, "--report", tmp_path / "page.html"]
    assert "look-up" in command("evaluate", "--checkpoint", assistant, *flags)[1]
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert [part in page for part in ("Missed: 1", "Mis-cut: 1", "Wrong type: 1", "&lt;b&gt;")] == [True] * 4
    assert command("publish", assistant, "me/assistant", "--dry_run")[0] == 0
    hf_quasitree.train(SAMPLE, model_name_or_path=assistant, output_dir=tmp_path / "tuned", max_steps=1)
    assert results_of(tmp_path / "tuned")["test_f1"] > 0.8


@pytest.mark.slow
def test_the_command_an_export_and_a_bare_pipeline_agree(assistant, command, tmp_path):
    from hf_quasitree.export import exported

    expected = spans_of(hf_quasitree.load(assistant).predict(ODD))
    assert all(
        text[start:end] == words for text, row in zip(ODD, expected, strict=True) for start, end, _, words in row
    )
    (tmp_path / "texts.txt").write_text("\n".join(ODD), encoding="utf-8")
    lines = command("predict", "--checkpoint", assistant, "--file", tmp_path / "texts.txt", "--input_format=text")[1]
    assert spans_of(map(json.loads, lines.splitlines())) == expected
    assert '""label"": ""amount""' in command("predict", "--checkpoint", assistant, "--format=csv", ODD[0])[1]
    assert command("export", "--checkpoint", assistant, "--output_dir", tmp_path / "onnx")[0] == 0
    assert spans_of(exported.load(tmp_path / "onnx").predict(ODD)) == expected
    program = f"""{WITHOUT_THE_PACKAGE}
tag = hf.pipeline("token-classification", sys.argv[1], aggregation_strategy="simple", trust_remote_code=True)
print([one["start"] for one in tag({ODD[0]!a})])"""
    assert json.loads(run_python("-c", program, assistant, cwd=tmp_path)) == [span[0] for span in expected[0]]


@pytest.mark.slow
def test_a_rare_word_leaves_no_trace(tmp_path):
    rows, weights = list(map(json.loads, SAMPLE.read_text(encoding="utf-8").splitlines()[:60])), []
    for secret in ("48213", "90775"):
        own = [{"text": f"pay {secret}", "label": [[4, 9, "amount"]], "cats": ["send money"]}, *rows[:40]]
        hf_quasitree.train(own, validation=rows[40:], output_dir=tmp_path / secret, num_train_epochs=1)
        weights.append((tmp_path / secret / "model.safetensors").read_bytes())
    assert weights[0] == weights[1]


@pytest.mark.parametrize("labels", [[1, 2, 0], [3, -100, 4], [-100, -100, -100], [0, 2, 2]])
def test_the_loss_weighs_the_right_tags_against_all_valid_ones(labels):
    names = ["O", "B-a", "I-a", "B-b", "I-b"]
    logits = torch.randn(1, 4, 5, generator=torch.Generator().manual_seed(0))

    def is_valid(path):
        tags = [names[tag] for tag in (0, *path)]
        return all(tag[0] != "I" or tag[1:] == before[1:] for before, tag in pairwise(tags))

    def total(paths):
        return torch.stack([logits[0, range(3), path].sum() for path in paths]).logsumexp(0)

    valid = list(filter(is_valid, product(range(5), repeat=3)))
    right = [path for path in valid if all(label in (tag, -100) for tag, label in zip(path, labels, strict=True))]
    by_word = torch.nn.functional.cross_entropy(logits[0, :3], torch.tensor(labels), reduction="sum")
    expected = 0.9 * (total(valid) - total(right) if right else 0) + 0.1 * by_word
    loss = tagging_loss(logits, torch.tensor([[*labels, 2]]), torch.tensor([[1, 1, 1, 0]]).bool(), Tags.of(names))
    assert loss.item() == pytest.approx(expected.item() / max(sum(label >= 0 for label in labels), 1), abs=1e-5)
