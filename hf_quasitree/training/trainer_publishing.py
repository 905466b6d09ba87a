"""The part of `QuasiTreeTrainer` that speaks to the Hub."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from transformers import Trainer

from ..hub.publishing import create_repo, publish


class PublishingTrainer(Trainer):
    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        if self.is_world_process_zero():
            settings, self.push_in_progress = self.args, None
            repo = settings.hub_model_id or Path(settings.output_dir).absolute().name
            private = settings.hub_private_repo if private is None else private
            self.hub_model_id = create_repo(repo, private=private, token=token or settings.hub_token)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **_: Any,
    ) -> Any:
        """Save, and publish as `hf-quasitree publish` does. The stock method uploads local paths and the token."""
        self.save_model(_internal_call=True)
        if not self.is_world_process_zero():
            return None
        self.init_hf_repo(token, private)
        commit: dict[str, Any] = {"commit_message": commit_message, "revision": revision or self.args.hub_revision}
        return publish(self.args.output_dir, self.hub_model_id, token=token or self.args.hub_token, **commit)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        """Only finished models go up."""
