"""Write every generated part of the manual again, from the results files and the docstrings. It measures nothing."""

from __future__ import annotations

from . import classifiers, memory, own_data, pairs, reference, sentiment, serving, speed, tasks, trees


def main() -> None:
    for module in (classifiers, memory, own_data, pairs, reference, sentiment, serving, speed, tasks, trees):
        module.write_tables()


if __name__ == "__main__":
    main()
