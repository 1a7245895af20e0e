"""What people and their agents do to folders and transcripts. Each act does nothing if it finds nothing to act on."""

import shutil
from dataclasses import replace
from functools import partial

from tests.promises.model import Folder, Project, Subject, Text
from tests.promises.story import Session
from tests.promises.world import REPOSITORIES
from tests.support.conversations import Conversation

VISITS = {
    "reads": lambda path: ("Read", {"file_path": path / "README.md"}),
    "edits": lambda path: ("Edit", {"file_path": path / "README.md", "old_string": "a", "new_string": "b"}),
    "searches": lambda path: ("Grep", {"pattern": "total", "path": path}),
    "prints": lambda path: ("Bash", {"command": f"cat ../{path.name}/README.md"}),
    "runs git in": lambda path: ("Bash", {"command": f"git -C ~/code/{path.name} log"}),
}


def add_folder(story, machine, project):
    folder = Folder(machine, f"{project.name}{next(story.numbers)}", project)
    story.world.create(folder)
    story.folders.append(folder)
    story.tell(machine, f"makes {folder.name}")
    return folder


def any_folder(story, machine):
    folders = [folder for folder in story.folders if folder.machine == machine and folder.exists]
    return story.random.choice(folders) if folders else add_folder(story, machine, story.random.choice(REPOSITORIES))


def any_session(story, machine):
    sessions = [session for session in story.sessions if session.machine == machine]
    return story.random.choice(sessions) if sessions else None


async def clone(story, machine):
    plain = Project(f"letters{next(story.numbers)}-", is_repository=False)
    add_folder(story, machine, story.random.choice([*REPOSITORIES, plain, plain]))


async def rename(story, machine):
    old = any_folder(story, machine)
    project = old.project
    name = f"renamed{next(story.numbers)}"
    new = Folder(machine, name, project if project.is_repository else replace(project, name=name, formerly=project))
    story.world.path(old).rename(story.world.path(new))
    old.exists = False
    story.folders.append(new)
    story.tell(machine, f"renames {old.name} to {new.name}")


async def delete(story, machine):
    folder = any_folder(story, machine)
    shutil.rmtree(story.world.path(folder))
    folder.exists = False
    story.tell(machine, f"deletes {folder.name}")


def _write(story, session, kind, folders, **limits):
    """Return a session's next text, which the model places once it is captured."""
    text = Text(story.marker(), kind, session.subject, session.machine, folders, **limits)
    session.texts.append(text)
    story.uncaptured[session.machine].append(partial(story.model.record, text))
    return text


def _say(story, session, act):
    text = _write(story, session, "turn", set(session.turn_folders))
    if session.turn:
        text.related = session.turn[0].related
    session.turn.append(text)
    story.tell(session.machine, f"{session.subject.id[:8]} {act} {text.marker}")
    return text.marker


def _touch(story, session, folders, *, is_own=True):
    """Add folders to the latest turn, whether or not its start has been captured."""
    session.subject.touch(folders)
    stored = [text for text in session.turn if text in story.model.texts]
    for text in session.turn:
        if text not in stored:
            text.folders = text.folders | folders
    story.uncaptured[session.machine].append(partial(story.model.widen, stored, folders))
    session.turn_folders |= folders
    if is_own:
        session.own_folders |= folders


def _prompt(story, session):
    if not session.cwd.exists or (session.texts and story.random.random() < 0.2):
        session.cwd = any_folder(story, session.machine)
        session.talk.cwd = story.world.path(session.cwd)
    session.turn = []
    session.turn_folders = {session.subject.start, session.cwd}
    session.own_folders |= session.turn_folders
    session.subject.touch(session.turn_folders)
    session.talk.ask(_say(story, session, f"in {session.cwd.name} is asked"))


def _visit(story, session):
    folder = any_folder(story, session.machine)
    how = story.random.choice([*VISITS, "enters"])
    _touch(story, session, {folder})
    marker = _say(story, session, f"{how} {folder.name}")
    if how == "enters":
        session.cwd = folder
        session.talk.cwd = story.world.path(folder)
        session.talk.answer(marker)
    else:
        tool, arguments = VISITS[how](story.world.path(folder))
        session.talk.call(tool, marker, **arguments)
        if tool != "Bash":  # Peer keeps the output of commands, but not of reads and edits
            session.talk.answer(marker)


def _turn(story, session):
    _prompt(story, session)
    if story.random.random() < 0.35:
        _visit(story, session)


async def start(story, machine):
    folder = any_folder(story, machine)
    talk = Conversation(story.world.use(machine).home, story.world.path(folder))
    session = Session(Subject(talk.session, folder, folders={folder}), machine, talk, folder)
    story.sessions.append(session)
    _turn(story, session)


async def ask(story, machine):
    if session := any_session(story, machine):
        _turn(story, session)


async def go_on(story, machine):
    """Continue a turn whose start may have been sent already."""
    session = any_session(story, machine)
    if session and session.turn and session.cwd.exists:
        _visit(story, session)


async def delegate(story, machine):
    if not (parent := any_session(story, machine)):
        return
    _prompt(story, parent)
    parent.turn[0].related = parent.subject.family
    call = parent.talk.start_call("Task", prompt="Look around")
    if story.random.random() < 0.5:
        await story.capture(machine)
    talk = parent.talk.subagent(parent.talk.cwd)
    subject = Subject(
        talk.path.stem.removeprefix("agent-"), parent.cwd, parent.subject, goes_with_parent=True, folders={parent.cwd}
    )
    subject.forgotten_on = parent.subject.forgotten_on
    child = Session(subject, machine, talk, parent.cwd)
    child.turn_folders = {parent.cwd, *parent.own_folders}
    talk.ask(_say(story, child, f"is a subagent of {parent.subject.id[:8]}, and is asked"))
    if story.random.random() < 0.6:
        _visit(story, child)
    for text in child.texts:
        text.related = parent.subject.family
    story.uncaptured[machine].append(partial(story.model.reconsider, list(parent.texts)))
    _touch(story, parent, child.subject.folders, is_own=False)
    parent.talk.result(call, _say(story, parent, "gets the report"))


async def summarise(story, machine):
    session = any_session(story, machine)
    if not session or not session.cwd.exists:
        return
    is_titled = any(text.kind == "title" for text in session.texts)
    kind = "summary" if is_titled else story.random.choice(["summary", "title"])
    folders = session.subject.folders
    quotes = [text for text in session.texts if text.kind == "turn"]
    text = _write(story, session, kind, set(folders), related=session.subject.family, quotes=quotes)
    story.tell(machine, f"{session.subject.id[:8]} gets the {kind} {text.marker}")
    if kind == "summary":
        session.talk.compact(text.marker)
    else:
        session.talk.entitle(text.marker)


def _repeat(story, original, session):
    """Tell the model that a transcript holds another one's texts."""
    for text in original.texts:
        again = Text(
            text.marker, text.kind, session.subject, session.machine, set(text.folders), session.subject.family
        )
        session.texts.append(again)
        if session.subject is original.subject:
            story.uncaptured[session.machine].append(partial(story.model.record, again))
        else:
            story.uncaptured[session.machine].append(partial(story.model.record_forked, again, text))


async def fork(story, machine):
    original = any_session(story, machine)
    if not original or original.subject.start.machine != machine:
        return
    await story.capture(machine)
    talk = original.talk.fork(names_parent=story.random.random() < 0.7)
    subject = Subject(talk.session, original.subject.start, original.subject, folders=set(original.subject.folders))
    subject.family = original.subject.family
    session = Session(subject, machine, talk, original.cwd, own_folders=set(original.own_folders))
    story.sessions.append(session)
    story.tell(machine, f"forks {original.subject.id[:8]} as {subject.id[:8]}")
    _repeat(story, original, session)
    _turn(story, session)


async def copy_transcript(story, machine):
    """Copy a transcript to one's other machine, which has none of its folders."""
    original = any_session(story, machine)
    others = story.model.own_machines(machine) - {machine}
    if not original or not others or original.is_copied:
        return
    (other,) = others
    original.is_copied = True
    homes = [story.world.machines[name].home for name in (machine, other)]
    target = homes[1] / original.talk.path.relative_to(homes[0])
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(original.talk.path, target)
    story.tell(machine, f"copies {original.subject.id[:8]} to {other}")
    _repeat(story, original, Session(original.subject, other, original.talk, original.cwd))


async def truncate(story, machine):
    """Put an older, shorter transcript in the place of one that has been captured."""
    if not (session := any_session(story, machine)):
        return
    await story.capture(machine)
    lines = session.talk.path.read_text().splitlines()
    kept = story.random.randint(1, len(lines))
    session.talk.truncate(kept)
    session.turn = []
    session.texts = [text for text in session.texts if text.marker in "".join(lines[:kept])]
    story.tell(machine, f"cuts {session.subject.id[:8]} from {len(lines)} lines to {kept}")
    story.uncaptured[machine].append(lambda: None)
