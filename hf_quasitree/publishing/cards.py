"""The model card, written from a run's results."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..evaluation.metrics import SHOWN

NO_ESTIMATE = (
    "There are too few rows to estimate the model's accuracy, so its scores are not calibrated and no cut-off is "
    "advised. Two rows for most labels, and ten in all, would give an estimate."
)
_TEMPLATE = Path(__file__).with_name("card_template.md")
_MODELS = {"quasi": "Quasi-TreeLSTM", "treelstm": "Tree-LSTM", "tbcnn": "TBCNN", "mcsm": "MCSM"}
_CITATIONS = {
    "quasi": "Huo, Zhang, Liu and Li 2017. A Hybrid Neural Network Model on Syntax Tree Structures.",
    "treelstm": "Tai, Socher and Manning 2015, for the Tree-LSTM.",
    "tbcnn": "Mou et al. 2015, for TBCNN.",
    "mcsm": "Chen, Li, Hong, Zhou and Zhang, on the multi-convolution self-interaction matching network (in Chinese).",
    "SST": "Socher et al. 2013, from Pang and Lee 2005, for the Stanford Sentiment Treebank.",
    "SICK": "Marelli et al. 2014, for SICK.",
    "Quora Question Pairs": "Iyer, Dandekar and Csernai 2017, for Quora's question pairs.",
}
_DATA_LICENCES = {
    "SST": "none known",
    "SICK": "CC BY-NC-SA 3.0",
    "Quora Question Pairs": "Quora's terms of service, for non-commercial use",
    "the package's sample": "Apache-2.0",
}
_COPIED = (
    "{name}. All {texts:,} texts were model-labelled by it, so the figures show how well the two agree. Its mistakes "
    "and biases carry over, and its licence may apply"
)
_PIPELINES = {"token_classification": "token-classification"}
_AGREEMENTS = {"bracket_f1": "bracket F1", "heads": "heads", "noun_chunks": "noun chunks"}
_INSTALL = {"spacy": "spacy, with `python -m spacy download {model}`", "stanza": "stanza"}
_EXAMPLES = ('"A gorgeous, witty film."', '{"text": "How do I learn Go?", "text_pair": "How can I study Go?"}')


def make_card(results: dict[str, Any]) -> ModelCard:
    data, model = results["data"], results["model"]
    title = f"{_MODELS[model['name']]} on {data['name']}"
    scores = _scores(results)
    split = "test" if "Test" in scores else "validation"
    own = scores.get("Test") or next(iter(scores.values()), {})
    evaluated = [
        EvalResult(_pipeline(data.get("kind")), data["dataset"], data["name"], name, score, dataset_split=split)
        for name, score in own.items()
    ]
    family, _, spacy_model = (data["inference_parser"] or "").partition(":")
    return _render(
        model["pairs"],
        data.get("kind"),
        {"model_name": title, **_language_fields(data["language"]), "eval_results": evaluated or None},
        title=as_text(title),
        parser_needs=_INSTALL.get(family, "").format(model=spacy_model),
        open_words=model.get("word_inputs") == "open",
        scores=scores,
        metrics=list(next(iter(scores.values()), ())),
        notes=_notes(results),
        cut_offs=[row for row in results.get("abstaining", ()) if row["min_score"] is not None],
        facts=[(name, as_text(str(value))) for name, value in _facts(results).items()],
        citations=[_CITATIONS[key] for key in (model["name"], data["name"]) if key in _CITATIONS],
    )


def card_for_repo(
    folder: Path, repo: str, *, pairs: bool, kind: str | None, license: str | None, language: str | None
) -> ModelCard:
    """The folder's card, with whatever its owner has added, or else a bare one."""
    readme = folder / "README.md"
    card = ModelCard.load(readme) if readme.exists() else _render(pairs, kind, {}, title=as_text(repo))
    card.text = card.text.replace("FOLDER_OR_REPO", repo)
    card.data["license"] = license or card.data.get("license")
    if language:
        card.data.pop("language_bcp47")
    if isinstance(language := language or card.data.get("language"), str):  # Older cards may name a script here too.
        for name, value in _language_fields(language).items():
            card.data[name] = value
    return card


def as_text(name: str) -> str:
    """With nothing that Markdown or HTML would act on. Underscores inside a word are harmless."""
    return re.sub(r"[\\`*\[\]<>|#&~$]|(?<!\w)_|_(?!\w)", lambda found: f"&#{ord(found[0])};", " ".join(name.split()))


def _language_fields(tag: str) -> dict[str, Any]:
    """The Hub's `language` takes only an ISO 639 code. A script or a region, as in zh-hans, has a field of its own."""
    code, *rest = re.split("[-_]", tag)
    return {"language": code.lower(), **({"language_bcp47": ["-".join([code.lower(), *rest])]} if rest else {})}


def _pipeline(kind: str | None) -> str:
    return _PIPELINES.get(str(kind), "text-classification")


def _render(pairs: bool, kind: str | None, metadata: dict[str, Any], **values: Any) -> ModelCard:
    tags = {
        "library_name": "transformers",
        "pipeline_tag": _pipeline(kind),
        "tags": ["hf_quasitree", "custom_code"],
    }
    card_data, template = ModelCardData(**metadata, **tags), _TEMPLATE.read_text(encoding="utf-8")  # type: ignore[arg-type]
    return ModelCard.from_template(
        card_data, template_str=template, example=_EXAMPLES[pairs], pipeline=_pipeline(kind), **values
    )


def _scores(results: dict[str, Any]) -> dict[str, dict[str, float]]:
    columns = {
        "Cross-validated" if results.get("folds") else "Dev": {name: results.get(f"eval_{name}") for name in SHOWN},
        "Test": {name: results.get(f"test_{name}") for name in SHOWN if "test_loss" in results},
        "From raw text": results.get("raw_text", {}),
        "TF-IDF baseline": results.get("baselines", {}).get("tfidf", {}),
        "Look-up baseline": results.get("baselines", {}).get("lookup", {}),
        "Majority baseline": results.get("baselines", {}).get("majority", {}),
    }
    shown = {title: {n: found[n] for n in SHOWN if found.get(n) is not None} for title, found in columns.items()}
    return {title: found for title, found in shown.items() if found}


def _notes(results: dict[str, Any]) -> list[str]:
    data, chose_epoch = results["data"], results["training"].get("load_best_model_at_end", True)
    notes = ["The epoch was chosen on dev." if chose_epoch else "These are the weights of the last epoch."]
    if not any(name.startswith("eval_") for name in results):
        return [NO_ESTIMATE] if "test_loss" not in results else [*notes, "The scores are not calibrated."]
    if spread := results.get("margin"):
        notes.append(f"On other such rows, {results['deciding_metric']} may differ by ± {spread:.4f}.")
    if "threshold" in results:
        notes.append(f"The threshold, {results['threshold']:.3f}, was chosen on dev and is built into the logits.")
    if results["training"].get("calibrate") and data["label_names"]:
        notes.append("The scores were calibrated on dev.")
    if results.get("learned_from_dev"):
        notes.append("After the Dev column was measured, the model's linear parts learned from those rows too.")
    if "raw_text" in results:
        notes.append("Dev and Test use the training trees' source; raw text goes through the checkpoint's own parser.")
    elif "tree" in results["model"] and (data["trees"] != data["inference_parser"] or data.get("parser_agreement", {})):
        notes.append("Accuracy on raw text, which goes through another parser, was not measured and may be lower.")
    else:
        notes.append("Raw text is read just as these rows were.")
    if "raw_text" in results or "baselines" in results:
        notes.append(f"The later columns are on {'test' if 'test_loss' in results else 'dev'}.")
    return [note.replace("on dev", "on the folds") for note in notes] if results.get("folds") else notes


def _facts(results: dict[str, Any]) -> dict[str, Any]:
    data, model = results["data"], results["model"]
    teacher = "the data's trees" if data["trees"] == "given" else data["trees"]
    agreed = data.get("parser_agreement", {}).items()
    muon = f", and Muon at {rate:g}" if (rate := results["training"].get("muon_learning_rate")) else ""
    return {
        "Data": f"{data['name']}, {data['train_samples']:,} training examples",
        "Its licence": _DATA_LICENCES.get(data["name"], "not stated"),
        "Labels": ", ".join(data["label_names"]) or "a score",
        **({"Intents": ", ".join(data["intents"])} if data.get("intents") else {}),
        **({"Teacher": _teaching(results["teacher"])} if "teacher" in results else {}),
        **({"Teacher": _COPIED.format(**results["copy_of"])} if "copy_of" in results else {}),
        "Recipe": model["recipe"] + (f", fine-tuned from {model['base_model']}" if "base_model" in model else ""),
        "Optimiser": "{optim} at {learning_rate:g}{muon}, {lr_scheduler_type}".format(**results["training"], muon=muon),
        "Batch size": results["training"]["per_device_train_batch_size"],
        "Training trees": f"{model['tree']}, {data['trees']}" if "tree" in model else "none",
        "Parser for raw text": data["inference_parser"] or "none needed",
        **{f"Its agreement on dev with {teacher}: {_AGREEMENTS[name]}": f"{share:.1%}" for name, share in agreed},
        "Word vectors": data["vectors"],
        "Parameters": f"{results['parameters']:,}, and {results['word_table_parameters']:,} in the word table",
        "Epochs": f"{results['epoch']:g}",
        "Seed": results["training"]["seed"],
        "Hardware": results["hardware"] + (f", {results['processes']} processes" if results["processes"] > 1 else ""),
    }


def _teaching(teacher: dict[str, Any]) -> str:
    return (
        "{name} ({dev_metric} on dev {dev_figure:.3f}, on the labels that it shares with the data). Beside the "
        "training examples, {unlabelled:,} unlabelled and {augmented:,} augmented texts were model-labelled by it, so "
        "its mistakes and biases may carry over, and its licence may apply"
    ).format(**teacher)
