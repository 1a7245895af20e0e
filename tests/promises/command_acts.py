"""What people do with the `peer` command. Each act does nothing if it finds nothing to act on."""

from tests.promises.model import LOCAL, PERSONAL, Subject, Text
from tests.promises.session_acts import any_folder, any_session
from tests.promises.story import LINKS

PATTERN = "github.com/acme/*"
SHARED = "team", "corp"


def _joined(story, machine):
    return [space for space in SHARED if machine in story.model.members[space]]


async def _hear_of_rule(story, machine, key):
    """Sync first if one's other machine has changed this rule. Either of two concurrent changes could win."""
    for other in story.model.own_machines(machine) - {machine}:
        if story.model.rules[other].get(key) != story.model.rules[machine].get(key):
            story.tell(machine, f"syncs with {other}")
            await story.sync(machine, other)


async def assign_folder(story, machine, folder, space, *flags):
    key = folder.project if folder else PATTERN
    await _hear_of_rule(story, machine, key)
    if space != LOCAL:  # what is on the disk already was said under the earlier rule
        story.note_capture(machine)
    await story.run(machine, "space assign", story.world.path(folder) if folder else PATTERN, space, *flags, "--yes")
    story.model.assign(machine, key, space, only="--only" in flags)
    if "--history" in flags:
        story.model.publish(machine, key)


async def assign(story, machine):
    chance = story.random.random
    space = story.random.choice([LOCAL, LOCAL, PERSONAL, *_joined(story, machine) * 2])
    flags = []
    if space in SHARED and chance() < 0.2:
        flags.append("--only")
    if space != LOCAL and chance() < 0.45:
        flags.append("--history")
    await assign_folder(story, machine, any_folder(story, machine) if chance() < 0.9 else None, space, *flags)


async def unassign(story, machine):
    folder = any_folder(story, machine)
    await _hear_of_rule(story, machine, folder.project)
    if story.model.deciding_key(machine, folder.project) == folder.project:
        story.note_capture(machine)
        await story.run(machine, "space unassign", story.world.path(folder))
        story.model.assign(machine, folder.project, None)


async def withdraw(story, machine):
    await story.run(machine, "space withdraw --yes")
    story.model.withdraw(machine)


async def remember(story, machine):
    folder = any_folder(story, machine)
    marker = story.marker()
    note = await story.run(machine, "remember", marker, "--project", story.world.path(folder))
    text = Text(marker, "note", Subject(note["id"], folder, folders={folder}), machine, {folder})
    story.model.record(text)
    story.notes.append(text)


async def edit(story, machine):
    notes = [note for note in story.notes if note.recorder == machine and note.must_be_on(machine)]
    if notes:
        old = story.random.choice(notes)
        new = Text(story.marker(), "note", old.subject, machine, old.folders, old.related, old.quotes)
        await story.run(machine, "notes edit", old.subject.id, new.marker)
        story.tell(machine, f"has replaced {old.marker} with {new.marker}")
        story.model.record_edit(new, old)
        story.notes[story.notes.index(old)] = new


async def _quotable_session(story, machine):
    """Return a session that a machine surely shows, and that nothing has been made from yet."""
    await story.capture(machine)
    session = any_session(story, machine)
    if session and not session.is_quoted and any(text.must_be_on(machine) for text in session.texts):
        session.is_quoted = True
        return session
    return None


def _made_from(story, session, kind, id_, marker, related):
    source = session.subject
    subject = Subject(id_, source.start, source, goes_with_parent=kind == "save", folders=source.folders)
    quotes = [text for text in session.texts if text.kind == "turn" and text.copies]
    folders = {source.start}.union(*(text.folders for text in quotes))
    text = Text(marker, kind, subject, session.machine, folders, related, quotes)
    story.model.record(text)
    return text


async def promote(story, machine):
    if session := await _quotable_session(story, machine):
        marker = story.marker()
        note = await story.run(machine, "promote", session.subject.id, marker)
        story.notes.append(_made_from(story, session, "note", note["id"], marker, session.subject.family))


async def save(story, machine):
    if session := await _quotable_session(story, machine):
        marker = story.marker()
        folder = any_folder(story, machine)
        project = story.world.path(folder)
        checkpoint = f"step{next(story.numbers)}"
        await story.run(machine, "checkpoint new", checkpoint, "--project", project)
        await story.run(
            machine, "save", session.subject.id, "--to", checkpoint, "--summary", marker, "--project", project
        )
        _made_from(story, session, "save", "", marker, {folder, *session.subject.family})


async def forget(story, machine):
    """Forget a session or a note of one's own, which another of one's machines may have recorded."""
    model = story.model
    own = [text for text in model.texts if text.recorder in model.own_machines(machine)]
    held = [text for text in own if text.kind in ("turn", "note") and text.must_be_on(machine)]
    subjects = [text.subject for text in held if not text.subject.goes_with_parent]
    if subjects:
        subject = story.random.choice(subjects)
        if any(text.subject is subject and text.kind == "turn" for text in held):
            story.note_capture(machine)  # to find the session's forks
        await story.run(machine, "forget", subject.id, "--yes")
        model.forget(machine, subject)


async def depart(story, machine):
    """Take a machine out of a space, or away from its owner's other machine. Everyone is told before going on."""
    members = story.model.members
    ways = [(machine, f"space leave {space}", machine, [space]) for space in _joined(story, machine)]
    if {"laptop", "mate"} <= members["team"]:
        ways.append(("laptop", "revoke mate --space team", "mate", ["team"]))
    if {"laptop", "work"} <= members["corp"]:
        ways.append(("work", "revoke laptop --space corp", "laptop", ["corp"]))
    if "desktop" in members["me"]:
        ways.append(("laptop", "revoke desktop", "desktop", ["me", "team"] if "laptop" in members["team"] else ["me"]))
        ways.append(("desktop", "leave", "desktop", ["me"]))
    if ways:
        actor, command, departing, spaces = story.random.choice(ways)
        await story.settle()
        await story.run(actor, command, "--yes")
        story.model.depart(departing, spaces)
        await story.settle()


async def sync(story, machine):
    one, other = story.random.choice([link for link in LINKS if machine in link])
    story.tell(one, f"syncs with {other}")
    await story.sync(one, other)


async def settle(story, _machine):
    await story.settle()
