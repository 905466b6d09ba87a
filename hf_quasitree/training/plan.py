"""The old names, until their last importers have switched to `settings`."""

from .settings import Settings

make_plan = Settings.from_command_line
