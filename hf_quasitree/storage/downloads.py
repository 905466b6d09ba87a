"""Downloads from the Hub that use the cache when offline, and otherwise fail within seconds."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

import huggingface_hub

logger = logging.getLogger(__name__)

CONVERTED = "refs/convert/parquet"
"""The branch on which the Hub keeps a Parquet copy of every data set."""
_TIMEOUT = 5
_OFFLINE_REMEDY = (
    "To train offline, give --data FOLDER (or --data sample), --vectors FILE (or random) "
    "and --parser spacy, builtin or balanced."
)


def load_hub_dataset(repo: str, **options: Any) -> Any:
    import datasets

    try:
        huggingface_hub.HfApi().dataset_info(repo, timeout=_TIMEOUT)
    except Exception as error:  # The client's HTTP library, and so its errors, change between releases.
        was_offline = datasets.config.HF_HUB_OFFLINE
        datasets.config.HF_HUB_OFFLINE = True  # `datasets` would otherwise retry for minutes.
        try:
            return _load_dataset(repo, options)
        except OSError:
            raise OSError(
                f"{repo} is no local folder, and could not be fetched ({brief(error)}). {_OFFLINE_REMEDY}"
            ) from error
        finally:
            datasets.config.HF_HUB_OFFLINE = was_offline
    return _load_dataset(repo, options)


def _load_dataset(repo: str, options: dict[str, Any]) -> Any:
    import datasets

    try:
        return datasets.load_dataset(repo, **options)
    except RuntimeError as error:
        if "scripts are no longer supported" not in str(error):
            raise
    if not options.get("name"):  # The copy has a folder for each subset, and `load_dataset` would merge them.
        files = huggingface_hub.list_repo_files(repo, revision=CONVERTED, repo_type="dataset")
        subsets = sorted({file.partition("/")[0] for file in files if file.endswith(".parquet")})
        if len(subsets) > 1:
            raise ValueError(f"{repo} has the subsets {', '.join(subsets)}. Choose one with --dataset_config_name.")
    return datasets.load_dataset(repo, revision=CONVERTED, data_dir=options.get("name"))


def download_file(repo: str, name: str, **options: Any) -> Path:
    """The file's place in the cache. If it must be fetched, its size is printed first."""
    cached = huggingface_hub.try_to_load_from_cache(repo, name, **options)
    if isinstance(cached, str):
        return Path(cached)
    size = _size(repo, name, **options)
    logger.warning(f"Downloading {name} from {repo}, once: {max(size / 1e6, 1):,.0f} MB.")
    return Path(huggingface_hub.hf_hub_download(repo, name, **options))


def check_model(name: str) -> None:
    """Fail now if a model is neither here nor to be had."""
    if Path(name).is_dir():
        return
    is_cached = isinstance(huggingface_hub.try_to_load_from_cache(name, "config.json"), str)
    if not is_cached:
        _size(name, "config.json")


def _size(repo: str, name: str, **options: Any) -> int:
    url = huggingface_hub.hf_hub_url(repo, name, **options)
    try:
        return huggingface_hub.get_hf_file_metadata(url, timeout=_TIMEOUT).size or 0
    except Exception as error:  # The client's errors change between releases.
        raise OSError(
            f"{name} could not be fetched from {repo} on the Hub ({brief(error)}). {_OFFLINE_REMEDY}"
        ) from error


def brief(error: Exception) -> str:
    """The start of the error's first line, or its type if it has no message."""
    return str(error).strip().partition("\n")[0][:120] or type(error).__name__


def repo_file(repo: str, name: str) -> Path:
    """A file of a model on the Hub. Raises FileNotFoundError if the repo has none, or cannot be reached."""
    try:
        return Path(huggingface_hub.hf_hub_download(repo, name))
    except huggingface_hub.errors.EntryNotFoundError as error:
        raise FileNotFoundError(f"{repo} has no {name}.") from error
