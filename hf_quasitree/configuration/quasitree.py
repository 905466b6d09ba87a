"""The config of the chain encoder and of the three tree encoders."""

from typing import Annotated, Any, Literal

from ..encoder_names import CHAIN, CHAIN_AS_A_TREE, ONLY_FOR_TREES
from .base import Count, Flag, Names, Number, Scale, SentenceModelConfig, Size, Weight

Window = Annotated[int, "0 or an odd whole number", lambda value: value == 0 or (value > 0 and value % 2 == 1)]

_CHAIN_MLP_SIZE = 256
_NEEDS = [
    ("tags_words", "pooling", "weighted"),
    ("tags_words", "tree", "dependency"),
    ("tags_words", "pairs", False),
    ("num_relations", "tree", "dependency"),
    ("relation_embedding_size", "tree", "dependency"),
    ("exact_match_size", "pairs", True),
    ("alignment", "pairs", True),
    ("word_mlp_size", "tree", "dependency"),
    ("word_window", "word_mlp_size", 0),
    ("shared_dropout", "word_mlp_size", 0),
    ("bidirectional", "tree", "dependency"),
    ("bidirectional", "num_relations", 0),
]
"""A field, and the value that another must have if that field is switched on."""


class QuasiTreeConfig(SentenceModelConfig):
    """The defaults are a one-layer Quasi-TreeLSTM. `SentenceModelConfig` has the fields that MCSM shares.

    Args:
        encoder: "chain" is the default model's, which reads the words in order. Its sizes are `embedding_size`,
            `ngram_size`, `word_mlp_size`, `hidden_size` and `sentence_size`, and it refuses the fields that shape a
            tree encoder. The other three are tree encoders.
        tree: Binary constituency trees with the words at the leaves, or dependency trees.
        hidden_size: The width of each node's state.
        num_hidden_layers: Layers after the first are residual.
        layer_norm: Normalise the input of each layer after the first, and the final states.
        top_down: Before each layer after the first, pass context from the root down.
        inner_nodes: The input of a constituency node that has no word: one learned vector, a random vector (fixed in
            evaluation), zeros, or the mean of its words.
        num_relations: How many of the most frequent dependency relations have child weights of their own.
        relation_embedding_size: The width of an input feature for the dependency relation. 0 leaves it out.
        word_mlp_size: Before the layers, project each word alone to `hidden_size`, with an MLP of this width beside
            the projection. The result is also added to the last layer's states. 0 leaves it out of a tree encoder,
            and means 256 for the chain.
        bidirectional: Half of each layer's channels read the nodes backwards, and both run on across sentences.
        word_window: Before the layers, project each word to `hidden_size` and convolve so many words in reading order.
            The result is also added to the last layer's states. 0 leaves it out.
        pooling: A subtree's vector is its root's state, the maximum over its nodes, or that maximum in several
            slots: top, lower left and lower right for constituency, `num_slots` runs of words for dependency.
            A text's is then the mean over its sentences. "weighted" pools the whole text, with learned weights.
        sentence_size: With weighted pooling, the width of the sentence embedding.
        num_slots: See `pooling`.
        pairs: Whether a row is two texts.
        shared_dropout: `embedding_dropout` drops the same channels in all the words of a row, so that a word looks the
            same in both texts of a pair.
        phrase_labels: Whether the model learned the labels of phrases. `explain` then shows its tree.
        text_loss_weight: With `node_labels`, the weight of a further loss on the whole text's label.
        tags_words: Whether the model is a tagger. Its labels are then the tags of words.
        intents: A tagger's classes for the whole text. The calibration and off-topic fields are about these.
        tagger_window: How many words' states a tagger reads for one tag.
        tagger_size: The width of a tagger's hidden layer.
        span_scale: Calibration: a span's log-odds are multiplied by this. Further training removes it, and the next.
        span_offset: Calibration: this is then added.
    """

    model_type = "quasitree"
    _code_file = __file__

    encoder: Literal["chain", "quasi", "treelstm", "tbcnn"] = "quasi"
    tree: Literal["constituency", "dependency"] = "constituency"
    hidden_size: Size = 300
    num_hidden_layers: Size = 1
    layer_norm: Flag = False
    top_down: Flag = False
    inner_nodes: Literal["learned", "random", "zero", "mean"] = "learned"
    num_relations: Count = 0
    relation_embedding_size: Count = 0
    word_mlp_size: Count = 0
    bidirectional: Flag = False
    word_window: Window = 0
    pooling: Literal["root", "max", "slots", "weighted"] = "root"
    sentence_size: Size = 384
    num_slots: Size = 2
    pairs: Flag = False
    shared_dropout: Flag = False
    phrase_labels: Flag = False
    text_loss_weight: Weight = 0.0
    tags_words: Flag = False
    intents: Names = None
    tagger_window: Window = 5
    tagger_size: Size = 192
    span_scale: Scale = 1.0
    span_offset: Number = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        self.auto_map["AutoModelForTokenClassification"] = "modeling_quasitree.QuasiTreeForTokenClassification"
        if self.encoder == CHAIN:
            self._fill_in_the_chain()
        self.check_combination()

    def to_dict(self) -> dict[str, Any]:
        fields = super().to_dict()
        left_out = ONLY_FOR_TREES if self.encoder == CHAIN else ()
        return {name: value for name, value in fields.items() if name not in left_out}

    def _fill_in_the_chain(self) -> None:
        """Gives the tree encoders' fields the values that describe a chain, so that any code may read them."""
        for name, value in CHAIN_AS_A_TREE.items():
            if getattr(self, name) == getattr(QuasiTreeConfig, name):
                setattr(self, name, value)
        self.word_mlp_size = self.word_mlp_size or _CHAIN_MLP_SIZE

    def check_combination(self) -> None:
        """Raises if the fields, each valid alone, do not go together."""
        for name, value in CHAIN_AS_A_TREE.items() if self.encoder == CHAIN else ():
            if getattr(self, name) != value:
                raise ValueError(f"{name}={getattr(self, name)!r} is for a tree encoder, such as encoder='quasi'.")
        for name, other, value in _NEEDS:
            if getattr(self, name) and getattr(self, other) != value:
                raise ValueError(f"{name}={getattr(self, name)} needs {other}={value!r}.")
        if self.bidirectional and self.encoder not in (CHAIN, "quasi"):
            raise ValueError("bidirectional=True needs encoder='quasi'.")
        if self.num_relations and self.encoder == "treelstm":
            raise ValueError("num_relations is for the quasi and tbcnn encoders. Use relation_embedding_size instead.")
        if self.bidirectional and self.hidden_size % 2:
            raise ValueError(f"hidden_size is {self.hidden_size}; it must be even, since each direction takes half.")
        if self.top_down and self.num_hidden_layers == 1:
            raise ValueError("top_down runs between layers, so it needs num_hidden_layers of 2 or more.")

    @property
    def projection_dim(self) -> int:
        """The width of a single text's `pooler_output`, under the name that Sentence Transformers looks for."""
        if self.pooling == "slots":
            return self.hidden_size * (3 if self.tree == "constituency" else self.num_slots)
        return self.sentence_size if self.pooling == "weighted" else self.hidden_size

    @property
    def uses_relations(self) -> bool:
        return bool(self.num_relations or self.relation_embedding_size)
