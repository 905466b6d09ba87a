"""Putting a checkpoint on the Hub."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import huggingface_hub

from ..models.processing_quasitree import QuasiTreeProcessor
from ..serving.with_torch import TorchModel
from ..storage.downloads import brief
from ..storage.folders import RESULTS
from .cards import card_for_repo


@contextmanager
def staged(folder: str | Path, repo: str, *, license: str | None = None, language: str | None = None) -> Iterator[Path]:
    """A temporary folder of all that goes up. The checkpoint is loaded and saved afresh, so that a broken one is
    refused, and nothing else that lies beside it can go along."""
    huggingface_hub.utils.validate_repo_id(repo)
    if not Path(folder).is_dir():
        raise FileNotFoundError(f"{folder} is not a folder. Name a training's --output_dir.")
    checkpoint = TorchModel.load(folder, device="cpu")
    with tempfile.TemporaryDirectory() as name:
        stage = Path(name)
        checkpoint.model.save_pretrained(stage)
        QuasiTreeProcessor(checkpoint.tokenizer).save_pretrained(stage)
        if Path(folder, RESULTS).exists():
            shutil.copy(Path(folder, RESULTS), stage)
        card = card_for_repo(
            Path(folder),
            repo,
            pairs=checkpoint.pairs,
            kind=checkpoint.heads.kind if checkpoint._heads else None,
            license=license,
            language=language,
        )
        card.save(stage / "README.md")
        yield stage


def create_repo(repo: str, *, private: bool | None, token: str | None) -> str:
    """Returns its id, with the owner. `private` is refused for a public repo that exists, which would stay public."""
    _require_token(repo, token)
    api = huggingface_hub.HfApi(token=token)
    with _explained(repo):
        repo = api.create_repo(repo, private=private, exist_ok=True).repo_id
        is_exposed = private and not api.model_info(repo).private
    if is_exposed:
        raise ValueError(f"{repo} exists and is public. Make it private in its settings, or choose another name.")
    return repo


def publish(
    folder: str | Path,
    repo: str,
    *,
    private: bool | None = None,
    token: str | None = None,
    license: str | None = None,
    language: str | None = None,
    **commit: Any,
) -> Any:
    """In one commit, which `commit` describes as for `create_commit`. Returns its `CommitInfo`."""
    with staged(folder, repo, license=license, language=language) as stage:
        _require_token(repo, token)
        with _explained(repo):  # The upload would check the card too, but only once an empty repo has been made.
            huggingface_hub.ModelCard.load(stage / "README.md").validate()
        if (full_name := create_repo(repo, private=private, token=token)) != repo:
            card = stage / "README.md"
            card.write_bytes(card.read_bytes().replace(f'model="{repo}"'.encode(), f'model="{full_name}"'.encode()))
        files = [huggingface_hub.CommitOperationAdd(file.name, file) for file in sorted(stage.iterdir())]
        commit["commit_message"] = commit.get("commit_message") or "Upload model"
        with _explained(repo):  # `upload_folder` may make several commits of so many files.
            return huggingface_hub.HfApi(token=token).create_commit(full_name, files, **commit)


def _require_token(repo: str, token: str | None) -> None:
    if not (token or huggingface_hub.get_token()):
        raise OSError(f"Publishing {repo} needs a Hub token. Run `hf auth login`, or set HF_TOKEN.")


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client's HTTP library, and so its errors, change between releases.
        was_refused = getattr(getattr(error, "response", None), "status_code", None) in (401, 403)
        remedy = "Use a token that may write there" if was_refused else "Check the connection and the metadata"
        reason = getattr(error, "server_message", None) or brief(error)
        raise OSError(
            f"{repo} was not published ({reason}). Nothing local has changed. {remedy}, and try again."
        ) from error
