"""Fetching a model and turning it into the files that Peer runs: `python -m index.models.prepare NAME FOLDER`.

It is a process of its own, so that the background peer never carries what it imports.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

from index.models.graph import encoder_graph
from index.models.library import ABOUT, GRAPH, POSITIONS, TOKENIZER, TOKENS, WEIGHTS

CONFIG, POOLING = "config.json", "1_Pooling/config.json"


def convert(name: str, source: Path, folder: Path) -> None:
    weights = {key.removeprefix("bert."): value for key, value in load_file(source / WEIGHTS).items()}
    shutil.copyfile(source / TOKENIZER, folder / TOKENIZER)
    if len(weights) == 1:
        np.save(folder / TOKENS, next(iter(weights.values())))
        return
    config = json.loads((source / CONFIG).read_bytes())
    if config.get("model_type") != "bert":
        raise ValueError(f"it is of the type {config.get('model_type')}, and Peer runs BERT and static models")
    weights = {key: value.astype(np.float32) for key, value in weights.items()}
    table = {part: weights[f"embeddings.{part}_embeddings.weight"] for part in ("word", "position", "token_type")}
    np.save(folder / TOKENS, table["word"].astype(np.float16))
    np.save(folder / POSITIONS, table["token_type"][:, None] + table["position"][None])
    pooling = json.loads((source / POOLING).read_bytes()) if (source / POOLING).exists() else {}
    first_token = bool(pooling.get("pooling_mode_cls_token"))
    (folder / GRAPH).write_bytes(encoder_graph(weights, config, first_token=first_token))
    prefixed = "e5" in Path(name).name.lower().split("-")  # that family is trained with them
    (folder / ABOUT).write_text(json.dumps({role: f"{role}: " * prefixed for role in ("query", "passage")}))


def prepare(name: str, folder: Path) -> None:
    """Leave the folder whole or absent."""
    source = Path(name)
    if not source.is_absolute():
        source = Path(snapshot_download(name, allow_patterns=[CONFIG, POOLING, WEIGHTS, TOKENIZER]))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as aside:
        (made := Path(aside, "model")).mkdir()
        convert(name, source, made)
        shutil.rmtree(folder, ignore_errors=True)
        made.rename(folder)


if __name__ == "__main__":
    try:
        prepare(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        print(str(error).strip().partition("\n")[0] or type(error).__name__)
        sys.exit(1)
