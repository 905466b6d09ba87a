"""Running an exported module in Node, and comparing what it says with the engine."""

import json
import shutil
import subprocess

import numpy as np
from generated_texts import FRAGMENTS, generated_texts
from helpers import ROOT, skip_unless

SAMPLES = ROOT / "hf_quasitree/data/samples"
TOLERANCE = 0.02
needs_node = skip_unless(shutil.which("node"), "needs Node 20.16 or later")

WORDS = ["book", "a table", "in", "Paris", "for", "tomorrow", "at 7 pm", "refund", "my parcel", "password", "Anna"]
MANY_SCRIPTS = generated_texts(3000, [*FRAGMENTS, *[f" {word} " for word in WORDS] * 8])


def in_node(folder, body, given=None, *, flags=()):
    """What the `body` of an async function returns. It has the module's `load` and `TextError`, and `given`."""
    program = f"""
import {{ text }} from "node:stream/consumers";
import {{ load, TextError }} from "./index.js";
const given = JSON.parse(await text(process.stdin));
console.log(JSON.stringify(await (async () => {{ {body} }})()));
"""
    command = [shutil.which("node"), *flags, "--input-type=module", "--eval", program]
    done = subprocess.run(command, cwd=folder, input=json.dumps(given), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def failure_of(folder, call):
    """The name, the message and any `index` of what the call throws."""
    return in_node(folder, f"try {{ {call}; }} catch (error) {{ return [error.name, error.message, error.index]; }}")


OUTPUTS = """
const model = await load(given.options);
return {
  labels: model.labels,
  embeddings: await model.embed(given.texts),
  probabilities: model.labels.length ? await model.predictProba(given.texts) : null,
  answers: model.task ? await model.predict(given.texts) : null,
};
"""


def outputs_in_node(folder, texts, *, flags=(), **options):
    return in_node(folder, OUTPUTS, {"texts": texts, "options": options}, flags=flags)


def in_utf16(text, characters):
    return len(text[:characters].encode("utf-16-le", "surrogatepass")) // 2


def assert_agrees(outputs, engine, texts, tolerance=TOLERANCE):
    """`outputs` are those of `OUTPUTS`."""
    assert outputs["labels"] == engine.labels
    np.testing.assert_allclose(outputs["embeddings"], engine.embed(texts), atol=tolerance / 4, rtol=0)
    if engine.labels:
        probabilities = engine.predict_proba(texts)
        np.testing.assert_allclose(outputs["probabilities"], probabilities, atol=tolerance, rtol=0)
        assert probabilities.std(0).max() > 2 * tolerance, "Any answer would pass."
    if engine._heads:
        pairs = zip(texts, outputs["answers"], engine.predict(texts), strict=True)
        assert np.mean([_is_same_answer(*each, tolerance) for each in pairs]) >= 0.995


def _is_same_answer(text, found, expected, tolerance):
    if found.keys() != expected.keys():
        return False
    if "entities" in expected:
        spans = [(span["start"], span["end"], span["label"], span["text"]) for span in found["entities"]]
        wanted = [
            (in_utf16(text, span["start"]), in_utf16(text, span["end"]), span["label"], span["text"])
            for span in expected["entities"]
        ]
        if spans != wanted:
            return False
    has_same_labels = all(found.get(name) == expected.get(name) for name in ("label", "labels"))
    return has_same_labels and np.allclose(_scores(found), _scores(expected), atol=tolerance, rtol=0)


def _scores(answer):
    return [answer.get("score", 0), *answer.get("scores", ()), *(span["score"] for span in answer.get("entities", ()))]
