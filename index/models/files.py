"""Where a model's files lie once it has been prepared, and what they are called."""

from pathlib import Path

from index.core.sources import number_of

PREPARATION = 2  # raised when the prepared files change
MAX_TOKENS = 384  # of one text; the rest is not read
WEIGHTS = "model.safetensors"  # as downloaded
TOKENIZER = "tokenizer.json"
TOKENS = "tokens.npy"  # a vector for each token
POSITIONS = "positions.npy"  # a vector for each token type and position, if the model adds any
GRAPH = "model.onnx"
PREFIXES = "about.json"  # what the model expects before a query and before a passage


def identity_of(name: str) -> int:
    """Return a number that identifies a model. For a model in a folder, it changes when the weights are replaced."""
    weights = Path(name, WEIGHTS)
    modified = weights.stat().st_mtime_ns if weights.is_absolute() and weights.exists() else 0
    return number_of(PREPARATION, name, modified)


def prepared_folder(name: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_ASSETS_CACHE, "peer", f"{Path(name).name}-{identity_of(name):x}")
