"""Four real machines in this process: one person's laptop and desktop, a teammate's and an employer's."""

import os
import re
import shutil

import zstandard

from crdt.membership import admission, missing_cards
from peer.capture.service import Capture
from peer.memory.erasure.service import Erasure
from peer.memory.relay import Relay
from peer.memory.spaces import Spaces
from tests.promises.model import OWNERS, Project
from tests.support.conversations import git, repository
from tests.support.households import bodies, exchange
from tests.support.inprocess import Local
from tests.support.logs import pair

SHOP = Project("shop", "github.com/acme/shop")
API = Project("api", "github.com/acme/api")
RIVAL = Project("rival", "github.com/rival/shop")  # it has the same commits as the shop
HOBBY = Project("hobby", "github.com/me/hobby")
CLIENT = Project("client", "github.com/client/portal")
DIARY = Project("diary")
REPOSITORIES = SHOP, API, RIVAL, HOBBY, CLIENT, DIARY
MARKER = re.compile(r"zq\d+qz")


def make_templates(folder):
    """Make a repository for each project. Copying one is much faster than cloning it."""
    for project in REPOSITORIES:
        if project is RIVAL:
            shutil.copytree(folder / SHOP.name, folder / RIVAL.name)
            git(folder / RIVAL.name, "remote", "set-url", "origin", f"https://{RIVAL.remote}.git")
        else:
            repository(folder / project.name, project.remote)
            shutil.rmtree(folder / project.name / ".git/hooks", ignore_errors=True)
    return folder


class World:
    """Only the machine in use has its projects on the disk, so that no machine can look at another's."""

    def __init__(self, root, templates):
        self.machines = {}
        self._root = root
        self._templates = templates
        self._in_use = None

    async def open(self, model):
        for name in OWNERS:
            (self._root / name / ".away").mkdir(parents=True)
            self.machines[name] = await Local.open(self._root / name)
            if model.excluded:
                remotes = [project.remote for project in model.excluded]
                self.machines[name].configure(f"[capture]\nexclude = {remotes}\n")
        await pair(self.machines["laptop"].log, self.machines["desktop"].log)
        for space, founder in ("team", "laptop"), ("corp", "work"):
            await self._found(space, founder, sorted(model.members[space] - {founder}))

    async def _found(self, name, founder, members):
        await self.run(founder, "space create", name)
        log = self.machines[founder].log
        space = self.machines[founder].machine.service(Spaces).named(name)
        for member in members:
            joining = self.machines[member].log
            await log.append([admission(joining.me, space, admin=OWNERS[member] == OWNERS[founder])])
            await joining.accept(log.proof(space))
            await joining.append(missing_cards(joining))

    async def close(self):
        for local in self.machines.values():
            await local.machine.close()

    def use(self, name):
        if name != self._in_use:
            if self._in_use:
                (self._root / self._in_use / "code").rename(self._root / self._in_use / ".away")
            (self._root / name / ".away").rename(self._root / name / "code")
            self._in_use = name
        os.environ["HOME"] = str(self._root / name)
        return self.machines[name]

    def path(self, folder):
        return self.use(folder.machine).home / "code" / folder.name

    def create(self, folder):
        if folder.project.is_repository:
            shutil.copytree(self._templates / folder.project.name, self.path(folder), copy_function=shutil.copyfile)
        else:
            self.path(folder).mkdir()
            (self.path(folder) / "README.md").write_text("Letters\n")

    async def run(self, name, line, *words):
        return await self.use(name)(line, *words)

    async def capture(self, name):
        await self.use(name).machine.service(Capture).catch_up()

    async def sync(self, one, other):
        """Sync two machines, and let each do what its background peer would then do."""
        await exchange(self.machines[one], self.machines[other])
        if OWNERS[one] == OWNERS[other]:
            for name in one, other:
                await self.use(name).machine.service(Relay).serve()
        for name in one, other:
            if self.machines[name].log.erasers.by_subject:
                await self.use(name).machine.service(Erasure).enforce()

    def stored(self, name):
        """Return the markers in a machine's log and its quarantine."""
        local = self.machines[name]
        quarantined = [zstandard.decompress(entry.body) for entry in local.log.store.quarantined()]
        return set(MARKER.findall(b" ".join(bodies(local) + quarantined).decode("latin-1")))

    async def shown(self, name, line, *words):
        """Return the markers in what a command gives."""
        return set(MARKER.findall(str(await self.run(name, line, *words))))
