import json
from collections.abc import Iterator

from cli.output import Line, dim, view
from peer.config.operations import Config


@view
def config(result: Config) -> Iterator[Line]:
    if len(result.settings) > 1:
        yield dim(f"# {result.path}")
    for key, value in result.settings.items():
        yield f"{key} = {json.dumps(value, ensure_ascii=False)}"
