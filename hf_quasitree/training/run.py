"""Carrying out a plan: lock the output folder, prepare the data, hand over to one of the two runs, and publish."""

from __future__ import annotations

import logging

from ..data.prepared_corpus import PreparedCorpus, load_prepared
from ..messages import no_library_bars
from ..planning.plan import Plan
from .from_base import RunFromBase
from .from_vectors import RunFromVectors
from .hooks import NO_HOOKS, Hooks
from .output import Output, Results
from .summary import describe_choices

logger = logging.getLogger(__name__)


def run(plan: Plan, hooks: Hooks = NO_HOOKS) -> Results:
    """Returns what `all_results.json` holds. With `--prepare_only` that is nothing."""
    output = Output(
        plan.training,
        overwrite=plan.model.overwrite_output_dir,
        keep_steps=plan.keeps_steps,
        prepare_only=plan.data.prepare_only,
        data=plan.data.data,
    )
    with output:
        chosen = choose_run(plan, hooks)
        prepared = prepare_data(chosen)
        with no_library_bars():
            if plan.data.prepare_only:
                output.save_prepared(prepared)
                return {}
            results = chosen.train(prepared, output)
        output.publish_if_asked()
    return results


def choose_run(plan: Plan, hooks: Hooks = NO_HOOKS) -> RunFromBase | RunFromVectors:
    return RunFromBase(plan, hooks) if plan.is_from_a_base else RunFromVectors(plan, hooks)


def prepare_data(chosen: RunFromBase | RunFromVectors) -> PreparedCorpus:
    """Loads the data if `--data` is a prepared folder, and otherwise has the run encode it."""
    plan = chosen.plan
    if plan.corpus:
        logger.info(describe_choices(plan, plan.corpus))
    with plan.training.main_process_first(desc="preparing the data"):  # The other processes then find it in the cache.
        prepared = load_prepared(plan.dataset, plan.data) if plan.manifest else chosen.prepare()
    if prepared.tokenizer.open_words != plan.is_from_a_base:
        raise ValueError(
            f"{plan.data.data} was prepared for another kind of model. Repeat its --model_name_or_path, or "
            "prepare it with these flags."
        )
    return prepared
