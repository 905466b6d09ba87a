"""One base for many languages: routers, taggers, the index, the sentiment model and the figures by language."""

import json
from itertools import product

import numpy as np
import pytest
import transformers
from helpers import LIKE_THE_BASE, ROOT, results_of, tiny, with_torch

import hf_quasitree
from hf_quasitree.data.languages import languages_of

CASES = ROOT / "tests" / "cases"
INTENTS = ROOT / "hf_quasitree" / "data" / "samples" / "intents.tsv"
QUICK = {"skip_baselines": True, "eval_strategy": "epoch"}
PASSWORD = {
    "de": "Ich habe mein Passwort vergessen und kann mich nicht anmelden",
    "es": "He olvidado mi contraseña y no puedo iniciar sesión",
    "ru": "Я забыл пароль и не могу войти",
    "ja": "パスワードを忘れてログインできません",
    "th": "ฉันลืมรหัสผ่านและเข้าสู่ระบบไม่ได้",
    "hi": "मैं अपना पासवर्ड भूल गया हूँ और लॉग इन नहीं कर सकता",
    "ar": "نسيت كلمة المرور ولا أستطيع تسجيل الدخول",
}
UNKNOWN_SCRIPTS = [
    "ჩემი შეკვეთა ჯერ არ მოსულა, 12345.",
    "ትዕዛዜ እስካሁን አልደረሰም",
    "ការបញ្ជាទិញរបស់ខ្ញុំមិនទាន់មកដល់ទេ",
    "Ես մոռացել եմ գաղտնաբառը",
]


@pytest.fixture(scope="module")
def router(made_once):
    return made_once("router", lambda folder: hf_quasitree.train(INTENTS, output_dir=folder))


@pytest.mark.slow
def test_a_router_that_learned_from_english_routes_other_languages(router):
    answers = hf_quasitree.load(router).predict(list(PASSWORD.values()))
    assert [answer["label"] for answer in answers] == ["sign in"] * len(PASSWORD)
    assert "by_language" not in results_of(router)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["router", "sentiment"])
def test_no_runtime_is_confident_in_a_script_that_the_base_lacks(name, router):
    folder = router if name == "router" else ROOT / "hf_quasitree/pretrained/sentiment"
    model = hf_quasitree.load(folder)
    scores = model.predict_proba(UNKNOWN_SCRIPTS).max(axis=1)
    assert scores.max() < 1 / len(model.labels) + 0.05
    classify = transformers.pipeline("text-classification", model=str(folder), device="cpu")
    np.testing.assert_allclose([classify(text)[0]["score"] for text in UNKNOWN_SCRIPTS], scores, atol=0.002)
    assert model.predict("I hate that I forgot my password and cannot sign in. თამარი")[0]["score"] > 0.45


@pytest.mark.parametrize("fields", [{}, {"problem_type": "multi_label_classification"}, {"none_label": "LABEL_1"}])
def test_the_engine_doubts_an_unreadable_text_as_torch_does(fields, tmp_path):
    model, tokenizer = tiny(parser="chain", doubts_unreadable=True, **LIKE_THE_BASE, **fields)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "doubting")
    model.config.doubts_unreadable = False
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "sure")
    texts = ["a good film", "good ფილმი", "ძალიან კარგი ფილმი."]
    found = hf_quasitree.load(tmp_path / "doubting").predict_proba(texts)
    np.testing.assert_allclose(found, with_torch(tmp_path / "doubting").predict_proba(texts), atol=0.002)
    changes = np.abs(found - hf_quasitree.load(tmp_path / "sure").predict_proba(texts)).max(axis=1)
    assert changes[0] < 1e-5 < 0.01 < changes[2]


@pytest.mark.slow
def test_a_script_that_the_base_lacks_still_trains(tmp_path):
    things = ("საჭმელი", "ფილმი", "ოთახი", "ყავა", "წიგნი", "სასტუმრო")
    words = ("ძალიან", "მართლა", "დღეს", "გუშინ", "ისევ")
    moods = {"good": ("კარგი", "შესანიშნავი"), "bad": ("ცუდი", "საშინელი")}
    rows = [{"text": f"{t} {w} {x} იყო", "label": y} for y in moods for x, t, w in product(moods[y], things, words)]
    hf_quasitree.train(rows, output_dir=tmp_path, **QUICK)
    answers = hf_quasitree.load(tmp_path).predict(["მუსიკა კარგი იყო", "მუსიკა საშინელი იყო"])
    assert [(answer["label"], answer["score"] > 0.7) for answer in answers] == [("good", True), ("bad", True)]


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        *((text, -1) for text in ("furchtbar", "La comida no estaba buena.", "Ужасное обслуживание", "这个手机太差了")),
        *(
            (text, 1)
            for text in ("Das Zimmer war wunderbar.", "Un service excellent", "とても美味しかったです", "बहुत अच्छा खाना")
        ),
    ],
)
def test_the_sentiment_model_answers_in_other_languages(text, sign):
    assert np.sign(hf_quasitree.load().predict_proba([text]).argmax() - 2) == sign


def test_an_index_finds_a_texts_english_original():
    texts = [json.loads(line)["text"] for line in (CASES / "few_foreign.jsonl").read_bytes().splitlines()]
    index = hf_quasitree.Index([*texts, "I forgot my password and cannot log in"])
    assert {hits[0]["id"] for hits in index.search(PASSWORD.values())} == {len(texts)}


def test_unrelated_texts_stay_apart_in_any_script_and_near_copies_do_not():
    texts = [json.loads(line)["text"] for line in (CASES / "few_foreign.jsonl").read_bytes().splitlines()]
    georgian = ["სად არის ჩემი ამანათი", "როგორ შევცვალო მისამართი", "აპლიკაცია არ იხსნება", "სად არის ჩემი ამანათი?"]
    index = hf_quasitree.Index([*georgian, *texts, *UNKNOWN_SCRIPTS, "ហាងបើកម៉ោងប៉ុន្មាន"])
    assert index.groups() == [[0, 3]]


def test_a_denial_in_another_language_is_no_duplicate():
    assert (
        hf_quasitree.Index(["Die Lieferung ist heute angekommen", "Die Lieferung ist heute nicht angekommen"]).groups()
        == []
    )


def test_short_english_texts_are_not_taken_for_several_languages():
    texts = [line.split("\t")[0] for line in INTENTS.read_text(encoding="utf-8").splitlines()]
    assert set(languages_of([*texts, "ok", "hola", "pasta carbonara", "iphone 12"])) == {"en"}


@pytest.mark.slow
def test_evaluate_and_its_report_give_the_figures_by_language(router, command, tmp_path):
    rows = [(f"I forgot the password of my account number {n}", "sign in") for n in range(6)]
    rows += [(f"{PASSWORD['de']} {n}", "sign in") for n in range(5)]
    rows += [(f"{PASSWORD['ja']} {n}", "sign in" if n else "track order") for n in range(4)]
    file = tmp_path / "mixed.jsonl"
    file.write_text("".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in rows))
    flags = ("evaluate", f"--checkpoint={router}", f"--file={file}")
    results = json.loads(command(*flags, "--json", f"--report={tmp_path / 'report.html'}")[1])
    found = {code: (own["rows"], own["accuracy"]) for code, own in results["by_language"].items()}
    assert found == {"en": (6, 1), "de": (5, 1), "ja": (4, 0.75)}
    assert "ja 4 0.7500" in " ".join(command(*flags)[1].split())
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "75.0%" in page.partition("<h2>Each language</h2>")[2].partition("</section>")[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "spans"),
    [
        ("inside_word.jsonl", "the Turin-based supplier is Quill Corp., as agreed", ["Turin", "Quill Corp"]),
        ("korean_particles.jsonl", "라면은 금요일까지 배달해 주세요", ["라면", "금요일"]),
    ],
)
def test_a_tagger_ends_its_spans_inside_a_word_as_they_were_marked(name, text, spans, tmp_path):
    hf_quasitree.train(CASES / "words" / name, output_dir=tmp_path, **QUICK)
    for model in (hf_quasitree.load(tmp_path), with_torch(tmp_path)):
        known, unknown = model.predict([text, UNKNOWN_SCRIPTS[0]])
        assert [text[entity["start"] : entity["end"]] for entity in known["entities"]] == spans
        assert all(entity["score"] < 0.5 for entity in unknown["entities"])
