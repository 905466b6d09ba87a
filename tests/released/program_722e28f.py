"""A program written from the manual of release 722e28f, for what `program.py` does not use. It must keep working.

It is never edited to follow a change. It writes into the current folder, and needs no download. The parts share their
trained models through a temporary folder, and may run in any order.
"""

import contextlib
import csv
import gzip
import io
import json
import pickle
import shutil
import string
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import datasets
import numpy as np
import pandas
import pyarrow
import pyarrow.parquet
import torch
import transformers

import hf_quasitree as hq
from hf_quasitree_launcher import main

PACKAGE = Path(hq.__file__).parent
BASE, SENTIMENT = (PACKAGE / "pretrained" / name for name in ("base", "sentiment"))
INTENTS, REVIEWS, QUESTIONS, ASSISTANT = (
    PACKAGE / "data" / "samples" / name for name in ("intents.tsv", "sentiment.tsv", "questions.tsv", "assistant.jsonl")
)
QUEUES = ["billing", "cancel", "product question", "return", "sign in", "track order"]
MESSAGES = {"I was billed twice": "billing", "I forgot my password": "sign in", "Where is my parcel?": "track order"}
REQUEST = "Please send $35 to Olivia on Tuesday"
SPANS = [(12, 15, "amount", "$35"), (19, 25, "name", "Olivia"), (26, 36, "date", "on Tuesday")]
FORUM = {
    "q1": "How do I reset my router to factory settings?",
    "q2": "Why does my laptop battery drain overnight?",
    "q3": "How can I factory reset my router?",
    "q4": "Which printer is best for photos?",
}
STAYS = [
    {"review": f"The {thing} was {word}.", "label": label}
    for thing in ["room", "food", "view", "staff", "pool", "bed", "bar", "beach"]
    for word, label in [("lovely", "good"), ("superb", "good"), ("awful", "bad"), ("dirty", "bad")]
]
CLASS_METRICS = {"accuracy", "f1", "precision", "recall", "average_precision", "macro_f1", "auc", "calibration_error"}
BRIEF = {"max_steps": 2, "skip_baselines": True}


def command(line, *more, status=0):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main([*line.split(), *map(str, more)]) == status, line
    return output.getvalue()


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def read_json(path):
    return json.loads(Path(path).read_bytes())


def read_table(path, delimiter=","):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def labels_of(answers):
    return [answer["label"] for answer in answers]


def spans_of(answer):
    return [(entity["start"], entity["end"], entity["label"], entity["text"]) for entity in answer["entities"]]


def softmax(logits):
    return torch.as_tensor(logits).detach().softmax(-1).numpy()


def close(first, second, within=0.002):
    """The manual allows the engine that much."""
    return np.shape(first) == np.shape(second) and np.allclose(first, second, rtol=0, atol=within)


def refusal(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except ValueError as error:
        return str(error)
    raise AssertionError(f"{call} took {arguments} {options}")


@cache
def shared_folder():
    return tempfile.TemporaryDirectory()


@cache
def trained(name):
    line, data, flags = {
        "router": ("train custom", INTENTS, "--none_label other --max_steps 4"),
        "tagger": ("train custom", ASSISTANT, "--max_steps 40"),
        "reranker": ("train reranker", QUESTIONS, "--max_steps 4 --skip_baselines"),
    }[name]
    folder = Path(shared_folder().name, name)
    command(line, data, *flags.split(), "--output_dir", folder)
    return folder


def load_the_packaged_models():
    model, texts = hq.load(), ["A wonderful film.", "Dull and slow."]
    assert list(model.labels) == ["very negative", "negative", "neutral", "positive", "very positive"]
    answers, chances = model.predict(texts), model.predict_proba(texts)
    assert [label.split()[-1] for label in labels_of(answers)] == ["positive", "negative"]
    assert labels_of(answers) == [model.labels[best] for best in chances.argmax(1)]
    assert close([answer["score"] for answer in answers], chances.max(1)) and close(chances.sum(1), [1, 1])
    assert labels_of(model.predict(texts, min_score=0.9999)) == [None, None]
    for given in (pandas.Series(texts), iter(texts), datasets.Dataset.from_dict({"text": texts})["text"]):
        assert model.predict(given) == answers
    assert pickle.loads(pickle.dumps(model)).predict(texts) == answers
    small = hq.load(checkpoint=None, device="cpu", parser=None, truncation=False, cache_bytes=1_000_000)
    assert small.predict(texts) == answers
    assert "1" in refusal(model.predict, ["Good", " "]) and "1" in refusal(model.predict, ["Good", None])

    long = "good " * 17_000
    assert refusal(hq.load(parser="chain").predict, [long])
    assert hq.load(truncation=True).predict([long])[0]["label"] in model.labels

    base = hq.load("base")
    vectors = base.embed(list(FORUM.values()))
    assert not base.labels and vectors.shape == (4, 384) and close(np.linalg.norm(vectors, axis=1), [1] * 4)
    assert (vectors[1:] @ vectors[0]).argmax() == 1


def predict_tables():
    model, texts = hq.load(), ["Superb!", "", "Dull and slow."]
    table = model.predict_table(pyarrow.table({"text": texts}))
    assert table.column_names == ["text", "label", "score", "error"]
    assert [error is None for error in table["error"].to_pylist()] == [True, False, True]
    first, last = labels_of(model.predict(texts[::2]))
    assert table["label"].to_pylist() == [first, None, last]
    assert model.predict_table(pyarrow.table({"text": [""]})).schema == table.schema

    batch = pyarrow.record_batch({"body": texts, "label": [1, 2, 3]})
    unsure = model.predict_table(batch, text_column="body", min_score=0.9999)
    assert unsure.schema.names == ["body", "label", "predicted_label", "predicted_score", "predicted_error"]
    assert unsure["predicted_label"].to_pylist() == [None] * 3
    mapped = datasets.Dataset.from_dict({"text": texts}).map(model.predict_table, batched=True)
    assert list(mapped["label"]) == [first, None, last]


def a_router():
    folder, texts = trained("router"), list(MESSAGES)
    router = hq.load(folder)
    assert sorted(router.labels) == sorted([*QUEUES, "other"])
    assert labels_of(router.predict(texts, min_score=0.5)) == list(MESSAGES.values())
    assert router.predict(["Who won the war of 1812?"])[0]["label"] == "other"
    assert "<html" in (folder / "report.html").read_text(encoding="utf-8")
    assert "model-index" in (folder / "README.md").read_text(encoding="utf-8")
    header = (folder / "mislabelled.csv").read_text(encoding="utf-8-sig").splitlines()[0]
    assert set(header.split(",")) >= {"file", "line", "text", "label", "suggested", "doubt"}
    assert not list(folder.glob("checkpoint-*"))

    results = read_json(folder / "all_results.json")
    assert results.keys() >= {f"{split}_{name}" for split in ("eval", "test") for name in CLASS_METRICS}
    assert results["test_accuracy"] > results["baselines"]["tfidf"]["accuracy"]
    assert results["baselines"]["tfidf"]["accuracy"] > results["baselines"]["majority"]["accuracy"]
    assert [cut["target"] for cut in results["abstaining"]] == [0.9, 0.95, 0.99]
    assert all("min_score" in cut for cut in results["abstaining"])

    config = read_json(folder / "config.json")
    assert config.keys() >= {"logit_scale", "logit_offsets", "thresholds", "familiar_from", "format_version"}
    assert config["none_label"] == "other" and config["familiar_width"] > 0 and config["centres"] > 0
    shutil.copytree(folder, "undoubting")
    Path("undoubting/config.json").write_text(json.dumps({**config, "familiar_width": 0}))
    assert hq.load("undoubting").predict(["Who won the war of 1812?"])[0]["label"] in QUEUES


def a_router_through_transformers():
    folder, texts = str(trained("router")), list(MESSAGES)
    router = hq.load(folder)
    classify = transformers.pipeline("text-classification", model=folder)
    rows = [{one["label"]: one["score"] for one in row} for row in classify(texts, batch_size=2, top_k=None)]
    assert close([[row[label] for label in router.labels] for row in rows], router.predict_proba(texts))

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    output = transformers.AutoModel.from_pretrained(folder)(**batch, output_hidden_states=True)
    assert close(output.pooler_output.detach(), router.embed(texts))
    assert output.last_hidden_state.shape[:2] == output.hidden_states[-1].shape[:2] == batch["input_ids"].shape
    offsets = tokenizer("Not bad.", return_offsets_mapping=True)["offset_mapping"]
    assert list(map(tuple, offsets)) == [(0, 3), (4, 7), (7, 8)]

    tokenizer = hq.QuasiTreeTokenizer(["not", "bad", "un", "##usual"], open_words=True)
    row = tokenizer("Not unusual")
    assert (tokenizer.decode(row["input_ids"]), tokenizer.decode(row)) == ("not un", "not unusual")


def checkpoints_without_the_package():
    program = """
import json, sys
sys.modules["hf_quasitree"] = sys.modules["numba"] = None
from transformers import pipeline
classify = pipeline("text-classification", model=sys.argv[1], trust_remote_code=True)
tag = pipeline("token-classification", model=sys.argv[2], aggregation_strategy="simple", trust_remote_code=True)
print(json.dumps([classify("I was billed twice")[0]["label"], [span["entity_group"] for span in tag(sys.argv[3])]]))
"""
    said = subprocess.check_output([sys.executable, "-c", program, trained("router"), trained("tagger"), REQUEST])
    assert json.loads(said) == ["billing", [label for _, _, label, _ in SPANS]]


def with_other_libraries():
    from peft import LoraConfig, PeftModel, get_peft_model
    from sentence_transformers import SentenceTransformer

    folder, texts = str(trained("router")), list(MESSAGES)
    assert close(SentenceTransformer(folder, device="cpu").encode(texts), hq.load(folder).embed(texts))

    fresh = transformers.AutoModelForSequenceClassification.from_pretrained
    batch = transformers.AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")
    model = get_peft_model(fresh(folder), LoraConfig(task_type="SEQ_CLS", target_modules="all-linear"))
    model(**batch, labels=torch.tensor([1, 1, 1])).loss.backward()
    torch.optim.SGD(model.parameters(), lr=0.01).step()
    model.save_pretrained("adapter")
    merged = PeftModel.from_pretrained(fresh(folder), "adapter").merge_and_unload()
    assert close(softmax(merged(**batch).logits), softmax(model.eval()(**batch).logits))


def a_router_from_names():
    command("train custom --output_dir asked --unlabelled", INTENTS, "--labels", *QUEUES)
    asked, known = read_table("asked/to-label-1.csv"), {row["text"] for row in read_table(INTENTS, "\t")}
    assert 0 < len(asked) <= 100 and all(row["text"] in known and not row["label"] for row in asked)
    assert hq.load("asked").predict(["I forgot my password"])[0]["label"] == "sign in"

    described = {"C17": "Questions about invoices and payments", "C18": "Trouble with logging in or a password"}
    hq.train(labels=described, none_label="neither", output_dir="described")
    model = hq.load("described")
    assert sorted(model.labels) == ["C17", "C18", "neither"]
    assert labels_of(model.predict(["My invoice is wrong", "I forgot my password"])) == ["C17", "C18"]


def train_with_callbacks():
    class Steps(transformers.TrainerCallback):
        seen = []

        def on_step_end(self, args, state, control, **_):
            self.seen.append(state.global_step)

    dev = [{"review": f"It was {word}.", "label": label} for word, label in [("lovely", "good"), ("awful", "bad")]]
    results = hq.train(
        pandas.DataFrame(STAYS), validation=datasets.Dataset.from_list(dev), test=dev, labels=["good", "bad"],
        callbacks=[Steps(), transformers.EarlyStoppingCallback(5)], num_train_epochs=2, save_total_limit=2,
        per_device_train_batch_size=16, output_dir="mine",
    )  # fmt: skip
    assert Steps.seen[:4] == [1, 2, 3, 4] and list(Path("mine").glob("checkpoint-*"))
    assert results["eval_accuracy"] == results["test_accuracy"] == results["baselines"]["tfidf"]["accuracy"] == 1
    assert 0 <= results["eval_loss"] < 0.7 and results.keys() == read_json("mine/all_results.json").keys()

    more = [*STAYS, *({"review": f"The {row['review'][4:-1]}, or was it?", "label": "unsure"} for row in STAYS)]
    hq.train(more, validation=dev, model_name_or_path="mine", output_dir="tuned", **BRIEF)
    assert sorted(hq.load("tuned").labels) == ["bad", "good", "unsure"]


def train_with_held_out_rows():
    results = hq.train(REVIEWS, output_dir="held", **BRIEF)
    assert 0 < results["eval_loss"] < 2 and 0 < results["test_loss"] < 2 and results["test_accuracy"] > 0.3


def train_from_the_base_with_flags():
    Path("stays.jsonl").write_text("".join(json.dumps(row) + "\n" for row in STAYS))
    Path("run.yaml").write_text("max_steps: 2\nskip_baselines: true\neval_strategy: epoch\n")
    common = "train custom run.yaml --data stays.jsonl"
    shape = "word_mlp_size=256,hidden_size=128,bidirectional=true,pooling=weighted"
    plain = "--text_noise false --linear_path false --calibrate false --keep_rare_words --disable_tqdm true"
    command(f"{common} --vectors base --config_overrides {shape} {plain} --output_dir shaped")
    config = read_json("shaped/config.json")
    assert [config[name] for name in ("word_mlp_size", "hidden_size", "bidirectional")] == [256, 128, True]
    assert (config["pooling"], config["linear_buckets"], config["logit_scale"]) == ("weighted", 0, 1)

    stepping = "--muon_learning_rate 0.001 --early_stopping_patience 2"
    command(f"{common} --model quasi --recipe best --tree dependency --parser builtin {stepping} --output_dir parsed")
    assert transformers.AutoTokenizer.from_pretrained("parsed").parser == "builtin"
    texts = ["A lovely garden.", "An awful, dirty garden."]
    for folder in ("shaped", "parsed"):  # Both kept the base, so they know more than these rows.
        assert labels_of(hq.load(folder).predict(texts)) == ["good", "bad"]
        assert ((hq.load(folder).embed(texts) * hq.load("base").embed(texts)).sum(1) > 0.7).all()

    command(f"{common} --output_dir shaped", status=1)
    assert read_json("shaped/config.json") == config


def several_labels_and_scores():
    topics = {"billing": "I was charged twice", "urgent": "please hurry, it is an emergency"}
    sets = [["billing"], ["urgent"], ["billing", "urgent"]]
    rows = [
        {"text": f"{opening} {' and '.join(map(topics.get, names))}", "label": "|".join(names)}
        for opening in ["Well,", "Look,", "So", "Today", "Again", "Sadly", "Now", "Yes,", "Listen,", "Also"]
        for names in sets
    ]
    options = {"task": "multi_label", "label_separator": "|", "validation": rows[:6], **BRIEF}
    results = hq.train(rows[6:], output_dir="several", **options)
    assert results["eval_micro_f1"] == results["eval_macro_f1"] == 1
    answers = hq.load("several").predict([row["text"] for row in rows[:3]])
    assert [sorted(answer["labels"]) for answer in answers] == sets
    assert answers[2]["scores"] == sorted(answers[2]["scores"], reverse=True) and min(answers[2]["scores"]) > 0.5
    (answer,) = json_lines(command("predict --checkpoint several --all_labels", rows[0]["text"]))
    assert answer["all_scores"].keys() == topics.keys()

    rows = [{"text": row["review"], "score": 4.5 if row["label"] == "good" else 1.5} for row in STAYS]
    results = hq.train(rows[8:], validation=rows[:8], output_dir="score", **BRIEF)
    assert results["eval_pearson"] > 0.8 and results["eval_spearman"] > 0.8 and results["eval_mse"] < 2.25
    texts = [rows[0]["text"], rows[2]["text"]]
    scores = [answer["score"] for answer in hq.load("score").predict(texts)]
    assert scores[0] > 3 > scores[1] and close(hq.load("score").predict_proba(texts), [[score] for score in scores])
    assert len(command("predict --checkpoint score --keep_labels score --min_score 3", *texts).splitlines()) == 1


def teachers():
    command("train custom --max_steps 2 --output_dir copy --teacher", SENTIMENT, "--unlabelled", REVIEWS)
    copy = hq.load("copy")
    assert list(copy.labels) == list(hq.load().labels)
    assert copy.predict(["A wonderful film."])[0]["label"].endswith("positive")

    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertTokenizer({token: number for number, token in enumerate(tokens)}).save_pretrained("bert")
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained("bert")
    Path("texts.txt").write_text("".join(row["text"] + "\n" for row in read_table(INTENTS, "\t")), encoding="utf-8")
    distil = "distill --teacher bert --text texts.txt --max_train_samples 100 --max_steps 2"
    command(f"{distil} --pieces 40 --config_overrides hidden_size=32 --output_dir first")
    command(f"{distil} --tables_from first --output_dir again")
    assert hq.load("again").embed(["Good"]).shape == (1, 16) and read_json("first/config.json")["hidden_size"] == 32
    assert hq.Index(["one text", "another"], model="again", language="en").search(["One text"])[0][0]["id"] == 0


def a_tagger():
    folder = trained("tagger")
    tagger = hq.load(folder)
    (answer,) = tagger.predict([REQUEST])
    assert (answer["label"], spans_of(answer)) == ("send money", SPANS) and 0.25 < answer["score"] <= 1
    scores = sorted(entity["score"] for entity in answer["entities"])
    assert 0 < scores[0] < scores[1] <= 1
    assert len(tagger.predict([REQUEST], min_score=(scores[0] + scores[1]) / 2)[0]["entities"]) == 2
    table = tagger.predict_table(pyarrow.table({"text": [REQUEST]}))
    assert spans_of(table.to_pylist()[0]) == SPANS

    for strategy in ("simple", "first", "average", "max"):
        tag = transformers.pipeline("token-classification", model=str(folder), aggregation_strategy=strategy)
        found = tag(REQUEST)
        assert [(one["start"], one["end"], one["entity_group"]) for one in found] == [span[:3] for span in SPANS]
        assert found[1]["word"] == "Olivia" and 0 < found[1]["score"] <= 1

    shutil.copytree(folder, "tagger")
    predict = "predict --checkpoint tagger --format"
    assert "[$35](amount) to [Olivia](name)" in command(f"{predict} table", REQUEST)
    assert spans_of(json.loads(command(f"{predict} jsonl", REQUEST))) == SPANS
    (row,) = csv.DictReader(io.StringIO(command(f"{predict} csv", REQUEST)))
    assert spans_of({"entities": json.loads(row["entities"])}) == SPANS

    config, results = read_json(folder / "config.json"), read_json(folder / "all_results.json")
    assert config["tags_words"] and "send money" in config["intents"] and config["logit_scale"] > 0
    assert results["test_f1"] > 0.8 and (folder / "report.html").stat().st_size
    figures = json.loads(command("evaluate --json --checkpoint", folder, "--file", ASSISTANT))
    assert min(figures[name] for name in ("f1", "precision", "recall", "intent_accuracy")) > 0.8


def taggers_from_other_shapes():
    cities = ["Paris", "Tokyo", "Madrid", "Rome", "Berlin", "London"]
    openings = ["fly to", "a train to", "we drove to", "go to", "back to"]
    sentences = [([*opening.split(), city], len(opening.split())) for opening in openings for city in cities]
    rows = [{"tokens": words, "ner_tags": ["O"] * before + ["B-city"]} for words, before in sentences]
    lines = ("".join(map("{} {}\n".format, row["tokens"], row["ner_tags"])) + "\n" for row in rows)
    Path("cities.conll").write_text("".join(lines))
    for name, data in {"lists": rows, "columns": "cities.conll"}.items():
        hq.train(data, task="token_classification", max_steps=12, skip_baselines=True, output_dir=name)
        (answer,) = hq.load(name).predict(["fly to Madrid"])
        assert spans_of(answer) == [(7, 13, "city", "Madrid")] and "label" not in answer

    marked = [
        {"text": f"{opening} [{city}](city)", "intent": "flight" if "fly" in opening else "other"}
        for opening in openings
        for city in cities
    ]
    hq.train(marked, task="classification", eval_strategy="epoch", output_dir="intents", **BRIEF)
    (answer,) = hq.load("intents").predict(["fly to Madrid"])
    assert answer["label"] == "flight" and "entities" not in answer


def a_tagger_with_the_stock_trainer():
    tags, intents = ["O", "B-city", "I-city"], ["travel", "weather"]
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        BASE, id2label=dict(enumerate(tags)), intents=intents
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE, word_shapes=True)
    assert isinstance(model, hq.QuasiTreeForTokenClassification)
    rows = []
    for city in (["Paris"], ["New", "York"], ["Tokyo"], ["San", "Diego"]):
        for intent, opening in enumerate((["fly", "to"], ["any", "rain", "in"])):
            row = tokenizer([*opening, *city], is_split_into_words=True)
            assert row.word_ids() == list(range(len(opening) + len(city))) and "shape_ids" in row
            rows.append({**row, "labels": [0] * len(opening) + [1, 2][: len(city)], "intent_labels": intent})
    collator = transformers.DataCollatorForTokenClassification(tokenizer)
    arguments = transformers.TrainingArguments(
        "stock", max_steps=15, learning_rate=3e-3, label_names=["labels"], save_strategy="no", use_cpu=True
    )
    trainer = transformers.Trainer(model, arguments, collator, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()
    assert trainer.evaluate(rows)["eval_loss"] < 0.5

    batch = collator(rows)
    output = model.eval()(**batch, valid_tags=True, output_hidden_states=True)
    is_word = batch["labels"] != -100
    assert output.logits.shape == (8, 5, 3) and output.loss > 0 and len(output.hidden_states) == 2
    assert output.logits.argmax(2)[is_word].tolist() == batch["labels"][is_word].tolist()
    assert output.intent_logits.argmax(1).tolist() == [0, 1] * 4
    batch.pop("intent_labels")
    assert model(**batch, valid_tags=False).loss < output.loss
    (answer,) = hq.load("stock").predict(["any rain in New York"])
    assert (answer["label"], spans_of(answer)) == ("weather", [(12, 20, "city", "New York")])


def config_fields():
    words, reading = ["not", "bad", "un", "##usual"], {"tree": "dependency", "parser": "chain", "open_words": True}
    shape = {
        "word_inputs": "open", "vocab_size": 7, "embedding_size": 4, "ngram_size": 2, "ngram_buckets": 11,
        "tree": "dependency", "hidden_size": 4, "pooling": "weighted", "sentence_size": 5, "num_labels": 2,
    }  # fmt: skip
    chain = {**shape, "word_mlp_size": 6, "bidirectional": True}
    fitted = {
        "linear_buckets": 13, "logit_scale": 2.0, "logit_offsets": [0.0, 1.0], "thresholds": None, "centres": 2,
        "familiar_from": 0.1, "familiar_width": 0.0, "none_label": None, "phrase_labels": True,
    }  # fmt: skip
    paired = {"pairs": True, "shared_dropout": True, "same_label": "LABEL_1", "matching": "symmetric"}
    tagging = {"tags_words": True, "intents": ["a", "b", "c"], "tagger_window": 3, "tagger_size": 6}
    for name, kind, fields in [
        ("fitted", hq.QuasiTreeForSequenceClassification, {**chain, **fitted}),
        ("windowed", hq.QuasiTreeForSequenceClassification, {**shape, "word_window": 3}),
        ("paired", hq.QuasiTreeForSequenceClassification, {**shape, **paired}),
        ("tagging", hq.QuasiTreeForTokenClassification, {**chain, **tagging, "id2label": {0: "O", 1: "B-x"}}),
    ]:
        model = kind(hq.QuasiTreeConfig(**fields)).eval()
        model.save_pretrained(name)
        again = kind.from_pretrained(name)
        assert {field: getattr(again.config, field) for field in fields} == fields
        tokenizer = hq.QuasiTreeTokenizer(words, pairs=name == "paired", word_shapes=name == "tagging", **reading)
        batch = tokenizer(*[["Not unusual"]] * (1 + (name == "paired")), return_tensors="pt")
        assert {"input_ids", "piece_ids", "character_ids"} <= batch.keys()
        logits = again(**batch).logits
        assert close(logits.detach(), model(**batch).logits.detach(), 1e-5)
        if name == "fitted":
            raw = kind.from_pretrained(name, logit_scale=1.0, logit_offsets=None, thresholds=None)(**batch).logits
            assert close(logits.detach(), (2 * raw + torch.tensor([0, 1])).detach(), 1e-5)
            assert hq.QuasiTreeModel.from_pretrained(name)(**batch).pooler_output.shape == (1, 5)
        if name == "paired":
            assert logits.argmax(1).item() == 1
    assert "hiden_size" in refusal(hq.QuasiTreeConfig, hiden_size=4)


def evaluate():
    rows = read_table(INTENTS, "\t")
    new = [*MESSAGES.items(), ("Who won the war of 1812?", "history"), (rows[0]["text"], rows[0]["label"])]
    Path("new.tsv").write_text("".join(f"{text}\t{label}\n" for text, label in [("text", "label"), *new]))
    shutil.copytree(trained("router"), "router")
    common = "evaluate --json --checkpoint router --file"
    figures = json.loads(command(common, INTENTS))
    assert figures.keys() >= CLASS_METRICS and figures["accuracy"] > 0.9 and figures["examples"] == len(rows)
    assert [cut["target"] for cut in figures["abstaining"] if "min_score" in cut] == [0.9, 0.95, 0.99]

    figures = json.loads(command(f"{common} new.tsv --off_topic --report page.html --train_file", INTENTS))
    assert figures["accuracy"] == 1 and figures["off_topic"][0]["caught"] == 1
    assert "TF-IDF" in Path("page.html").read_text(encoding="utf-8") and Path("page-mislabelled.csv").is_file()
    Path("coded.csv").write_text("text,label\nI was billed twice,0\nI forgot my password,1\n")
    assert json.loads(command(f"{common} coded.csv --labels 0=billing", "1=sign in"))["accuracy"] == 1

    metrics = hq.TaskMetrics("classification", ["ham", "spam"])
    figures = metrics.compute(predictions=[[2.0, 0.1], [0.3, 1.2], [0.0, 1.0]], references=[0, 1, 0])
    assert close([figures[name] for name in ("accuracy", "precision", "recall")], [2 / 3, 0.5, 1])


def explain():
    explanation = hq.explain("It is a dreadful film.")
    words = [word.text for word in explanation.texts[0]]
    assert words == ["It", "is", "a", "dreadful", "film", "."] and explanation.label.endswith("negative")
    assert close(
        dict(zip(explanation.label_names, explanation.scores, strict=True))[explanation.label], explanation.score
    )
    heaviest = max(explanation.effects, key=lambda effect: effect.weight)
    assert (heaviest.side, heaviest.start, heaviest.end) == (0, 3, 4) and heaviest.score_without < explanation.score
    assert any("dreadful" in words[effect.start : effect.end] for effect in explanation.strongest)
    (whole,) = (phrase for phrase in explanation.phrases if (phrase.start, phrase.end) == (0, 6))
    assert whole.label == explanation.label and close(whole.score, explanation.score)

    assert hq.explain("I was billed twice", model=trained("router"), label="cancel").label == "cancel"
    pair = hq.explain("How do I learn Go?", "Can I study Go?", model=trained("reranker"))
    assert [word.text for word in pair.texts[1] if word.matched] == ["I", "Go", "?"]
    command("explain --label cancel --output why.html --checkpoint", trained("router"), "I was billed twice")
    assert "cancel" in Path("why.html").read_text(encoding="utf-8")


def an_index():
    index = hq.Index(FORUM.values(), ids=FORUM.keys(), model="base", reranker=None, language="en")
    hits, (copy, *_) = index.search(["laptop battery is draining during the night", FORUM["q4"].upper()], k=2)
    assert (hits[0]["id"], hits[0]["text"]) == ("q2", FORUM["q2"]) and hits[0]["score"] > 0.6 > hits[1]["score"]
    assert copy["id"] == "q4" and close(copy["score"], 1)
    assert index.groups() == [["q1", "q3"]] and index.groups(min_score=0.999) == []
    assert list(index.add(["What is a good photo printer?"], ids=["q5"])) == ["q5"]
    assert refusal(index.add, ["New", "Again"], ids=["q6", "q1"])
    index.remove(["q2"])
    index.save("forum")
    (hits,) = hq.Index.load("forum").search(["photo printers"])
    assert hits[0]["id"] == "q5" and {hit["id"] for hit in hits} <= {"q1", "q3", "q4", "q5"}
    assert list(hq.Index(pandas.Series(list(FORUM.values()))).add(["Is it raining?"])) == [4]


def a_reranker():
    folder = trained("reranker")
    config, model, text = read_json(folder / "config.json"), hq.load(folder), FORUM["q1"]
    assert config["same_label"] == "duplicate" and config["reranking"]
    pairs = [(text, text), (text, FORUM["q4"])]
    assert labels_of(model.predict(pairs)) == ["duplicate", "different"]
    table = pyarrow.table({"one": [text, text], "two": [text, FORUM["q4"]]})
    table = model.predict_table(table, text_column="one", text_pair_column="two")
    assert table["label"].to_pylist() == ["duplicate", "different"]
    match = transformers.pipeline("text-classification", model=str(folder))
    assert match({"text": text, "text_pair": FORUM["q4"]})["label"] == "different"

    hq.Index(FORUM.values(), ids=FORUM.keys(), reranker=folder).save("reranked")
    (hits,) = hq.Index.load("reranked").search([text], k=4)
    assert [hit["id"] for hit in hits[:2]] == ["q1", "q3"] and 1 >= hits[0]["score"] > 0.5 > hits[-1]["score"] >= 0
    Path("forum.txt").write_text("".join(line + "\n" for line in [*FORUM.values(), text]))
    command("duplicates forum.txt --output reranked.csv --reranker", folder)
    assert [row["group"] for row in read_table("reranked.csv")[-2:]] == ["4", "1"]


def duplicates():
    pandas.DataFrame({"id": FORUM.keys(), "text": FORUM.values()}).to_csv("forum.csv", index=False)
    command("duplicates forum.csv --output groups.csv --unique unique.csv --model base --language en")
    rows = read_table("groups.csv")
    assert [(row["id"], row["group"]) for row in rows] == [("q1", "1"), ("q2", "2"), ("q3", "1"), ("q4", "4")]
    assert 0.8 <= float(rows[2]["score"]) < 1
    assert [row["id"] for row in read_table("unique.csv")] == ["q1", "q2", "q4"]

    Path("test.csv").write_text(f"text\n{FORUM['q2'].lower()}\nWhere can I buy fresh bread?\n")
    command("duplicates test.csv --against forum.csv --min_score 0.7 --output leaks.jsonl --unique clean.parquet")
    leak = json_lines(Path("leaks.jsonl").read_text())[0]
    assert (leak["match"], leak["match_text"]) == (2, FORUM["q2"]) and close(leak["score"], 1)
    assert pyarrow.parquet.read_table("clean.parquet")["text"].to_pylist() == ["Where can I buy fresh bread?"]


def predict_files():
    texts = ["A wonderful film.", "Dull and slow."]
    given = labels_of(hq.load().predict(texts))
    Path("crawl").mkdir()
    Path("crawl/a.csv").write_text("id,text\n" + "".join(f"{number},{text}\n" for number, text in enumerate(texts)))
    lines = "".join(json.dumps({"id": str(number + 2), "text": text}) + "\n" for number, text in enumerate(texts))
    Path("crawl/b.jsonl").write_text(lines)

    rows = list(csv.DictReader(io.StringIO(command("predict --file crawl/a.csv --keep_columns --format csv"))))
    assert [(row["id"], row["label"]) for row in rows] == list(zip("01", given, strict=True))
    (answer,) = json_lines(command("predict --all_labels --min_score 0.9999", texts[0]))
    assert answer["label"] is None and list(answer["scores"]) == list(hq.load().labels)
    Path("lines.txt").write_text(f"{texts[0]}\n\n{texts[1]}\n")
    answers = json_lines(command("predict --file lines.txt --input_format text", status=1))
    assert [answer.get("label") for answer in answers] == [given[0], None, given[1]] and answers[1]["error"]

    keep = ["--min_score", "0.3", "--keep_labels", "positive", "very positive"]
    command("predict --file crawl --output kept --workers 1", *keep)
    assert [row["id"] for row in read_table("kept/a.csv") + json_lines(Path("kept/b.jsonl").read_text())] == ["0", "2"]
    written = Path("kept/a.csv").stat().st_mtime_ns
    command("predict --file crawl --output kept --workers 1", *keep)
    assert Path("kept/a.csv").stat().st_mtime_ns == written
    command("predict --file crawl/a.csv crawl/*.jsonl --output tables/*.parquet")
    assert pyarrow.parquet.read_table("tables/b.parquet")["label"].to_pylist() == given
    Path("all.jsonl.gz").write_text("mine")
    command("predict --file crawl --output all.jsonl.gz", status=1)
    command("predict --file crawl --output all.jsonl.gz --overwrite")
    assert labels_of(json_lines(gzip.decompress(Path("all.jsonl.gz").read_bytes()))) == given * 2


def datatrove():
    from datatrove.data import Document
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.writers import JsonlWriter

    def documents():
        return [Document("Superb!", "1"), Document("Dull and slow.", "2")]

    step = hq.QuasiTreeFilter(str(SENTIMENT), keep_labels=[("very positive", 0.3)])
    LocalPipelineExecutor([documents(), step, JsonlWriter("kept")], logging_dir="logs").run()
    (kept,) = (row for path in Path("kept").iterdir() for row in json_lines(gzip.decompress(path.read_bytes())))
    assert kept["id"] == "1" and kept["metadata"]["very positive"] >= 0.3
    step = hq.QuasiTreeFilter(str(SENTIMENT), keep_labels=["negative", "very negative"])
    assert [document.id for document in step.run(documents())] == ["2"]


def answers_of_export(folder, expression):
    """As on a machine that has neither torch nor the package."""
    program = f"""
import json, sys
for name in ("hf_quasitree", "torch", "transformers", "numba"):
    sys.modules[name] = None
import exported
model = exported.load(threads=1, truncation=False)
print(json.dumps({expression}))
"""
    return json.loads(subprocess.check_output([sys.executable, "-c", program], cwd=folder))


def run_graphs(folder, words, shapes=None):
    """What a program in another language does, for one sentence of words that are each one piece."""
    import onnxruntime

    def run(name, offered):
        session = onnxruntime.InferenceSession(f"{folder}/{name}")
        outputs = session.run(None, {one.name: np.asarray(offered[one.name]) for one in session.get_inputs()})
        return {one.name: output for one, output in zip(session.get_outputs(), outputs, strict=True)}

    ids, size = read_json(f"{folder}/vocabulary.json"), len(words)
    spelled = {
        "input_ids": [ids[word.lower()] for word in words],
        "piece_ids": [[0] * 3] * size,
        "character_ids": [[2, *map(ord, word.lower()), 3, *[0] * 20][:20] for word in words],
    }
    by_word = run("words.onnx", spelled)
    assert {"word_vectors", "word_projections"} <= by_word.keys()
    chain = {
        "attention_mask": [[1] * size],
        "parents": [[*range(2, size + 1), 0]],
        "word_positions": [range(1, size + 1)],
        "shape_ids": [shapes],
    }
    return by_word, run("model.onnx", chain | {name: rows[None] for name, rows in by_word.items()})


def export_a_classifier():
    router, texts = hq.load(trained("router")), list(MESSAGES)
    command("export --output_dir exported --checkpoint", trained("router"))
    arrays = f"model.predict_proba({texts}).tolist(), model.embed({texts}).tolist()"
    labels, answers, chances, vectors = answers_of_export(
        "exported", f"[model.labels, model.predict({texts}), {arrays}]"
    )
    assert labels == list(router.labels) == read_json("exported/exported.json")["labels"]
    assert labels_of(answers) == list(MESSAGES.values())
    assert close(chances, router.predict_proba(texts)) and close(vectors, router.embed(texts))

    by_word, outputs = run_graphs("exported", ["I", "want", "my", "money", "back", "."])
    assert by_word.keys() == {"word_vectors", "word_projections", "word_hashes", "word_scores"}
    assert close(softmax(outputs["logits"]), router.predict_proba(["I want my money back."]))
    assert close(outputs["embeddings"], router.embed(["I want my money back."]))


def export_a_tagger():
    folder = trained("tagger")
    command("export --output_dir exported --int8 --checkpoint", folder)
    (answer,) = answers_of_export("exported", f"model.predict({[REQUEST]})")
    assert (answer["label"], spans_of(answer)) == ("send money", SPANS)

    _, outputs = run_graphs("exported", ["Any", "snow", "in", "Paris", "tomorrow", "?"], shapes=[5, 4, 4, 5, 4, 16])
    config = read_json(folder / "config.json")
    tags = [config["id2label"][str(best)] for best in outputs["logits"][0].argmax(1)]
    assert tags == ["O", "O", "O", "B-city", "B-date", "O"]
    assert config["intents"][outputs["intent_logits"][0].argmax()] == "weather"


def publish():
    listed = command("publish --dry_run --private --license apache-2.0", trained("tagger"), "me/assistant")
    assert all(name in listed for name in ("model.safetensors", "README.md", "all_results.json"))
    assert "report.html" not in listed


PARTS = [
    load_the_packaged_models, predict_tables, a_router, a_router_through_transformers, checkpoints_without_the_package,
    with_other_libraries, a_router_from_names, train_with_callbacks, train_with_held_out_rows,
    train_from_the_base_with_flags, several_labels_and_scores, teachers, a_tagger, taggers_from_other_shapes,
    a_tagger_with_the_stock_trainer, config_fields, evaluate, explain, an_index, a_reranker, duplicates, predict_files,
    datatrove, export_a_classifier, export_a_tagger, publish,
]  # fmt: skip
