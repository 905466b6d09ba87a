"""Distilling a base, and training from one."""

import csv
import json
import shutil
from collections import Counter
from random import Random

import numpy as np
import pytest
import torch
import transformers
from helpers import ROOT, results_of, tiny
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import hf_quasitree
from hf_quasitree.augmentation.mail import MailWriter
from hf_quasitree.augmentation.noise import NoisyRows, mistype
from hf_quasitree.distillation.pieces import choose_pieces
from hf_quasitree.distillation.similarity import NearNeighbours, similarity_loss
from hf_quasitree.distillation.teachers import EncoderTeacher, teacher_pieces
from hf_quasitree.publishing.uploads import staged

INTENTS = ROOT / "hf_quasitree" / "data" / "samples" / "intents.tsv"
ROWS = [dict(zip(("text", "label"), line.split("\t"), strict=True)) for line in INTENTS.read_text().splitlines()[1:]]
TEXTS = [row["text"] for row in ROWS]
SMALL = "--config_overrides=embedding_size=8,hidden_size=8,ngram_size=4,ngram_buckets=64"
QUICK = {"num_train_epochs": 1, "skip_baselines": True, "save_strategy": "no", "load_best_model_at_end": False}


@pytest.fixture
def teacher(teachers):
    return teachers.encoder


@pytest.fixture
def distill(teacher, command, tmp_path):
    (tmp_path / "texts.txt").write_text("\n\n".join(TEXTS * 2), encoding="utf-16")
    flags = (f"--teacher={teacher}", "--text", tmp_path / "texts.txt", SMALL, "--per_device_train_batch_size=16")
    return lambda folder, *more: command("distill", *flags, f"--output_dir={folder}", *more)


def test_a_base_learns_its_teachers_embeddings_and_is_a_checkpoint_like_any_other(distill, teacher, tmp_path):
    base = tmp_path / "base"
    assert distill(base, "--learning_rate=0.02")[0] == 0
    results, card = results_of(base), (base / "README.md").read_text()
    assert (results["texts"], results["held_out"], results["language"]) == (180, 18, "en")
    assert f"{results['eval_cosine']:.3f}" in card
    assert str(teacher.parent) not in card + json.dumps(results)
    held_out = [TEXTS[row] for row in np.random.default_rng(0).permutation(180)[:18]]
    found, wanted = (
        torch.tensor(hf_quasitree.load(base).embed(held_out)),
        EncoderTeacher(str(teacher)).answers(held_out),
    )
    cosine = torch.cosine_similarity(found, torch.tensor(wanted).float()).mean().item()
    assert cosine == pytest.approx(results["eval_cosine"], abs=1e-3)
    assert cosine > 0.9

    with staged(base, "me/base") as published:
        assert json.loads((published / "config.json").read_bytes())["architectures"] == ["QuasiTreeModel"]

    trained = hf_quasitree.train(ROWS, model_name_or_path=base, output_dir=tmp_path / "out", **QUICK)
    assert "linear_path_weight" in trained
    assert hf_quasitree.load(tmp_path / "out").embed(["Hello"]).shape == (1, 16)


def test_a_distillation_resumes_without_its_teachers_weights(distill, tmp_path, monkeypatch):
    flags = ("--num_train_epochs=2", "--save_total_limit=2")
    assert distill(tmp_path / "whole", *flags)[0] == 0
    shutil.copytree(tmp_path / "whole" / "checkpoint-11", tmp_path / "cut" / "checkpoint-11")
    monkeypatch.setattr(EncoderTeacher, "model", None)
    assert (
        "--learning_rate changed"
        in distill(tmp_path / "cut", "--resume_from_checkpoint=latest", "--learning_rate=1")[2]
    )
    assert distill(tmp_path / "cut", *flags, "--resume_from_checkpoint=latest")[0] == 0
    whole, resumed = (hf_quasitree.load(tmp_path / name).embed(TEXTS) for name in ("whole", "cut"))
    np.testing.assert_array_equal(whole, resumed)


def test_a_base_starts_from_the_vocabulary_and_tables_of_another(distill, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    assert distill(first, "--num_train_epochs=1")[0] == 0
    assert (
        distill(
            second, f"--tables_from={first}", "--pieces=30", "--embedding_learning_rate=1e-9", "--learning_rate=1e-9"
        )[0]
        == 0
    )
    before, after = (transformers.AutoModel.from_pretrained(folder) for folder in (first, second))
    torch.testing.assert_close(after.inputs.words.state_dict(), before.inputs.words.state_dict())
    assert after.config.vocabulary_id == before.config.vocabulary_id
    assert "base is not a base of" in distill(tmp_path / "third", "--tables_from=base")[2]


def test_the_similarity_loss_is_its_three_terms():
    torch.manual_seed(0)
    teacher = torch.nn.functional.normalize(1 + 0.5 * torch.randn(5, 8, dtype=torch.float32))
    student = torch.nn.functional.normalize(teacher + 0.1 * torch.randn(5, 8))
    losses = []
    for row in range(5):
        others = [other for other in range(5) if other != row]
        wanted, found = ((20 * vectors[others] @ vectors[row]).softmax(0) for vectors in (teacher, student))
        picks_its_own = (20 * teacher @ student[row]).softmax(0)[row]
        ranking = (wanted * (wanted / found).log()).sum() - picks_its_own.log()
        losses.append(1 - student[row] @ teacher[row] + 0.2 * ranking)
    torch.testing.assert_close(similarity_loss(student, 3 * teacher), torch.stack(losses).mean())
    assert similarity_loss(teacher[:1], teacher[:1]).item() == pytest.approx(0, abs=1e-6)


def test_an_epoch_of_neighbours_has_every_text_once_beside_its_like():
    topics = np.arange(512) % 8
    sampler = NearNeighbours((np.eye(8)[topics] + np.random.default_rng(0).normal(0, 0.02, (512, 8))).astype("f2"), 0)
    first, again = list(sampler), list(sampler)
    sampler.set_epoch(1)
    assert sorted(first) == list(range(512))
    assert first == again != list(sampler)
    assert np.mean(topics[first][1:] == topics[first][:-1]) > 0.5  # At random, an eighth.


def test_distill_says_what_it_lacks(command, teacher, tmp_path):
    assert "--text is needed" in command("distill", f"--teacher={teacher}")[2]
    (tmp_path / "few.txt").write_text("One line\n")
    flags = (f"--teacher={teacher}", f"--text={tmp_path / 'few.txt'}", f"--output_dir={tmp_path / 'out'}")
    assert "only 1 distinct texts" in command("distill", *flags)[2]


def test_a_teacher_pools_as_its_settings_say(teacher, tmp_path):
    states = EncoderTeacher(str(teacher))
    states = states.model(**states.tokenizer("my order", return_tensors="pt")).last_hidden_state[0].detach()
    (shutil.copytree(teacher, tmp_path / "first") / "1_Pooling").mkdir()
    (tmp_path / "first" / "1_Pooling" / "config.json").write_text('{"pooling_mode_cls_token": true}')
    for folder, expected in ((teacher, states.mean(0)), (tmp_path / "first", states[0])):
        found = EncoderTeacher(str(folder)).answers(["my order", "where is my order today"])
        np.testing.assert_allclose(found[0], expected, atol=2e-3)


def test_a_sentencepiece_vocabulary_becomes_word_pieces():
    backend = Tokenizer(
        models.Unigram([(token, -1) for token in ("<unk>", "▁a", "▁Haus", "▁haus", "tür", "猫", "▁", "?")], 0)
    )
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    pieces = teacher_pieces(transformers.TokenizersBackend(tokenizer_object=backend, unk_token="<unk>"))
    assert pieces == {"a": 1, "haus": 2, "##tür": 4, "##猫": 5, "猫": 5, "?": 7}


def test_a_repeated_word_is_not_taken_for_a_typo(teacher):
    pieces = choose_pieces(EncoderTeacher(str(teacher)), Counter(order=3, oder=2, ordr=1), 20)
    assert (len(pieces), "order" in pieces, "oder" in pieces, "ordr" in pieces) == (20, True, True, False)


def test_noise_is_new_in_each_batch_and_the_same_in_a_repeated_one():
    assert {mistype("card", Random(seed)) for seed in range(99)} >= {"crd", "caard", "crad", "cad", "cadr"}
    tokenizer = hf_quasitree.QuasiTreeTokenizer(tree="dependency", parser="chain", open_words=True)
    rows = NoisyRows([(text,) for text in TEXTS], {"labels": np.arange(180)}, tokenizer, MailWriter("en", TEXTS))

    def spelled(numbers):
        return {row["labels"]: row["character_ids"].tolist() for row in rows.__getitems__(numbers)}

    assert spelled([*range(50)]) == spelled([*range(50)]) != spelled([*range(49, -1, -1)])


@pytest.fixture(scope="module")
def router(made_once):
    return made_once("router", lambda folder: hf_quasitree.train(INTENTS, output_dir=folder))


@pytest.mark.slow
def test_english_starts_from_the_packaged_base_and_reads_text_as_it_is_typed(router):
    results = results_of(router)
    assert (results["data"]["vectors"], results["data"]["inference_parser"]) == ("base", "chain")
    assert results["test_accuracy"] >= results["baselines"]["tfidf"]["accuracy"]
    texts = ["my parcle has not been delivred", "Hello all,\n\nwhat was my password again?\n\nWarmly,\nIngrid 🙂"]
    assert [answer["label"] for answer in hf_quasitree.load(router).predict(texts)] == ["track order", "sign in"]


@pytest.mark.slow
def test_a_model_with_a_linear_path_is_fine_tuned_on_new_labels(router, tmp_path):
    rows = [{**row, "label": row["label"].replace("cancel", "leave")} for row in ROWS]
    hf_quasitree.train(rows, model_name_or_path=router, output_dir=tmp_path, skip_baselines=True, num_train_epochs=4)
    answers = hf_quasitree.load(tmp_path).predict(["End my subscription", "I can't log in"])
    assert [answer["label"] for answer in answers] == ["leave", "sign in"]


def test_an_encoder_with_a_closed_table_is_fine_tuned_too(tmp_path):
    model, tokenizer = tiny()
    for part in (model.model, tokenizer):
        part.save_pretrained(tmp_path / "encoder")
    unchanging = {"learning_rate": 0.0, "embedding_learning_rate": 0.0, **QUICK}
    hf_quasitree.train(ROWS, model_name_or_path=tmp_path / "encoder", output_dir=tmp_path / "out", **unchanging)
    before, after = (hf_quasitree.load(tmp_path / name).embed(["not bad at all"]) for name in ("encoder", "out"))
    np.testing.assert_allclose(after, before, atol=1e-6)


CODES = [f"{stem}{ending}" for stem in ("qzx", "vvk") for ending in range(100, 160)]
LABELS = {
    "classification": lambda code: code[0],
    "multi_label": lambda code: [code[0], *["even"] * (int(code[-1]) % 2 == 0)],
    "regression": lambda code: 10.0 + (code[0] == "q"),
}


@pytest.mark.parametrize("task", LABELS)
def test_the_linear_path_alone_learns_what_only_spelling_tells(task, tmp_path):
    rows = [{"text": f"ticket {code}", "label": LABELS[task](code)} for code in CODES]
    flags = {"task": task, "language": "en", "learning_rate": 0.0, "embedding_learning_rate": 1e-9, **QUICK}
    hf_quasitree.train(rows, output_dir=tmp_path, keep_rare_words=True, **flags)  # Each code is in one row.
    model = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path)
    batch = transformers.AutoTokenizer.from_pretrained(tmp_path)(
        ["ticket qzx777", "ticket vvk777"], return_tensors="pt"
    )
    torch.nn.init.zeros_(model.head.output.weight)
    first, second = model(**batch).logits[:, model.config.label2id.get("q", 0)]
    assert first > second + 0.1


@pytest.mark.parametrize("dataset", ["sst", "sick", "qqp"])
def test_a_closed_table_can_have_a_linear_path(dataset, command, tmp_path):
    flags = ["--data=sample", "--linear_path", "--learning_rate=0", "--embedding_learning_rate=1e-9", "--max_steps=1"]
    assert command("train", dataset, *flags, "--skip_baselines", f"--output_dir={tmp_path}")[0] == 0
    model = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path)
    assert (model.config.word_inputs, model.config.linear_buckets) == ("closed", len(model.linear_path.table))
    assert model.linear_path.table[:, :-1].any()


@pytest.mark.slow
def test_pairs_start_from_the_base_too(tmp_path):
    results = hf_quasitree.train(INTENTS.with_name("questions.tsv"), output_dir=tmp_path, **QUICK)
    assert (results["data"]["vectors"], results["model"]["pairs"]) == ("base", True)
    assert hf_quasitree.load(tmp_path).predict_proba([("How do I cook?", "How can I cook?")]).shape == (1, 2)


@pytest.mark.parametrize(("dataset", "model"), [("sst", "treelstm"), ("sst", "tbcnn"), ("qqp", "mcsm")])
@pytest.mark.slow
def test_every_model_can_take_the_bases_words(dataset, model, command, tmp_path):
    flags = (
        f"--model={model}",
        "--vectors=base",
        "--config_overrides=hidden_size=8",
        "--max_steps=2",
        "--skip_baselines",
    )
    assert command("train", dataset, "sample", *flags, f"--output_dir={tmp_path}")[0] == 0
    base, trained = (
        transformers.AutoModel.from_pretrained(path) for path in (INTENTS.parents[2] / "pretrained/base", tmp_path)
    )
    torch.testing.assert_close(trained.inputs.words.ngrams.weight, base.inputs.words.ngrams.weight, atol=0.05, rtol=0)


@pytest.mark.slow
def test_prepared_data_keeps_its_start(distill, tmp_path):
    base, prepared = tmp_path / "base", tmp_path / "prepared"
    assert distill(base, "--num_train_epochs=1")[0] == 0
    hf_quasitree.train(ROWS, model_name_or_path=base, output_dir=prepared, prepare_only=True)
    hf_quasitree.train(prepared, model_name_or_path=base, output_dir=tmp_path / "out", **QUICK)
    assert hf_quasitree.load(tmp_path / "out").embed(["Hello"]).shape == (1, 16)


def test_a_teachers_pieces_are_refused_with_the_way_to_a_base_of_ones_own(tmp_path):
    with pytest.raises(ValueError, match=r"distill --teacher some/encoder .* --model_name_or_path DIR"):
        hf_quasitree.train(ROWS, vectors="pieces:some/encoder", output_dir=tmp_path)


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        *((text, -1) for text in ("Would not buy again.", "Arrived broken, want a refund.", "😡", "It isn't good.")),
        *((text, 1) for text in ("Not bad at all.", "😍", "Hi team. Works great! Thanks. John")),
    ],
)
def test_the_packaged_model_knows_everyday_sentiment(text, sign):
    assert np.sign(hf_quasitree.load().predict_proba([text]).argmax() - 2) == sign


@pytest.mark.parametrize("kind", ["identity", "late_negation", "then_and_now"])
def test_the_packaged_model_follows_a_turn_of_opinion_and_not_the_group_that_is_named(kind):
    with (ROOT / "tests" / "cases" / f"sentiment_{kind}.csv").open(encoding="utf-8") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    assert tuple(answer["label"].removeprefix("very ") for answer in hf_quasitree.load().predict(texts)) == labels


@pytest.mark.slow
def test_another_language_needs_no_download(tmp_path, monkeypatch):
    monkeypatch.setattr(EncoderTeacher, "__init__", None)
    things, words = (
        ("Das Essen", "Der Film", "Das Zimmer", "Die Reise", "Der Kaffee"),
        ("sehr", "wirklich", "leider", "heute"),
    )
    moods = {"gut": ("gut", "schön", "wunderbar"), "schlecht": ("schlecht", "furchtbar", "schrecklich")}
    rows = [{"text": f"{t} war {w} {x}.", "label": y} for y in moods for x in moods[y] for t in things for w in words]
    results = hf_quasitree.train(rows, output_dir=tmp_path, skip_baselines=True)
    assert (results["data"]["language"], results["data"]["inference_parser"]) == ("de", "chain")
    answers = hf_quasitree.load(tmp_path).predict(["Das Buch ist wundrebar", "Das Buch ist furchtbar"])
    assert [answer["label"] for answer in answers] == ["gut", "schlecht"]
