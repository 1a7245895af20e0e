"""Roo Code: a folder for each task, in the storage of any editor that it runs in."""

from collections.abc import Iterator
from pathlib import Path

from peer.agents import Agent, wiring
from peer.agents.families import cline_tasks
from peer.agents.families.cline_tasks import Task
from peer.agents.kit import editors
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.whole_files import WholeFile, load_optional

_EXTENSION = "rooveterinaryinc.roo-cline"
_STORES = *editors.user_folders(editors.ALL, f"globalStorage/{_EXTENSION}"), "~/.vscode-mock/global-storage"


def read_task(path: Path, out: Transcript) -> None:
    cline_tasks.read_task(path, load_optional(_metadata_files(path)[0], Task) or Task(), out)


def _metadata_files(path: Path) -> list[Path]:
    return [path.with_name("history_item.json")]


def _custom_store(store: Path) -> Iterator[Path]:
    """Yield the folder that the editor's settings move the tasks to, if they do."""
    if store.name == _EXTENSION and store.is_dir():
        folder = wiring.setting(store.parents[1] / "settings.json", "roo-cline.customStoragePath")
        if isinstance(folder, str) and folder.startswith("/"):
            yield Path(folder)


WIRING = wiring.Wiring(
    home=_STORES,
    every_home=True,
    parts=(wiring.mcp("settings/mcp_settings.json"), wiring.guidance_block("~/.roo/rules/peer.md")),
    project_parts=(wiring.mcp(".roo/mcp.json"), wiring.guidance_block(".roo/rules/peer.md")),
    checked=wiring.Checked.DOCUMENTATION,
)

AGENT = Agent(
    name="roo",
    title="Roo Code",
    stores=_STORES,
    listed_stores=_custom_store,
    formats=(WholeFile(cline_tasks.PATTERN, read_task, companions=_metadata_files, shared_depth=1),),
    wiring=WIRING,
)
