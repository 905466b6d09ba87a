"""The default run. Its model starts from a base, and reads any word by its pieces."""

from __future__ import annotations

from transformers import PreTrainedModel, set_seed

from ..data.prepared_corpus import PreparedCorpus
from ..data.preparing import prepare_with_tokenizer
from ..papers.preparing import read_papers_corpus
from ..planning.plan import Plan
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


class RunFromBase:
    def __init__(self, plan: Plan, hooks: Hooks) -> None:
        self.plan = plan
        self.hooks = hooks
        self.base = choose_base(plan)

    def prepare(self) -> PreparedCorpus:
        """Encodes the data with the base's vocabulary."""
        plan = self.plan
        corpus = plan.corpus or read_papers_corpus(plan.dataset, plan.data, plan.rules)
        config = plan.make_config()
        tokenizer = self.base.tokenizer(corpus, pairs=config.pairs)
        tokenizer.noun_chunks = bool(getattr(config, "phrase_size", 0)) and tokenizer._parser.gives_noun_chunks
        tokenizer.word_shapes = bool(corpus.heads.spans)
        learns_names = plan.dataset == "custom" and plan.rules.learns_label_names
        return prepare_with_tokenizer(plan.dataset, corpus, plan.data, tokenizer, learns_label_names=learns_names)

    def start_model(self, prepared: PreparedCorpus, *, is_resumed: bool = False) -> PreTrainedModel:
        """The model before training. A resumed run gets its weights from its last step, so it needs no base's."""
        set_seed(self.plan.training.seed)
        config = config_for_data(self.plan, prepared, self.base.config_fields(prepared.tokenizer))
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
