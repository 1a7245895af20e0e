"""Random human acts on four real machines, checked against a model of where each text may and must be.

Run seeds FIRST to LAST with `python -m tests.promises.seeds FIRST LAST`. It prints the acts of each seed that fails.
"""

import asyncio
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest

from peer.memory import places
from tests.promises import command_acts, session_acts
from tests.promises.model import LOCAL, OWNERS
from tests.promises.story import Story
from tests.promises.world import API, CLIENT, DIARY, HOBBY, SHOP, World, make_templates

ACTS_PER_SEED = 24
RAM_FOLDER = "/dev/shm"
MACHINE_WEIGHTS = {"laptop": 10, "desktop": 7, "mate": 1, "work": 1}
SESSION_ACTS = {
    session_acts.start: 10,
    session_acts.ask: 10,
    session_acts.go_on: 5,
    session_acts.delegate: 4,
    session_acts.summarise: 4,
    session_acts.clone: 3,
    session_acts.rename: 2,
    session_acts.delete: 2,
    session_acts.fork: 3,
    session_acts.copy_transcript: 2,
    session_acts.truncate: 2,
}
COMMAND_ACTS = {
    command_acts.assign: 10,
    command_acts.unassign: 1,
    command_acts.withdraw: 4,
    command_acts.remember: 3,
    command_acts.edit: 3,
    command_acts.promote: 2,
    command_acts.save: 2,
    command_acts.forget: 3,
    command_acts.depart: 1,
    command_acts.sync: 8,
    command_acts.settle: 3,
}
FIRST_PROJECTS = {"laptop": (SHOP, API, HOBBY, DIARY), "desktop": (SHOP, API, HOBBY), "mate": (SHOP,), "work": (API,)}
FIRST_RULES = {"laptop": {SHOP: "team", API: "corp", DIARY: LOCAL}, "mate": {SHOP: "team"}, "work": {API: "corp"}}


async def _begin(story):
    """Give each machine some projects, and most of the rules that their owners would want."""
    await story.world.open(story.model)
    for machine, projects in FIRST_PROJECTS.items():
        for project in projects:
            folder = session_acts.add_folder(story, machine, project)
            space = FIRST_RULES.get(machine, {}).get(project)
            if space and story.random.random() < (0.8 if machine == "laptop" else 0.3):
                await command_acts.assign_folder(story, machine, folder, space)
    if story.model.excluded:
        session_acts.add_folder(story, story.random.choice(["laptop", "desktop"]), CLIENT)
    await story.settle()


async def _act(story):
    (machine,) = story.random.choices(list(MACHINE_WEIGHTS), list(MACHINE_WEIGHTS.values()))
    is_paired = machine in story.model.members[OWNERS[machine]]
    acts = SESSION_ACTS | COMMAND_ACTS if is_paired else SESSION_ACTS
    (act,) = story.random.choices(list(acts), list(acts.values()))
    await act(story, machine)
    if story.random.random() < 0.6:  # otherwise the background peer is behind, or is not running
        await story.capture(machine)


async def run_seed(seed, root, templates):
    """Play one seed in a new folder. Any error that it raises carries a note of its acts."""
    world = World(root, templates)
    story = Story(seed, world)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(root))
        patch.setenv("PEER_MODEL", "none")
        patch.setattr(places, "PLACE_SECONDS", 1e-6)  # these folders change faster than people's do
        try:
            await _begin(story)
            for _ in range(ACTS_PER_SEED):
                await _act(story)
            await story.settle()
            await story.check_shown()
        except Exception as error:
            error.add_note("\n".join(story.acts).replace(f"{root}/", ""))
            raise
        finally:
            await world.close()
            shutil.rmtree(root)


async def main(first, last):
    failed = []
    with tempfile.TemporaryDirectory(dir=RAM_FOLDER if Path(RAM_FOLDER).is_dir() else None) as scratch:
        os.environ["HOME"] = scratch
        templates = make_templates(Path(scratch, "templates"))
        for seed in range(first, last + 1):
            try:
                await run_seed(seed, Path(scratch, "homes"), templates)
            except Exception as error:
                failed.append(seed)
                print(*error.__notes__, f"Seed {seed} failed. {type(error).__name__}: {error}\n", sep="\n", flush=True)
    cost = time.process_time() / (last - first + 1)
    print(f"Failed: {failed or 'none'}. A seed took {cost:.2f} s of CPU time.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main(int(sys.argv[1]), int(sys.argv[2]))))
