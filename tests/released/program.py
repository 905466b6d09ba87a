"""A program written against release 0.1.0, which uses every public name, argument and flag. It must keep working.

It is never edited to follow a change. It writes into the current folder, and needs no download.
"""

import contextlib
import io
import json
from pathlib import Path

import torch
import transformers

import hf_quasitree as hq
from hf_quasitree_launcher import main

FILES = Path(__file__).with_name("files")
WORDS = ["not", "bad", "good", "film"]
SHARED_FIELDS = {
    "vocab_size": 7, "embedding_size": 4, "freeze_embeddings": False, "unknown_word_rate": 0.1, "exact_match_size": 2,
    "alignment": True, "embedding_dropout": 0.1, "hidden_dropout": 0.1, "output_dropout": 0.1, "matching": "signed",
    "classifier_hidden_size": 3, "classifier_activation": "sigmoid", "score_bins": 0, "score_mean": 0.0,
    "score_deviation": 1.0, "vocabulary_id": 0, "format_version": 1, "pad_token_id": 0, "hidden_size": 4,
    "num_hidden_layers": 2, "num_labels": 3,
}  # fmt: skip
SMALL = "--config_overrides embedding_size=4,hidden_size=4 --num_train_epochs 1 --preprocessing_num_workers 1"


def command(line, *texts):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert main([*line.split(), *map(str, texts)]) == 0, line
    return output.getvalue()


def trees():
    import nltk
    import spacy
    import stanza

    tree = hq.Tree(
        words=["not", "bad"], parents=[3, 3, 0], word_positions=[1, 2, 0], kind="constituency", labels=["2", "1", "3"],
        noun_chunks=[False, False], offsets=[(0, 3), (4, 7)], metadata={"sent_id": "1"},
    )  # fmt: skip
    assert (list(tree.words), tree.metadata["sent_id"], tree.kind) == (["not", "bad"], "1", "constituency")
    assert (tree.spans()[-1], tree.character_spans()[-1]) == ((0, 2), (0, 7))
    assert hq.Tree(**tree.to_dict()) == tree.replace(kind="constituency") == tree
    assert tree.simplify().parents == tree.binarize().parents == (3, 3, 0)
    assert list(hq.Tree.join(trees=[tree, tree]).truncate(max_words=3).words) == ["not", "bad", "not"]
    assert hq.Tree.from_nltk(tree=nltk.Tree.fromstring("(3 (2 not) (1 bad))")).parents == tree.parents

    arcs = hq.Tree.from_heads(words=["not", "bad"], heads=[2, 0], relations=["neg", "root"])
    doc = spacy.tokens.Doc(spacy.vocab.Vocab(), ["not", "bad"], heads=[1, 1], deps=["neg", "ROOT"])
    rows = [{"id": 1, "text": "not", "head": 2, "deprel": "neg"}, {"id": 2, "text": "bad", "head": 0, "deprel": "root"}]
    assert hq.Tree.from_spacy(doc=doc).parents == arcs.parents
    assert hq.Tree.from_stanza(document=stanza.Document([rows]), kind="dependency").parents == arcs.parents
    hq.write_trees(trees=[arcs], path="arcs.conllu")
    assert [found.labels for found in hq.read_trees(path="arcs.conllu", labelled=None)] == [arcs.labels]


def layers():
    parents, ones = torch.tensor([[3, 3, 0]]), torch.ones(1, 3, 1)
    for backend in (None, "torch", "numba"):
        sums = hq.tree_scan(values=ones, gates=ones, parents=parents, reverse=False, backend=backend)
        assert sums.flatten().tolist() == [1, 1, 3]
    layer = hq.QuasiTreeLSTM(input_size=1, hidden_size=2, tree="dependency", num_relations=2)
    states = layer(inputs=ones, parents=parents, attention_mask=torch.ones_like(parents), relation_ids=parents % 2)
    assert states.shape == (1, 3, 2)


def models():
    tokenizer = hq.QuasiTreeTokenizer(
        vocab=WORDS, tree="dependency", parser="builtin", parser_version=None, language="en", do_lower_case=True,
        pairs=True, noun_chunks=False, relations=["amod"],
    )  # fmt: skip
    config = hq.QuasiTreeConfig(
        **SHARED_FIELDS, encoder="quasi", tree="dependency", layer_norm=True, top_down=True, inner_nodes="learned",
        num_relations=1, relation_embedding_size=2, pooling="max", num_slots=2, pairs=True, text_loss_weight=0.0,
    )  # fmt: skip
    batch = hq.QuasiTreeProcessor(tokenizer=tokenizer)(["not bad"], ["good film"], padding=True, return_tensors="pt")
    assert {"parents", "word_positions", "token_type_ids", "exact_match", "relation_ids"} <= batch.keys()
    assert hq.QuasiTreeModel(config=config)(**batch).last_hidden_state.shape == (1, 4, 4)
    assert hq.QuasiTreeForSequenceClassification(config=config)(**batch, labels=torch.tensor([1])).loss > 0

    tokenizer = hq.QuasiTreeTokenizer(WORDS, tree=None, parser="builtin", pairs=True, noun_chunks=True)
    config = hq.MCSMConfig(
        **SHARED_FIELDS, phrase_size=2, position_size=2, max_position_embeddings=8, encoder="gated", window=3,
        share_convolutions=False, share_gate=False, bounded_gate=True, dropout_decay=0.9,
    )  # fmt: skip
    batch = tokenizer.pad([tokenizer("not bad", "good film")], padding=True, pad_to_multiple_of=8, return_tensors="pt")
    model = hq.MCSMForSequenceClassification(config=config)
    assert model(**batch, labels=torch.tensor([1])).logits.shape == (1, 3)
    vectors = model.get_input_embeddings()(batch.pop("input_ids"))
    assert len(hq.MCSMModel(config=config)(inputs_embeds=vectors, **batch).pooler_output) == 1


def trainer():
    tokenizer = hq.QuasiTreeTokenizer(WORDS)
    assert (tokenizer.tokenize("Not bad")[:2], len(tokenizer.encode("not bad"))) == (["not", "bad"], 3)
    model = hq.QuasiTreeForSequenceClassification(hq.QuasiTreeConfig(vocab_size=7, embedding_size=4, hidden_size=4))
    batch = tokenizer(tokenizer.parse(texts=["not bad"], truncation=False), return_tensors="pt")
    assert model(**batch, node_labels=torch.tensor([[0, 0, 1]]), output_node_logits=True).node_logits.shape == (1, 3, 2)
    rows = [{**tokenizer(text), "labels": label} for text, label in [("not bad", 1), ("not good", 0)]]
    arguments = transformers.TrainingArguments("own", eval_strategy="epoch", metric_for_best_model="loss", use_cpu=True)
    trainer = hq.QuasiTreeTrainer(
        model, arguments, train_dataset=rows, eval_dataset=rows, processing_class=tokenizer,
        embedding_learning_rate=0.1, optimizer_ladder=[("sgd", 0.1)], ladder_patience=2, average_decay=0.5,
        class_weights=[1.0, 2.0],
    )  # fmt: skip
    assert trainer.train(resume_from_checkpoint="latest").global_step == 3
    trainer.save_model()
    assert transformers.pipeline("text-classification", model="own")("not bad")[0]["label"].startswith("LABEL_")

    explanation = hq.explain(text="not bad", text_pair=None, model=model, tokenizer=tokenizer)
    explanation.save("explained.html")
    assert "bad" in str(explanation) and "<svg" in explanation.to_svg() and "<svg" in explanation.to_html()


def train_in_python():
    texts, labels = (
        [f"The {thing} is {word}" for thing in "abcdefghij" for word in ("good", "bad")],
        ["up", "down"] * 10,
    )
    rows = [{"text": f"It was {word}", "label": label} for word, label in [("good", "up"), ("bad", "down")]]
    results = hq.train(
        data=texts, labels=labels, validation=rows, test=rows, output_dir="python", vectors="random", model="tbcnn",
        config_overrides={"embedding_size": 4, "hidden_size": 4}, num_train_epochs=1, learning_rate="1e-2",
        do_lower_case="false", skip_baselines=False, language=None,
    )  # fmt: skip
    assert {"eval_accuracy", "test_f1", "test_loss", "train_loss", "data", "model", "training"} <= results.keys()
    assert results["baselines"].keys() >= {"majority", "tfidf"}
    assert results.keys() == json.loads(Path("python/all_results.json").read_bytes()).keys()


def commands():
    rows, trees, vectors = (FILES / name for name in ("rows.csv", "trees.txt", "vectors.txt"))
    splits = [f"--{split}_file={trees}" for split in ("train", "validation", "test")]
    flags = "--task binary --tree dependency --model treelstm --recipe paper --parser balanced --reparse --language en"
    prepare = "--inference_parser balanced --vector_words 5 --no_do_lower_case --truncation --skip_bad_rows"
    command(f"train sst {flags} {prepare} {SMALL} --prepare_only --output_dir ready", *splits, f"--vectors={vectors}")
    optimise = "--embedding_learning_rate 0.1 --optimizer_ladder sgd:0.1 --ladder_patience 2 --average_decay 0.5"
    rest = "--max_train_samples 16 --streaming --skip_baselines --overwrite_output_dir --distill_parser false"
    command(f"train sst --data ready {flags} {optimise} {rest} {SMALL} --output_dir sst")
    columns = "--text_column text --label_column label"
    command(f"train custom {columns} --model_name_or_path sst --class_weights --max_steps 1 --data", rows)
    command(f"train qqp sample --tune_threshold --max-train-samples 32 {SMALL} --output_dir qqp")
    command(f"train sick --data sample --task relatedness --max_train_samples 32 {SMALL} --skip_baselines")

    common = "--checkpoint out/custom --parser balanced --device cpu"
    answers = command(
        f"predict {common} --input_format table --format jsonl --text_column text --all_labels --file", rows
    )
    assert {json.loads(line)["label"] for line in answers.splitlines()} <= {"happy", "sad", "calm"}
    assert json.loads(command("predict --truncation", "A wonderful film."))["label"].endswith("positive")
    assert "accuracy" in json.loads(
        command(f"evaluate {common} {columns} --skip_bad_rows --reparse --json --file", rows)
    )
    Path("pairs.csv").write_text(
        "one,two,label\nIs it good?,Is it fine?,duplicate\nIs it bad?,Where is it?,different\n"
    )
    pairs = "--checkpoint qqp --file pairs.csv --text_column one --text_pair_column two --truncation"
    assert len(command(f"predict {pairs} --format csv").splitlines()) == 3
    command(f"evaluate {pairs} --plot bands.svg")
    command("explain --checkpoint qqp --device cpu --parser balanced --output pair.svg", "Is it good?", "Is it fine?")
    assert Path("bands.svg").stat().st_size and Path("pair.svg").stat().st_size
    listed = command("publish sst me/sst --private --license mit --licence mit --language en --dry_run")
    assert "model.safetensors" in listed


def flags_that_need_other_data():
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.suppress(SystemExit):
        main(["train", "custom", "--help"])
    for flag in ("--dataset_config_name", "--label_file", "--text_pair_column", "--push_to_hub", "--hub_model_id"):
        assert flag in output.getvalue()


PARTS = [trees, layers, models, trainer, train_in_python, commands, flags_that_need_other_data]
