"""Advice for an agent that did not ask for it. Each function returns None unless the history is clear.

The scope should name the agent's project and, except for `before_compaction`, leave out the agent's own session.
"""

import shutil
from typing import NamedTuple

from crdt.sessions import session_subject
from index.answers import fixes, precedents
from index.answers.decisions import standing_about
from index.answers.files import decision_in
from index.answers.records import Records
from index.answers.remedies import Way
from index.answers.summary import markdown, summary_of
from index.core.scope import Scope
from index.core.sources import Source
from index.extract import shell
from index.extract.errors import NOT_FOUND_KEY
from index.extract.names import Kind
from index.extract.runs import Outcome
from index.reader.view import IndexView

EDITS_READ = 6
COMPACTED_EVENTS = 2000


class Advice(NamedTuple):
    text: str  # remembered text, to be framed as untrusted
    source: Source  # the session that it comes from
    key: str  # the same for the same advice, so that it is given once


def before_edit(view: IndexView, scope: Scope, path: str, *, any_reason: bool = False) -> Advice | None:
    """Return the latest standing decision that names a file, or with `any_reason` whatever explained a change to it.

    The path is relative to the project's root.
    """
    records = Records(view, scope)
    edits = records.named([Kind.FILE.number(path)], state=True, limit=200)
    last_by_source = {edit.source: edit for edit in reversed(edits)}
    for edit in sorted(last_by_source.values(), key=lambda edit: -edit.time)[:EDITS_READ]:
        source = records.source(edit.source)
        if not records.is_current(source):
            continue
        turn = records.reader.turn(edit.at)
        decision = standing_about(turn, path) or (decision_in(turn, path) if any_reason else "")
        if decision:
            return Advice(f"When {path} was changed before: {decision}", source, f"decision {decision}")
    return None


def before_command(view: IndexView, scope: Scope, script: str, search_path: str | None = None) -> Advice | None:
    """Say that this machine lacks a program, or what worked instead of a command that has only ever failed.

    With the agent's `PATH`, a program that was installed since is not reported.
    """
    records = Records(view, scope)
    parsed = shell.parse(script)
    for program in dict.fromkeys(parsed.programs[: 2 * shell.MAX_INVOCATIONS]):
        # Runs of a program such as `grep` are not recorded, so only the PATH can tell that it is still missing.
        may_lack = not shutil.which(program, path=search_path) if search_path else program not in shell.IDLE
        if may_lack and (advice := _missing_program(records, program)):
            return advice
    for invocation in parsed.invocations:
        if failure := precedents.correction_of(records, invocation.key):
            text = f"`{invocation.key}` failed before: {failure.line}\nIt worked by {fixes.describe_fix(failure)}."
            return Advice(text, failure.source, precedents.key_of(failure))
    return None


def _missing_program(records: Records, program: str) -> Advice | None:
    """Say that a program was not found on this machine, unless it has worked here since."""
    error = Kind.ERROR.number(NOT_FOUND_KEY + program)
    if not records.keys([error]):
        return None
    machines = records.view.machines
    own_keys = machines.named(machines.me.hex())
    here = records.within(projects=None, machines=own_keys)
    latest = here.named([error], limit=1)
    failure = fixes.failure_at(here, latest[0]) if latest else None
    if not failure:
        return None
    if program not in failure.run.script.programs:  # it was missing in a container, or over SSH
        return None
    if failure.remedy and failure.remedy.way is not Way.REPLACED:
        return None
    commands = here.names_with(Kind.INVOCATION, [program])
    uses = [name for name, key in commands.items() if program in shell.parse(key).programs]
    if any(run.time >= latest[0].time for run in here.named(uses, Outcome.WORKED, limit=1)):
        return None

    text = f"`{program}` was not found on this machine the last time it was run."
    # A program is missing in every project, but what another project ran instead is not for this one.
    if failure.remedy and records.in_sources([failure.source.id], Kind.ERROR):
        text += f" It worked by {fixes.describe_fix(failure)}."
    elif worked := records.named(uses, Outcome.WORKED, limit=1):
        author = records.source(worked[0].source).author
        if author not in own_keys:
            text += f" It has worked on {machines.name(author)}."
    return Advice(text, failure.source, f"missing {program}")


def after_failure(view: IndexView, scope: Scope, output: str, script: str = "") -> Advice | None:
    """Return what cured the very same error before. `script` is what printed it, if that is known."""
    if not (failure := precedents.cure_for(Records(view, scope), output, script)):
        return None
    return Advice(precedents.account_of(failure), failure.source, precedents.key_of(failure))


def before_compaction(view: IndexView, scope: Scope, agent: str, session: str) -> Advice | None:
    """Return a session's own task, conclusions, open items, files and commands, the most important first."""
    records = Records(view, scope).within(subjects=[session_subject(agent, session)], without_session=None)
    source = max(view.sources(records.scope), key=lambda source: source.events, default=None)
    if not source:
        return None
    text = markdown(summary_of(records, source, records.reader.tail(source.id, COMPACTED_EVENTS)))
    return Advice(text, source, f"compaction {session} {source.events}") if text else None
