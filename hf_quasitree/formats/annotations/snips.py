"""Snips' JSON, in which each intent lists its utterances, and each utterance is a list of chunks of text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any


def are_utterances(records: list[Any]) -> bool:
    def is_chunk(chunk: Any) -> bool:
        return isinstance(chunk, Mapping) and isinstance(chunk.get("text"), str)

    lists = [record.get("data") if isinstance(record, Mapping) else None for record in records]
    return all(isinstance(chunks, list) and all(map(is_chunk, chunks)) for chunks in lists)


def snips_records(lists: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    """A record for each utterance. `lists` has them by their path in the file: `NAME` or `intents.NAME.utterances`."""
    for path, utterances in lists.items():
        intent = path.removeprefix("intents.").removesuffix(".utterances")
        for utterance in utterances:
            text = ""
            slots = []
            for chunk in utterance["data"]:
                if label := chunk.get("slot_name") or chunk.get("entity"):
                    slots.append({"start": len(text), "end": len(text) + len(chunk["text"]), "label": label})
                text += chunk["text"]
            yield {"text": text, "intent": intent, "slots": slots}
