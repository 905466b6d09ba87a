"""A long list on several cores, and workers that keep to one."""

import multiprocessing
import pickle
from threading import current_thread

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import ROOT, TEXTS, run_python

from hf_quasitree import load
from hf_quasitree.serving import threads
from hf_quasitree.serving.streams import Question
from hf_quasitree.serving.with_engine import ChainModel

MANY = [f"{TEXTS[number % len(TEXTS)]} Order {number}, 注文 {number % 70}" for number in range(4000)]


@pytest.fixture
def working(monkeypatch):
    """The threads that have computed, on a machine that seems to have three cores."""
    seen, compute = set(), ChainModel._compute
    monkeypatch.setattr(ChainModel, "_compute", lambda *given: seen.add(current_thread()) or compute(*given))
    monkeypatch.setattr(threads, "usable_cores", lambda: 3)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delenv("SERVER_SOFTWARE", raising=False)
    return seen


def test_several_threads_give_the_answers_of_one(working):
    one, several = load(threads=1), load(threads=3)
    table = pa.table({"text": [*MANY, " ", *MANY[:9]]})
    expected = one.predict(MANY), one.predict_proba(MANY), one.embed(MANY), one.predict_table(table)
    assert working == {current_thread()}
    assert several.predict(MANY) == expected[0]
    assert len(working - {current_thread()}) in (2, 3)
    np.testing.assert_array_equal(several.predict_proba(MANY), expected[1])
    np.testing.assert_array_equal(several.embed(MANY), expected[2])
    assert several.predict_table(table) == expected[3]


def test_the_first_bad_text_is_named_by_its_place_in_the_whole_list():
    with pytest.raises(ValueError, match="index 3000 has no words"):
        load(threads=3).predict([*MANY[:3000], " ", *MANY, ""])


def test_a_thread_that_outlives_the_main_one_is_answered():
    program = """
import threading, hf_quasitree
model = hf_quasitree.load(threads=2)
def work():
    threading.main_thread().join()
    print(len(model.predict(["A wonderful film."] * 5000)))
threading.Thread(target=work).start()
"""
    assert run_python("-c", program, cwd=ROOT).strip() == "5000"


def test_a_short_list_and_a_commands_chunk_start_no_thread(working):
    model = load()
    model.predict(MANY[:50])
    Question(model).ask([(text,) for text in MANY])
    assert working == {current_thread()}


@pytest.mark.parametrize(
    ("environment", "count"),
    [
        ({}, 3),
        ({"OMP_NUM_THREADS": "2"}, 2),
        ({"OMP_NUM_THREADS": "5,1"}, 5),
        ({"OMP_NUM_THREADS": ""}, 3),
        ({"OMP_NUM_THREADS": "0"}, 3),
        ({"SERVER_SOFTWARE": "gunicorn/23.0.0", "OMP_NUM_THREADS": "2"}, 1),
    ],
)
def test_the_default_number_of_threads(environment, count, working, monkeypatch):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert (threads.Threads().count(), threads.Threads(7).count()) == (count, 7)


def test_a_copy_has_one_thread_unless_more_were_asked_for(working):
    copies = pickle.loads(pickle.dumps([load(), load(threads=2)]))
    assert [copy.threads.count() for copy in copies] == [1, 2]


def count_in_this_process():
    return threads.Threads().count()


def test_a_pools_worker_that_loads_its_own_model_has_one_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert (threads.Threads().count(), pool.apply(count_in_this_process)) == (4, 1)


def test_a_model_on_torch_is_given_the_threads_too(monkeypatch):
    asked = []
    monkeypatch.setattr(torch, "set_num_threads", asked.append)
    load(ROOT / "tests/checkpoints/v2/tbcnn", threads=3)
    assert asked == [3]


@pytest.mark.parametrize("wrong", [0, -1, 1.5, "2"])
def test_a_wrong_number_of_threads_is_refused(wrong):
    with pytest.raises(ValueError, match="must be a whole number from 1"):
        load(threads=wrong)
