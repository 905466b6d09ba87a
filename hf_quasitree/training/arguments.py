"""The flags of a training run, beside those of `TrainingArguments`."""

from dataclasses import dataclass, field
from typing import Any, Literal


def _flag(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass
class DataArguments:
    """Where the data is, and how it is parsed and encoded."""

    data: str | None = _flag(None, "A file, a folder, a Hub data set, `sample`, or what --prepare_only wrote.")
    dataset_config_name: str | None = _flag(None, "For custom: the subset of a Hub data set.")
    task: str | None = _flag(
        None, "sst: fine or binary. sick: entailment or relatedness. custom: auto, classification or regression."
    )
    train_file: str | None = _flag(None, "Takes the place of the training split of --data.")
    validation_file: str | None = _flag(None, "Takes the place of the validation split of --data.")
    test_file: str | None = _flag(None, "Takes the place of the test split of --data.")
    text_column: str | None = _flag(None, "The column of texts, if its name is unusual.")
    text_pair_column: str | None = _flag(None, "The column of second texts, if its name is unusual.")
    label_column: str | None = _flag(None, "The column of labels, if its name is unusual.")
    label_file: str | None = _flag(None, "For custom: a table of labels by sent_id, for a file of trees.")
    language: str | None = _flag(None, "The language's code. Default: detected for custom, else en.")
    tree: Literal["constituency", "dependency"] | None = _flag(None, "The kind of tree. The recipe has a default.")
    parser: str | None = _flag(
        None, "Makes the trees that the data lacks: stanza, spacy[:NAME_OR_PATH], builtin or balanced."
    )
    inference_parser: str | None = _flag(
        None, "The checkpoint's parser. Default: builtin for sst and for data with trees, else --parser."
    )
    distill_parser: bool = _flag(False, "Teach a builtin parser from --parser's trees, and save it in the checkpoint.")
    reparse: bool = _flag(False, "Ignore the data's own trees, and use --parser's.")
    vectors: str | None = _flag(None, "glove-6b, glove-840b, a file, spacy:NAME_OR_PATH, hub:MODEL or random.")
    vector_words: int = _flag(50_000, "How many of the vectors' most frequent words join the training words.")
    do_lower_case: bool = _flag(True, "Look words up in lower case.")
    max_train_samples: int | None = _flag(None, "Train on a fixed random subset of this size.")
    truncation: bool = _flag(False, "Cut texts that pass the length limits, rather than stop.")
    skip_bad_rows: bool = _flag(False, "Report and skip rows that cannot be read, rather than stop.")
    preprocessing_num_workers: int | None = _flag(None, "Processes that parse and encode. Default: all cores.")
    streaming: bool = _flag(False, "Read the encoded training rows in long runs through a shuffle buffer.")
    prepare_only: bool = _flag(False, "Write the encoded data, tokenizer and vectors to --output_dir, and stop.")
