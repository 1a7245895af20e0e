"""The benchmarks' histories, indexed in this process and kept in a folder, so that their vectors are made only once."""

import asyncio
import hashlib
import sqlite3
from pathlib import Path

import numpy as np

from index.core.scope import UNRESTRICTED
from index.models.library import DEFAULT, Models
from index.reader.index import Index
from index.reader.texts import Texts
from index.reader.view import IndexView
from index.vectors.backfill import Backfill
from tests.bench.tools import Peer
from tests.support.machines import PEER
from tests.support.memory import IndexedLog, session

KINDS = {"user": "prompt", "assistant": "reply"}


class CachingEmbedder:
    """Keeps the default embedder's vectors in a file. LongMemEval's alone take an hour to make."""

    batch_size = 500

    def __init__(self, path):
        self.embedder = Models(DEFAULT).embedder
        assert self.embedder, "Fetch the models first, with `peer index --vectors`."
        self.db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        self.db.execute("CREATE TABLE IF NOT EXISTS v (k BLOB PRIMARY KEY, v BLOB)")

    def embed(self, texts, *, is_query=False):
        if is_query:
            return self.embedder.embed(texts, is_query=True)
        return np.array([self._vector(text) for text in texts], np.float32)

    def _vector(self, text):
        key = hashlib.md5(f"{Path(DEFAULT).name}{text}".encode(), usedforsecurity=False).digest()
        if row := self.db.execute("SELECT v FROM v WHERE k = ?", (key,)).fetchone():
            return np.frombuffer(row[0], np.float16)
        vector = self.embedder.embed([text])[0].astype(np.float16)
        self.db.execute("REPLACE INTO v VALUES (?, ?)", (key, vector.tobytes()))
        return vector


class Histories:
    def __init__(self, folder):
        self.folder = folder.absolute()
        folder.mkdir(parents=True, exist_ok=True)
        self.models = Models(DEFAULT)
        self.models._loaded[DEFAULT] = CachingEmbedder(folder / "vectors.db")

    def view(self, name, case):
        """Return a view of a case's history, which is indexed first unless the folder has it."""
        data = self.folder / name / ".peer"
        is_new = not data.exists()
        if is_new and case.chats:
            asyncio.run(_index_chats(case.chats, data))
        elif is_new:
            with Peer(PEER, data.parent) as peer:
                case.write(peer.home)
                peer.run("index", env={"PEER_MODEL": "none"})
        index = Index.open(data / "index", data / "log.db", self.models)
        view = IndexView(index, UNRESTRICTED)
        if is_new:
            tables = sqlite3.connect(index.folder / "tables.db")
            backfill = Backfill(tables, index.folder, self.models, lambda: Texts(view).message)
            while backfill.step():
                pass
            tables.close()
        return view


async def _index_chats(chats, folder):
    memory = await IndexedLog.open(folder)
    drafts = []
    for name, start, turns in chats:
        steps = [(KINDS[role], text.strip()) for role, text in turns]
        drafts.append(session(name, steps, time=int(start.timestamp() * 1000)))
    await memory.add(*drafts)
    await memory.close()
