"""Best paths and marginals of sequence models, under constraints."""

from featurelang.sparse.decoding.constraints import Constraints, NoPathError
from featurelang.sparse.decoding.decoders import WIDEST_BEAM, Decoder, Paths, ScoreDecoder

__all__ = ["WIDEST_BEAM", "Constraints", "Decoder", "NoPathError", "Paths", "ScoreDecoder"]
