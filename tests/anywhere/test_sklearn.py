"""`QuasiTreeClassifier`, used as scikit-learn's own estimators are."""

import gc
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from javascript import SAMPLES
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

from hf_quasitree import QuasiTreeClassifier, load

ROWS = pd.read_csv(SAMPLES / "intents.tsv", sep="\t")
THREE = ROWS[ROWS["label"].isin(["sign in", "billing", "track order"])].groupby("label").head(6)
NEW = ["I was charged twice", "I forgot my password", "Where is my parcel?"]
QUICK = {"num_train_epochs": 1, "calibrate": False, "text_noise": False}


@pytest.fixture(scope="module")
def fitted():
    return QuasiTreeClassifier(**QUICK).fit(THREE["text"], THREE["label"])


def test_parameters_are_cloned_set_and_shown():
    overrides = {"output_dropout": 0.1}
    original = QuasiTreeClassifier(seed=3, config_overrides=overrides)
    copy = clone(original).set_params(num_train_epochs=2)
    assert copy.get_params() == {"seed": 3, "config_overrides": overrides, "num_train_epochs": 2}
    assert original.get_params() == {"seed": 3, "config_overrides": overrides}
    assert is_classifier(copy)
    assert "seed=3" in repr(copy) and "seed" in estimator_html_repr(copy)
    assert not hasattr(copy, "checkpoint_")
    with pytest.raises(NotFittedError):
        copy.predict(NEW)


@pytest.mark.slow
@pytest.mark.parametrize(
    "classes",
    [[10, -1, 2], [-1, 0, 1], [2.0, 1.0, 3.0], ["N/A", "a|b, c", " x\ny"], ["yes", "Yes", ""], ["1", "1.0", "?"]],
    ids=repr,
)
def test_every_label_is_a_class_of_its_own_type(classes):
    labels = np.array(classes)[pd.Categorical(THREE["label"]).codes]
    classifier = QuasiTreeClassifier(**QUICK).fit(THREE["text"].tolist(), labels)
    assert classifier.classes_.tolist() == sorted(classes)
    assert classifier.predict(NEW).dtype == labels.dtype
    assert classifier.predict(NEW).tolist() == classes


@pytest.mark.slow
def test_the_columns_are_in_the_order_of_the_classes_also_where_the_rare_one_sorts_first():
    is_other = ROWS["label"] != "sign in"
    classifier = QuasiTreeClassifier(**QUICK).fit(ROWS["text"], is_other)
    assert classifier.classes_.tolist() == [False, True]
    assert (classifier.predict_proba(NEW)[:, 1] > 0.5).tolist() == classifier.predict(NEW).tolist() == [1, 0, 1]


@pytest.mark.slow
def test_descriptions_and_a_none_label_go_by_the_classes():
    numbers = pd.Categorical(THREE["label"]).codes
    classifier = QuasiTreeClassifier(num_train_epochs=1, none_label=2, labels={0: "charges and invoices"})
    classifier.fit([*THREE["text"], " "], [*numbers, 2])
    assert classifier.predict([*NEW[:2], "Volcanoes erupt on Jupiter's moons"]).tolist() == [0, 1, 2]


@pytest.mark.slow
def test_a_pickle_has_the_whole_model_and_no_training_text(fitted):
    expected = fitted.predict_proba([*NEW, ""])
    content = pickle.dumps(fitted)
    assert [text for text in THREE["text"] if text.encode() in content] == []
    copy = pickle.loads(content)
    np.testing.assert_array_equal(copy.predict_proba(np.array([*NEW, ""])), expected)
    assert copy.predict([]).shape == (0,)

    folder = Path(copy.checkpoint_)
    assert [answer["label"] for answer in load(folder).predict(NEW)] == ["billing", "sign in", "track order"]
    del copy
    gc.collect()
    assert not folder.exists()


@pytest.mark.slow
def test_it_is_searched_in_a_pipeline_on_a_table():
    text_column = ColumnTransformer([("text", "passthrough", ["text"])])
    pipeline = make_pipeline(text_column, QuasiTreeClassifier(**QUICK))
    grid = {"quasitreeclassifier__linear_path": [False, True]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(THREE, THREE["label"])
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert search.predict(pd.DataFrame({"text": NEW, "label": ""})).tolist() == ["billing", "sign in", "track order"]


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_cross_validation_prints_nothing_and_leaves_nothing(jobs, tmp_path):
    program = f"""
import sys
import numpy as np, pandas as pd
from sklearn.model_selection import cross_val_score
from hf_quasitree import QuasiTreeClassifier
rows = pd.read_csv(sys.argv[1], sep="\\t")[::2]
np.random.seed(1)
scores = cross_val_score(QuasiTreeClassifier(), rows["text"], rows["label"], cv=2, n_jobs={jobs}, error_score="raise")
assert scores.min() > 0.6 and np.random.random() == np.random.RandomState(1).random()
"""
    places = {name: str(tmp_path) for name in ("TMPDIR", "HF_HOME", "HF_DATASETS_CACHE")}
    environment = os.environ | places | {"PYTHONPATH": ""}
    command = [sys.executable, "-c", program, SAMPLES / "intents.tsv"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_an_output_dir_is_kept_and_only_its_own_estimator_replaces_it(tmp_path):
    classifier = QuasiTreeClassifier(output_dir=tmp_path, **QUICK).fit(THREE["text"], THREE["label"])
    assert classifier.predict(NEW[:1]).tolist() == ["billing"]
    with pytest.raises(FileExistsError, match="overwrite_output_dir"):
        clone(classifier).fit(THREE["text"], THREE["label"])
    classifier.fit(THREE["text"], THREE["label"].str.upper())
    assert classifier.checkpoint_ == str(tmp_path.resolve())
    assert classifier.predict(NEW[:1]).tolist() == ["BILLING"]
    del classifier
    gc.collect()
    assert load(tmp_path).labels == ["BILLING", "SIGN IN", "TRACK ORDER"]


@pytest.mark.parametrize(
    ("flags", "texts", "labels", "message"),
    [
        ({}, "One text", [0], "X is a single text"),
        ({}, [["a", "b"], ["c", "d"]], [0, 1], "one column of raw texts"),
        ({}, ["a", np.nan], [0, 1], "index 1 is nan, not a string"),
        ({}, ["a", "b", "c"], [0, 1], "3 texts and y has 2 labels"),
        ({}, ["a", "b"], [0.5, 1.5], "continuous"),
        ({}, ["a", "b"], [[0, 1], [1, 1]], "1d array"),
        ({}, ["a", "b"], [1, 1], "needs two or more"),
        ({"num_train_epoch": 1}, ["a", "b"], [0, 1], "Did you mean num_train_epochs"),
        ({"task": "regression"}, ["a", "b"], [0, 1], "takes no task"),
        ({"none_label": "other"}, ["a", "b"], [0, 1], "which y lacks"),
    ],
)
def test_bad_input_is_refused_with_the_cause(flags, texts, labels, message):
    with pytest.raises(ValueError, match=message):
        QuasiTreeClassifier(**flags).fit(texts, labels)
