"""The papers' run. Its model looks whole words up in a table of word vectors, and usually reads syntax trees."""

from __future__ import annotations

import torch
from transformers import PreTrainedModel, set_seed

from ..data.prepared_corpus import PreparedCorpus
from ..loop.resuming import resumed_tokens
from ..papers.preparing import prepare_with_vectors, read_papers_corpus
from ..papers.vectors import narrow
from ..planning.plan import Plan
from .fine_tuning import copy_checkpoint
from .finished_model import save_finished_model
from .hooks import Hooks
from .new_model import config_for_data
from .output import Output, Results
from .stages import Trained, run_stages
from .teacher_rows import ask_teacher
from .trainer_setup import make_trainer, resume_checks
from .unlabelled import read_unlabelled


class RunFromVectors:
    def __init__(self, plan: Plan, hooks: Hooks) -> None:
        self.plan = plan
        self.hooks = hooks

    def prepare(self) -> PreparedCorpus:
        """Parses the data, chooses its vocabulary and vectors, and encodes it."""
        plan = self.plan
        return prepare_with_vectors(
            plan.dataset,
            plan.corpus or read_papers_corpus(plan.dataset, plan.data, plan.rules),
            plan.data,
            noun_chunks=bool(getattr(plan.make_config(), "phrase_size", 0)),
            earlier=plan.checkpoint.tokenizer if plan.checkpoint else None,
            resumed_tokens=resumed_tokens(plan.training),
        )

    def start_model(self, prepared: PreparedCorpus, *, is_resumed: bool = False) -> PreTrainedModel:
        """The model before training. A resumed run gets its weights from its last step."""
        set_seed(self.plan.training.seed)
        model = self.hooks.build(config_for_data(self.plan, prepared, {"word_inputs": "closed"}), prepared.tokenizer)
        if is_resumed:
            return model
        if self.plan.checkpoint:
            copy_checkpoint(model, prepared.tokenizer, self.plan.checkpoint)
        elif prepared.vectors is not None:
            _load_vectors(model, torch.from_numpy(prepared.vectors))
        return model

    def train(self, prepared: PreparedCorpus, output: Output) -> Results:
        """Trains, fits the remaining parts, measures and saves."""
        plan = self.plan
        teacher_rows = ask_teacher(plan, prepared)
        unlabelled = read_unlabelled(plan, prepared)

        model = self.start_model(prepared, is_resumed=plan.is_resumed)
        trainer = make_trainer(plan, prepared, model, self.hooks.callbacks, teacher_rows)
        results = output.train(trainer, plan.to_save(resume_checks(prepared, teacher_rows)))

        trained = Trained(plan, prepared, trainer, results, unlabelled)
        run_stages(trained, plan.stages)
        return save_finished_model(trained, prepared, output, self.hooks, teacher_rows)


@torch.no_grad()
def _load_vectors(model: PreTrainedModel, vectors: torch.Tensor) -> None:
    """Copies them into the model's table of words. If that is narrower, it gets their principal components."""
    table = model.get_input_embeddings().weight
    if table.shape[1] > vectors.shape[1]:
        raise ValueError(f"embedding_size is {table.shape[1]}, but the vectors are {vectors.shape[1]} wide. Lower it.")
    table.copy_(narrow(vectors, table.shape[1]))
