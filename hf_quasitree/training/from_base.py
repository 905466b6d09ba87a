"""The default run. Its model starts from a base, and reads any word by its pieces."""

from __future__ import annotations

import logging
from dataclasses import replace

from transformers import PreTrainedModel, set_seed

from ..data.labels.affixes import with_affixes
from ..data.prepared_corpus import PreparedCorpus
from ..data.preparing import prepare_with_tokenizer
from ..data.raw_corpus import RawCorpus
from ..fitting.markup import labels_lie_in_markup
from ..loop.resuming import resumed_config, resumed_tokenizer
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from ..papers.preparing import read_papers_corpus
from ..planning.plan import Plan
from ..text.segmenting import Segmenter, WordRules
from .few_rows import cross_validate, make_folds, with_label_names
from .finished_model import save_finished_model
from .hooks import Hooks
from .new_model import config_for_data
from .output import Output, Results
from .stages import Trained, run_stages
from .starting_bases import choose_base
from .teacher_rows import ask_teacher
from .trainer_setup import make_trainer, resume_checks
from .unlabelled import read_unlabelled

logger = logging.getLogger(__name__)


class RunFromBase:
    def __init__(self, plan: Plan, hooks: Hooks) -> None:
        self.plan = plan
        self.hooks = hooks
        self.base = choose_base(plan)

    def prepare(self) -> PreparedCorpus:
        """Encodes the data with the base's vocabulary."""
        plan = self.plan
        corpus = plan.corpus or read_papers_corpus(plan.dataset, plan.data, plan.rules)
        tokenizer = self._tokenizer(corpus)
        learns_names = plan.dataset == "custom" and plan.rules.learns_label_names
        return prepare_with_tokenizer(plan.dataset, corpus, plan.data, tokenizer, learns_label_names=learns_names)

    def _tokenizer(self, corpus: RawCorpus) -> QuasiTreeTokenizer:
        """With the pieces and the rules of the base or, if the run is resumed, with those that it began with."""
        plan = self.plan
        config = plan.make_config()
        resumed = resumed_tokenizer(plan.training)
        source = resumed or self.base.tokenizer
        rules = source._vocabulary.rules if resumed else _rules_for(corpus, source._vocabulary.segmenter)
        is_fine_tuning = plan.checkpoint and not plan.checkpoint.is_base
        tokenizer = QuasiTreeTokenizer(
            source.get_vocab(),
            tree=plan.data.tree,
            parser=self.base.parser,
            language=plan.data.language if rules.is_multilingual and plan.data.language else source.language,
            pairs=source.pairs if is_fine_tuning else config.pairs,
            open_words=True,
            word_shapes=bool(corpus.heads.spans),
            word_rules=rules.as_settings(),
        )
        tokenizer.noun_chunks = bool(getattr(config, "phrase_size", 0)) and tokenizer._parser.gives_noun_chunks
        return tokenizer

    def start_model(self, prepared: PreparedCorpus, *, is_resumed: bool = False) -> PreTrainedModel:
        """The model before training. A resumed run gets its weights from its last step, so it needs no base's."""
        set_seed(self.plan.training.seed)
        fields = self.base.config_fields(prepared.tokenizer)
        if is_resumed:
            saved = resumed_config(self.plan.training)
            fields = {name: getattr(saved, name) for name in fields}
        config = config_for_data(self.plan, prepared, fields)
        model = self.hooks.build(config, prepared.tokenizer)
        if not is_resumed:
            self.base.load_weights(model, prepared)
        return model

    def train(self, prepared: PreparedCorpus, output: Output) -> Results:
        """Trains, fits the remaining parts, measures and saves."""
        plan = self.plan
        teacher_rows = ask_teacher(plan, prepared)
        unlabelled = read_unlabelled(plan, prepared)
        with_names = with_label_names(plan, prepared)

        model = self.start_model(with_names, is_resumed=plan.is_resumed)
        trainer = make_trainer(plan, with_names, model, self.hooks.callbacks, teacher_rows)
        results = output.train(trainer, plan.to_save(resume_checks(prepared, teacher_rows)))

        folds = make_folds(prepared)
        cross_validated = cross_validate(plan, prepared, folds, self.start_model)
        trained = Trained(plan, with_names, trainer, results, unlabelled, cross_validated)
        run_stages(trained, plan.stages)
        return save_finished_model(trained, prepared, output, self.hooks, teacher_rows, folds)


def _rules_for(corpus: RawCorpus, base: Segmenter) -> WordRules:
    """The base's rules, changed where they would hide what the labels are about."""
    if corpus.heads.spans:
        train = corpus.splits["train"]
        return with_affixes(base, zip(corpus.store.all_texts(train), corpus.labels(train).spans, strict=True))
    if base.rules.skip_markup and labels_lie_in_markup(corpus):
        logger.info("The labels depend on the tags of HTML, so the model reads those too.")
        return replace(base.rules, skip_markup=False)
    return base.rules
