"""Real Stanza models, trained here from a few sentences, since the pretrained ones need the network."""

import json
from unittest.mock import MagicMock, patch

import torch

SENTENCES = [
    f"the {noun} {verb} a {thing} ."
    for noun in ("cat", "dog", "film")
    for verb in ("sees", "has")
    for thing in ("bird", "plot")
]
_COLUMNS = [
    ("DET", 2, "det"),
    ("NOUN", 3, "nsubj"),
    ("VERB", 0, "root"),
    ("DET", 5, "det"),
    ("NOUN", 3, "obj"),
    ("PUNCT", 3, "punct"),
]
_BRACKETS = "(ROOT (S (NP (DET {}) (NOUN {})) (VP (VERB {}) (NP (DET {}) (NOUN {}))) (PUNCT {})))\n"


def train_models(folder):
    """Fill `folder` as Stanza's download would. English has a constituency model, and German has none."""
    from stanza.models import constituency_parser, parser, tagger, tokenizer
    from stanza.models.common.pretrain import PretrainedWordVocab

    gold, trees, text, labels = (folder / name for name in ("gold.conllu", "gold.mrg", "text", "labels"))
    gold.write_text("".join(map(_conllu, SENTENCES)))
    trees.write_text("".join(_BRACKETS.format(*sentence.split()) for sentence in SENTENCES))
    text.write_text(" ".join(SENTENCES))
    labels.write_text("0".join("0".join("0" * (len(w) - 1) + "12"[w == "."] for w in s.split()) for s in SENTENCES))
    (folder / "mwt.json").write_text("[]")

    def flags(processor, rest):
        (folder / "en" / processor).mkdir(parents=True)
        return [
            f"--save_dir={folder / 'en' / processor}",
            "--save_name=tiny.pt",
            "--shorthand=en_tiny",
            "--cpu",
            *rest.split(),
        ]

    splitting = [f"--txt_file={text}", f"--label_file={labels}", f"--dev_txt_file={text}", f"--dev_label_file={labels}"]
    splitting += [
        f"--dev_conll_gold={gold}",
        f"--mwt_json_file={folder / 'mwt.json'}",
        f"--conll_file={folder / 'out.conllu'}",
    ]
    tokenizer.main(
        [
            *splitting,
            *flags(
                "tokenize",
                "--lang=en --steps=60 --eval_steps=60 --hidden_dim=16 --emb_dim=8 --lr0=0.03 --batch_size=4",
            ),
        ]
    )
    small = "--lang=en --max_steps=60 --eval_interval=60 --hidden_dim=16 --deep_biaff_hidden_dim=16 --num_layers=1"
    small += " --no_pretrain --no_char --dropout=0 --lr=0.03"
    files = [f"--train_file={gold}", f"--eval_file={gold}"]
    tagger.main([*files, *flags("pos", f"{small} --composite_deep_biaff_hidden_dim=8")])
    parser.main([*files, *flags("depparse", small)])

    pretrain = folder / "en" / "pretrain" / "tiny.pt"
    vocab = PretrainedWordVocab(sorted(set(" ".join(SENTENCES).split())))
    pretrain.parent.mkdir(parents=True, exist_ok=True)
    torch.save({"vocab": vocab.state_dict(), "emb": torch.randn(len(vocab), 8)}, pretrain)
    evaluator = MagicMock()  # The real one wants CoreNLP.
    evaluator.return_value.__enter__.return_value.process.return_value = MagicMock(
        f1=0.5, kbestF1=0.5, treeF1=[0.5] * len(SENTENCES)
    )
    with patch("stanza.models.constituency.parser_training.EvaluateParser", evaluator):
        files = [f"--train_file={trees}", f"--eval_file={trees}", f"--wordvec_pretrain_file={pretrain}"]
        constituency_parser.main(
            [
                *files,
                *flags(
                    "constituency",
                    "--no_retag --no_multistage --epochs=2 --epoch_size=0 --hidden_size=16 --no_checkpoint",
                ),
            ]
        )

    common = {"tokenize": "tiny", "pos": "tiny", "lemma": "identity", "depparse": "tiny"}
    resources = {}
    for language, defaults in (("en", {**common, "constituency": "tiny"}), ("de", common)):
        models = {processor: {package: {}} for processor, package in defaults.items()}
        resources[language] = {
            "lang_name": language,
            "packages": {"default": defaults},
            "pretrain": {"tiny": {}},
            **models,
        }
    resources["en"]["constituency"]["tiny"]["dependencies"] = [{"model": "pretrain", "package": "tiny"}]
    (folder / "resources.json").write_text(json.dumps(resources))
    for model in (folder / "en").glob("*/tiny.pt"):
        twin = folder / "de" / model.parent.name / model.name
        twin.parent.mkdir(parents=True)
        twin.write_bytes(model.read_bytes())


def _conllu(sentence):
    rows = enumerate(zip(sentence.split(), _COLUMNS, strict=True), 1)
    lines = [
        f"{n}\t{word}\t{word}\t{tag}\t{tag}\t_\t{head}\t{relation}\t_\t_\n" for n, (word, (tag, head, relation)) in rows
    ]
    return f"# text = {sentence}\n{''.join(lines)}\n"
