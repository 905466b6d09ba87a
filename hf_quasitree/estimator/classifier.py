"""`QuasiTreeClassifier`, which is `train` and `load` as a scikit-learn estimator."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ..data.labels.cells import label_key, label_text
from ..serving.loading import load
from ..serving.text_model import TextModel
from ..storage.folders import our_files
from ..text.words import or_stand_in
from ..training.api import train
from .isolation import isolated

_NOT_FLAGS = ("data", "validation", "test", "task", "prepare_only")
_MADE_ON_DEMAND = ("_model", "_own_folder")


class QuasiTreeClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier of raw texts. It trains as `train` does, but prints nothing and keeps no folder.

    Args:
        flags: Any that `train` takes, such as `num_train_epochs=3`. A grid search can set each of them.

    Attributes:
        classes_: The labels in sorted order, of the type that `y` has.
        results_: What `train` returned: its own estimate of the model's accuracy, and its settings.
    """

    def __init__(self, **flags: Any) -> None:
        self.flags = flags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self.flags)

    def set_params(self, **flags: Any) -> QuasiTreeClassifier:
        self.flags = self.flags | flags
        return self

    def fit(self, X: Any, y: Any) -> QuasiTreeClassifier:
        """`X` is a list of texts, a Series or a table of one column. `y` has one label for each text."""
        texts = _as_texts(X)
        labels = column_or_1d(y)
        check_classification_targets(labels)
        if len(labels) != len(texts):
            raise ValueError(f"X has {len(texts):,} texts and y has {len(labels):,} labels. Give one label for each.")
        classes, numbers = np.unique(labels, return_inverse=True)
        names = _names_of(classes)
        rows = [{"text": text, "label": names[number]} for text, number in zip(texts, numbers, strict=True)]

        with isolated() as scratch:
            flags = self._training_flags(classes, names, scratch)
            results = train(rows, **flags)
            folder = Path(flags["output_dir"]).resolve()
            # The report stays behind, since it quotes the texts, and pickles travel.
            self._files = {name: (folder / name).read_bytes() for name in our_files(folder)}
        self._output_dir = folder if self.flags.get("output_dir") else None
        self._names = names
        self.classes_ = classes
        self.results_ = results
        for name in _MADE_ON_DEMAND:
            self.__dict__.pop(name, None)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """`[texts, classes]`, in the order of `classes_`."""
        check_is_fitted(self)
        keys = list(map(label_key, self._model.labels))
        columns = [keys.index(label_key(name)) for name in self._names]
        return self._model.predict_proba(_as_texts(X))[:, columns]

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest of `classes_` for each text."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def checkpoint_(self) -> str:
        """The model's folder, for `load`, `export` or `publish`.

        With no `output_dir`, and after pickling, it is written when first asked for, and removed with the estimator.
        """
        check_is_fitted(self)
        return str(self._output_dir or self._own_folder)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name not in _MADE_ON_DEMAND}
        return state | {"_output_dir": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags

    def _training_flags(self, classes: np.ndarray, names: list[str], scratch: Path) -> dict[str, Any]:
        given = {name: value for name, value in self.flags.items() if value is not None}
        for name in _NOT_FLAGS:
            if name in given:
                raise ValueError(f"QuasiTreeClassifier takes no {name}. Leave it out, or call hf_quasitree.train.")
        name_of = dict(zip(classes.tolist(), names, strict=True))
        if "none_label" in given:
            if given["none_label"] not in name_of:
                raise ValueError(f"none_label is {given['none_label']!r}, which y lacks. Add rows with that label.")
            given["none_label"] = name_of[given["none_label"]]
        if "labels" in given:
            if not isinstance(given["labels"], Mapping):
                raise ValueError("The classes are those of y. Leave labels out, or give a dict of their descriptions.")
            given["labels"] = {name: given["labels"].get(label, name) for label, name in name_of.items()}

        folder = Path(given.get("output_dir", scratch / "model"))
        holds_own_model = folder.resolve() == getattr(self, "_output_dir", None)
        defaults = {"labels": names, "output_dir": folder, "overwrite_output_dir": holds_own_model}
        return defaults | given | {"task": "classification"}

    @cached_property
    def _model(self) -> TextModel:
        with isolated() as scratch:
            self._write(scratch)
            return load(scratch, truncation=bool(self.flags.get("truncation")))

    @cached_property
    def _own_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="hf-quasitree-"))
        weakref.finalize(self, _remove, folder, os.getpid())
        self._write(folder)
        return folder

    def _write(self, folder: Path) -> None:
        for name, content in self._files.items():
            (folder / name).write_bytes(content)


def _as_texts(X: Any) -> list[str]:
    """A blank text is read as a full stop, since every row must have an answer."""
    if isinstance(X, str | bytes):
        raise ValueError("X is a single text. Give a list of texts.")
    cells = np.asarray(X if hasattr(X, "shape") else list(X), dtype=object)
    if cells.ndim > 1 and cells.shape[1:] != (1,):
        raise ValueError(f'X has the shape {cells.shape}. Give one column of raw texts, as in table["text"].')
    texts = cells.ravel().tolist()
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"The text at index {index} is {text!r:.40}, not a string. Drop or fill such rows.")
    return list(map(or_stand_in, texts))


def _names_of(classes: np.ndarray) -> list[str]:
    """What the checkpoint calls the classes. Training would merge "yes" and "Yes", so such names get their numbers."""
    if len(classes) < 2:
        raise ValueError(f"y has {len(classes)} class(es). A classifier needs two or more.")
    names = list(map(label_text, classes))
    keys = set(map(label_key, names))
    are_distinct = len(keys) == len(names) and "" not in keys
    return names if are_distinct else [f"{number}: {name}".strip() for number, name in enumerate(names)]


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked worker that ends must not take the folder from the others.
        shutil.rmtree(folder, ignore_errors=True)
