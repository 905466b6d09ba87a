"""The flags that say where the data is and how to read it."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from ..tasks.heads import KINDS


def flag(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass(frozen=True)
class ReadingArguments:
    """What a user may say of a table, to any command. Whatever is left out is found from the table itself."""

    text_column: str | None = flag(None, "The column of texts, if its name is unusual.")
    text_pair_column: str | None = flag(None, "The column of second texts, if its name is unusual.")
    label_column: str | None = flag(None, "The column of labels, several 0/1 columns as a,b,c, or a CoNLL-U comment.")
    label_separator: str | None = flag(None, "What stands between the labels of a row that has several, such as |.")
    encoding: str | None = flag(None, "The encoding of text files, such as utf-8 or cp1252. Default: detected.")
    delimiter: str | None = flag(None, "The character between cells, or `tab`. Default: detected.")
    header: Literal["auto", "true", "false"] = flag("auto", "Whether a table's first row names its columns.")

    @classmethod
    def of(cls, flags: Any) -> "ReadingArguments":
        """From a command's parsed flags."""
        return cls(**{each.name: getattr(flags, each.name) for each in fields(cls) if hasattr(flags, each.name)})


@dataclass(frozen=True)
class DataArguments(ReadingArguments):
    """Where a run's data is, and how it is parsed and encoded."""

    data: str | None = flag(None, "A file, a folder, a Hub data set, `sample`, or what --prepare_only wrote.")
    dataset_config_name: str | None = flag(None, "For custom: the subset of a Hub data set.")
    task: str | None = flag(
        None, f"sst: fine, binary. sick: entailment, relatedness. custom: auto, {', '.join(KINDS)}."
    )
    train_file: str | None = flag(None, "Takes the place of the training split of --data.")
    validation_file: str | None = flag(None, "Takes the place of the validation split of --data.")
    test_file: str | None = flag(None, "Takes the place of the test split of --data.")
    label_file: str | None = flag(None, "For custom: a table of labels by sent_id, for a file of trees.")
    labels: list[str] | None = flag(
        None, "For custom: the classes' or intents' names, or a table of names and descriptions."
    )
    none_label: str | None = flag(None, "For custom: a class for texts that fit no other. It needs no rows.")
    language: str | None = flag(None, "The language's code. Default: detected for custom, else en.")
    tree: Literal["constituency", "dependency"] | None = flag(None, "The kind of tree. The recipe has a default.")
    parser: str | None = flag(
        None, "Makes the trees that the data lacks: stanza, spacy[:NAME_OR_PATH], builtin, chain or balanced."
    )
    inference_parser: str | None = flag(
        None, "The checkpoint's parser. Default: builtin for sst and for data with trees, else --parser."
    )
    distill_parser: bool = flag(False, "Teach a builtin parser from --parser's trees, and save it in the checkpoint.")
    reparse: bool = flag(False, "Ignore the data's own trees, and use --parser's.")
    vectors: str | None = flag(
        None,
        "glove-6b, glove-840b, a file, spacy:NAME_OR_PATH, hub:MODEL, random or, for any word in many languages, base.",
    )
    vector_words: int = flag(50_000, "How many of the vectors' most frequent words join the training words.")
    do_lower_case: bool = flag(True, "Look words up in lower case.")
    keep_rare_words: bool = flag(
        False, "Learn from words in under three texts too, which the model can then reveal. Default: for public data."
    )
    max_train_samples: int | None = flag(None, "Train on a fixed random subset of this size.")
    truncation: bool = flag(False, "Cut texts that pass the length limits, rather than stop.")
    skip_bad_rows: bool = flag(False, "Report and skip rows that cannot be read, rather than stop.")
    preprocessing_num_workers: int | None = flag(None, "Processes that parse and encode. Default: all cores.")
    streaming: bool = flag(False, "Read the encoded training rows in long runs through a shuffle buffer.")
    prepare_only: bool = flag(False, "Write the encoded data, tokenizer and vectors to --output_dir, and stop.")
