"""The config of MCSM and its ablations."""

from typing import Annotated, Literal

from .base import Count, Flag, Matching, SentenceModelConfig, Size

Window = Annotated[int, "an odd whole number", lambda value: value > 0 and value % 2 == 1]
Decay = Annotated[float | int, "a number above 0, up to 1", lambda value: 0 < value <= 1]


class MCSMConfig(SentenceModelConfig):
    """The defaults are the published model. `SentenceModelConfig` has the fields that the tree encoders share.

    Args:
        phrase_size: The width of the feature "this word is in a noun chunk". 0 leaves it out.
        position_size: The width of the position feature. 0 leaves it out.
        max_position_embeddings: Later words share the last position's vector.
        hidden_size: The width to which the features are projected. 0 keeps them as they are, as published.
        num_hidden_layers: Encoder blocks. With `alignment` they are residual, and each is followed by an alignment.
        encoder: The gated pair of convolutions, or an ablation: one plain convolution, or a BiLSTM.
        window: Words that a convolution sees.
        share_convolutions: Whether both questions use the same convolutions.
        share_gate: Whether both use the same matrix in the gate.
        bounded_gate: The gate is sigmoid(W x), rather than the published W sigmoid(x).
        dropout_decay: The keep probability of the word and output dropouts is scaled by this every 10,000 steps.
    """

    model_type = "mcsm"
    _code_file = __file__

    freeze_embeddings: Flag = True
    phrase_size: Count = 300
    exact_match_size: Count = 100
    position_size: Count = 50
    max_position_embeddings: Size = 256
    hidden_size: Count = 0
    num_hidden_layers: Size = 1
    encoder: Literal["gated", "cnn", "bilstm"] = "gated"
    window: Window = 5
    share_convolutions: Flag = True
    share_gate: Flag = True
    bounded_gate: Flag = False
    dropout_decay: Decay = 0.997
    matching: Matching = "product"

    @property
    def pairs(self) -> bool:
        return True
