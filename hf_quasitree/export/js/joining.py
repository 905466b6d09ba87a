"""Joining the files of `module/` into the one `index.js` that an export has."""

from __future__ import annotations

import re
from pathlib import Path

SOURCE = Path(__file__).with_name("module")
_PARTS = (
    *("model", "weights", "segmenting", "markup", "words", "vocabulary"),
    *("word_cache", "word_encoder", "chain_encoder", "linear_path", "text_head", "tasks", "span_head"),
    *("arithmetic", "simd", "assembler", "kernels"),
)
"""The files of `module/`, in the order in which `index.js` has them."""
_IMPORT = re.compile(r'(?m)^(?:/\*\* @)?import \{[^}]*\} from "\./(?!index\.js)\w+\.js"(?:;| \*/)\n')
_TYPES_IMPORT = re.compile(r'(?m)^/\*\* @import \{([^}]*)\} from "\./index\.js" \*/\n')


def joined_module() -> str:
    """All of `module/` as one file, which exports only what `model.js` does."""
    parts = []
    types: set[str] = set()
    for name in _PARTS:
        code = _IMPORT.sub("", (SOURCE / f"{name}.js").read_text(encoding="utf-8"))
        for names in _TYPES_IMPORT.findall(code):
            types.update(names.replace(",", " ").split())
        code = re.sub(r"\n{3,}", "\n\n", _TYPES_IMPORT.sub("", code))
        parts.append(code if name == "model" else re.sub(r"(?m)^export ", "", code))
    return "\n".join([f'/** @import {{ {", ".join(sorted(types))} }} from "./index.js" */\n', *parts])
