"""What `load` gives, on the engine or on torch: a `TextModel` that also takes Arrow, and travels to workers."""

from __future__ import annotations

import hashlib
import pickle
from typing import Any

from ..tasks.task import Answer
from ..text.tree import Tree
from .arrow_tables import texts_of, with_answers
from .streams import Question
from .text_model import TextModel

_REMEMBERED_MODELS = 4
_arrived: dict[bytes, LoadedModel] = {}


class LoadedModel(TextModel):
    """Threads may share it. It pickles, weights and all, so processes may each have a copy."""

    @property
    def _vocabulary(self) -> Any:
        raise NotImplementedError

    def _warm_up(self) -> None:
        """Loads the compiled code now: not in a first request, nor in a thread while another one forks."""
        use = self.predict if self._heads else self.embed
        use([(self._shortest_text(),) * (1 + self.pairs)])

    def _shortest_text(self) -> str | Tree:
        return Tree.from_heads(["a"], [0], ["root"], noun_chunks=[False])  # A tree needs no parser.

    def predict_table(
        self, table: Any, text_column: str = "text", min_score: float | None = None, text_pair_column: str = "text_pair"
    ) -> Any:
        """An Arrow table or record batch, with the answers' fields and `error` as further columns.

        Their types are the same for every batch. A bad row gets an `error` and no answer. If the table has one of those
        names already, they all start with `predicted_`.
        """
        self.heads.check_min_score(min_score)
        table = getattr(table, "pa_table", table)  # `datasets` wraps it.
        if not hasattr(table, "append_column"):
            kind = type(table).__name__
            raise TypeError(f'table is a {kind}. Give an Arrow table, as Ray does with batch_format="pyarrow".')
        columns = [texts_of(table, name) for name in (text_column, text_pair_column)[: 1 + self.pairs]]
        size = self._chunk_size(len(table), columns[0].nbytes)

        def answer(start: int) -> list[Answer | str]:
            return self._answer_columns([column[start : start + size] for column in columns], min_score)

        chunks = self._for_each(answer, range(0, len(table), size))
        results = [result for chunk in chunks for result in chunk]
        return with_answers(table, self.heads.answer_fields, results)

    def _answer_columns(self, columns: list[Any], min_score: float | None) -> list[Answer | str]:
        rows = zip(*(column.fill_null("").to_pylist() for column in columns), strict=True)
        return Question(self, min_score).ask(list(rows))

    def __reduce__(self) -> tuple[Any, ...]:
        """Ray sends it anew with every task. A process that has it already keeps its copy, with its cached words."""
        content = pickle.dumps((type(self), vars(self)))
        return _arrive, (hashlib.sha1(content, usedforsecurity=False).digest(), content)


def _arrive(digest: bytes, content: bytes) -> LoadedModel:
    if (model := _arrived.get(digest)) is None:
        kind, state = pickle.loads(content)
        vars(model := object.__new__(kind)).update(state)
        if len(_arrived) >= _REMEMBERED_MODELS:
            _arrived.clear()
        _arrived[digest] = model
    return model
