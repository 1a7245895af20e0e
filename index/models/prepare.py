"""Fetching a model and turning it into the files that Peer runs: `python -m index.models.prepare NAME FOLDER`.

It is a process of its own, so that its large imports never take up the background peer's memory.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors import deserialize

from index.models import bert, modern_bert
from index.models.files import GRAPH, POSITIONS, PREFIXES, TOKENIZER, TOKENS, WEIGHTS
from index.models.graph import GraphBuilder
from index.models.library import REVISIONS

CONFIG, POOLING = "config.json", "1_Pooling/config.json"
BASE_MODEL = re.compile(r"^(?:bert|roberta|model)\.")  # the prefix of an encoder's weights inside a larger model
FLOATS = {"F32": np.float32, "F16": np.float16, "BF16": ml_dtypes.bfloat16}


def _floats(tensor: dict[str, Any]) -> NDArray[np.float32]:
    return np.frombuffer(tensor["data"], FLOATS[tensor["dtype"]]).astype(np.float32).reshape(tensor["shape"])


def convert(name: str, source: Path, folder: Path) -> None:
    """Write the prepared files into `folder`, from the downloaded ones in `source`."""
    stored = deserialize((source / WEIGHTS).read_bytes())  # type: ignore[no-untyped-call]
    weights = {BASE_MODEL.sub("", key): _floats(tensor) for key, tensor in stored if tensor["dtype"] in FLOATS}
    shutil.copyfile(source / TOKENIZER, folder / TOKENIZER)
    if len(weights) == 1:  # a static model has only its tokens' vectors
        np.save(folder / TOKENS, next(iter(weights.values())))
        return
    graph = GraphBuilder(weights, json.loads((source / CONFIG).read_bytes()))
    pooling = json.loads((source / POOLING).read_bytes()) if (source / POOLING).exists() else {}
    first_token = bool(pooling.get("pooling_mode_cls_token"))
    match graph.config.get("model_type"):
        case "modernbert":
            tokens = weights[modern_bert.TOKENS]
            result = modern_bert.encode(graph, first_token=first_token)
        case "bert" | "roberta" | "xlm-roberta":
            tokens = weights[bert.TOKENS]
            result = bert.encode(graph, first_token=first_token)
            np.save(folder / POSITIONS, bert.positions(graph))
        case other:
            raise ValueError(f"it is of the type {other}, and Peer runs BERT, RoBERTa, ModernBERT and static models")
    np.save(folder / TOKENS, tokens.astype(np.float16))
    (folder / GRAPH).write_bytes(graph.serialised(result))
    prefixes = {"query": "", "passage": ""}
    if "e5" in Path(name).name.lower().split("-"):  # the E5 models are trained with these
        prefixes = {"query": "query: ", "passage": "passage: "}
    (folder / PREFIXES).write_text(json.dumps(prefixes))


def prepare(name: str, folder: Path) -> None:
    """Download a model unless it is a local folder, and convert it. `folder` is never left half written."""
    source = Path(name)
    if not source.is_absolute():
        wanted = [CONFIG, POOLING, WEIGHTS, TOKENIZER]
        source = Path(snapshot_download(name, revision=REVISIONS.get(name), allow_patterns=wanted, token=False))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        converted = Path(temporary, "model")
        converted.mkdir()
        convert(name, source, converted)
        shutil.rmtree(folder, ignore_errors=True)
        converted.rename(folder)


if __name__ == "__main__":
    try:
        prepare(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        print(str(error).strip().partition("\n")[0] or type(error).__name__)
        sys.exit(1)
