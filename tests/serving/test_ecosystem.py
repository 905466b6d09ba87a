"""What users of other Hugging Face libraries try: pipelines, PEFT, Sentence Transformers, a model's options."""

from importlib.util import find_spec

import pytest
import torch
from helpers import LIKE_THE_BASE, OTHERS, TEXTS, encode, skip_unless, tiny
from transformers import AutoModelForSequenceClassification, pipeline

from hf_quasitree import QuasiTreeProcessor

BASE = {**LIKE_THE_BASE, "parser": "chain"}
FAMILIES = {
    "base": BASE,
    "quasi": {"num_hidden_layers": 2},
    "treelstm": {"encoder": "treelstm", "inner_nodes": "mean", "freeze_embeddings": True},
    "tbcnn": {"encoder": "tbcnn", "pooling": "slots", "classifier_hidden_size": 4},
    "mcsm": {"family": "mcsm"},
}
every_family = pytest.mark.parametrize("fields", FAMILIES.values(), ids=FAMILIES)
needs_peft = skip_unless(find_spec("peft"), "needs `pip install peft`")
needs_sentence_transformers = skip_unless(
    find_spec("sentence_transformers"), "needs `pip install sentence-transformers`"
)


@every_family
def test_hidden_states(fields):
    model, tokenizer = tiny(**fields)
    batch = encode(tokenizer)
    output = model.model(**batch, output_hidden_states=True, output_attentions=False)
    assert len(output.hidden_states) == model.config.num_hidden_layers + 1
    assert {states.shape[:2] for states in output.hidden_states} == {batch["input_ids"].shape}
    assert torch.equal(output.hidden_states[-1], output.last_hidden_state)
    assert model(**batch).hidden_states is None
    model.config.output_hidden_states = True
    torch.testing.assert_close(model(**batch).hidden_states, output.hidden_states)


@every_family
def test_inputs_embeds_give_the_same_logits_with_unknown_words_and_inner_nodes(fields):
    model, tokenizer = tiny(**fields)
    for weight in model.parameters():
        weight.data.normal_(std=0.5)
    model.resize_token_embeddings(len(tokenizer) + 2, mean_resizing=False)
    batch = encode(tokenizer)
    expected = model(**batch).logits
    vectors = model.get_input_embeddings()(batch.pop("input_ids"))
    torch.testing.assert_close(model(**batch, inputs_embeds=vectors).logits, expected)


def test_the_pipeline_takes_a_pair_as_a_tuple():
    model, tokenizer = tiny("mcsm")
    classify, pairs = (
        pipeline("text-classification", model=model, tokenizer=tokenizer),
        list(zip(TEXTS, OTHERS, strict=True)),
    )
    assert classify(pairs) == classify([{"text": first, "text_pair": second} for first, second in pairs])


@needs_peft
@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, {}) for name in FAMILIES), ("base", {"target_modules": ["node"], "modules_to_save": ["head"]})],
)
def test_lora_trains_the_head_too_and_reloads_and_merges(name, options, tmp_path):
    from peft import LoraConfig, PeftModel, get_peft_model

    model, tokenizer = tiny(**FAMILIES[name], logit_scale=2.0)
    model.model.save_pretrained(tmp_path / "base")  # With no head, so each load draws another.
    batch, labels = encode(tokenizer), torch.tensor([0, 1, 2, 1])

    def load():
        return AutoModelForSequenceClassification.from_pretrained(tmp_path / "base")

    lora = LoraConfig(**{"task_type": "SEQ_CLS", "target_modules": "all-linear", "r": 2, **options})
    adapted = get_peft_model(load(), lora).train()
    optimizer, losses = torch.optim.Adam(adapted.parameters(), 0.02), []
    for _ in range(8):
        losses.append(adapted(**batch, labels=labels).loss)
        losses[-1].backward()
        optimizer.step()
        optimizer.zero_grad()
    assert losses[-1] < 0.9 * losses[0]
    adapted.save_pretrained(tmp_path / "adapter")
    expected = adapted.eval()(**batch).logits

    reloaded = PeftModel.from_pretrained(load(), tmp_path / "adapter")
    with torch.no_grad():
        torch.testing.assert_close(reloaded(**batch).logits, expected)
        torch.testing.assert_close(reloaded(**encode(tokenizer, slice(0, 1))).logits, expected[:1])
    reloaded.merge_and_unload().save_pretrained(tmp_path / "merged")
    merged = AutoModelForSequenceClassification.from_pretrained(tmp_path / "merged")
    torch.testing.assert_close(merged(**batch).logits, expected, atol=1e-4, rtol=1e-4)


@needs_sentence_transformers
@pytest.mark.parametrize("name", ["base", "quasi", "tbcnn"])
def test_sentence_transformers_gives_the_models_own_embedding(name, tmp_path):
    from sentence_transformers import SentenceTransformer

    model, tokenizer = tiny(**FAMILIES[name])
    model.save_pretrained(tmp_path)
    (tokenizer if name == "quasi" else QuasiTreeProcessor(tokenizer)).save_pretrained(tmp_path)
    expected = model.model(**encode(tokenizer)).pooler_output
    encoder = SentenceTransformer(str(tmp_path), local_files_only=True)
    encoder.save(str(tmp_path / "again"), create_model_card=False)
    for each in (encoder, SentenceTransformer(str(tmp_path / "again"), local_files_only=True)):
        torch.testing.assert_close(each.encode(TEXTS, convert_to_tensor=True), expected)
        assert each.get_embedding_dimension() == expected.shape[1]


@needs_sentence_transformers
def test_a_pair_model_is_a_cross_encoder(tmp_path):
    from sentence_transformers import CrossEncoder

    model, tokenizer = tiny("mcsm")
    model.save_pretrained(tmp_path)
    QuasiTreeProcessor(tokenizer).save_pretrained(tmp_path)
    found = CrossEncoder(str(tmp_path), local_files_only=True).predict(list(zip(TEXTS, OTHERS, strict=True)))
    torch.testing.assert_close(torch.from_numpy(found), model(**encode(tokenizer)).logits)
