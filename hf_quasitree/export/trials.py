"""The texts on which an export is tried, and `test_vectors.json`, which has their words, ids and answers."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..serving.text_model import TextModel
from ..text.parser import MAX_NODES
from ..text.reader import TextReader

TEST_VECTORS = "test_vectors.json"
_WRITTEN_TEXTS = (
    "Not bad at all. Isn't it (well) worth $3.50?",
    "I cannot log in, and I'm gonna need a refund of 1,250.00 by 9:30... it isnt fair!!",
    "Dr. Lee of Acme Inc. wrote to help@example.com about www.example.org/report.pdf and/or C++.",
    "Book a flight from New York to Paris on 12 March for Maria",
    "my pasword and my adddress are wrnog",
    "“It’s the café’s 90’s menu” — she said. I don`t know.\n\nSent from my phone",
    "<html><style>p { color: red }</style><p>Caf&eacute; &amp; bar:&nbsp;I&#39;m <b>very</b> happy</p></html>",
    "pass\u00adword re\u200bset for ｆｕｌｌ ｗｉｄｔｈ, the ﬁrst cafe\u0301",
    "😍 Loved it 👍🏽 👩\u200d💻 🇩🇪 ❤\ufe0f in 𝐁𝐞𝐫𝐥𝐢𝐧 today",
    "Ich habe meine Kreditkartenabrechnung nicht erhalten. İstanbul'da ödeme yapamıyorum.",
    "Я ещё не получил посылку. Πού είναι η παραγγελία ΜΑΣ;",
    "أَيْنَ طلبي؟ שָׁלוֹם, איפה החבילה",
    "मेरा कार्ड काम क्यों नहीं कर रहा है।",
    "パスワードを忘れました。我的包裹在哪里？",
    "พรุ่งนี้อากาศที่กรุงเทพเป็นอย่างไร",
    "서울에서 부산까지 표를 예약해 주세요",
    "სად არის ჩემი ამანათი",
    "Zzyzxq 猫 😍",
)
"""Each shows some rules of the splitter or of spelling. No training text is among the trials, since exports travel."""
_SIZES = (1, 2, 3, 5, 8, 13, 21, 34, 300)
_COMMON_WORDS = 5000
_MOST_LABELS = 12
_DIGITS = 5


def trial_texts(model: TextModel, ids: Mapping[str, int], max_nodes: int) -> list[Any]:
    """The written texts, the names of some labels, and runs of the model's own words, whatever its language."""
    draw = np.random.default_rng(0)
    words = sorted(filter(str.isalpha, ids), key=ids.__getitem__)[:_COMMON_WORDS] or ["a"]
    longest = max_nodes // 8
    texts = [text for text in _WRITTEN_TEXTS if len(text) <= max_nodes // 4]
    texts += [f"{label.replace('_', ' ')[:longest]}?" for label in model.labels[:_MOST_LABELS]]
    texts += [" ".join(draw.choice(words, min(size, longest) or 1)) for size in _SIZES]
    return list(zip(texts, reversed(texts), strict=True)) if model.pairs else texts


def write_test_vectors(model: TextModel, reader: TextReader, texts: list[Any], folder: Path) -> None:
    """`model` gives the answers, and `reader` the words and their ids. Each text has a line of the file."""
    vectors = [_inputs_of(text, reader) for text in texts]
    outputs: dict[str, list[Any]] = {"embedding": model.embed(texts).astype(float).round(_DIGITS).tolist()}
    if model.labels:
        outputs["probabilities"] = model.predict_proba(texts).round(_DIGITS).tolist()
    if model._heads:
        outputs["answer"] = model.predict(texts)
    for name, values in outputs.items():
        for vector, value in zip(vectors, values, strict=True):
            vector[name] = value
    lines = ",\n".join(json.dumps(vector, ensure_ascii=False) for vector in vectors)
    (folder / TEST_VECTORS).write_text(f"[\n{lines}\n]\n", encoding="utf-8")


def _inputs_of(text: str | tuple[str, str], reader: TextReader) -> dict[str, Any]:
    sides = [text] if isinstance(text, str) else text
    trees = reader.trees(sides, limit=MAX_NODES)
    fields = reader.encode([[tree] for tree in trees], limit=MAX_NODES).fields
    return {
        **dict(zip(("text", "text_pair"), sides, strict=False)),
        "words": [word for tree in trees for word in tree.words],
        "offsets": [offsets for tree in trees for offsets in tree.offsets or ()],
        **{name: values.tolist() for name, values in fields.items() if name != "vocabulary_id"},
    }
