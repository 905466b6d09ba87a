"""From labels as they are written to a task, and to each label's value in that task."""
