"""What to tell an agent unasked. Each function returns nothing unless it is sure.

The scope should name the agent's project and, but for `before_compaction`, leave out its own session.
"""

import shutil
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from crdt.sessions import Event, session_subject
from index.answers import fixes, shell
from index.answers.digest import digest_of, markdown
from index.answers.files import decision_in
from index.answers.fixes import Failure, Way
from index.answers.names import Kind
from index.answers.records import Records
from index.answers.runs import Outcome
from index.reader import Index
from index.scope import Scope
from index.sources import Source
from index.wording import shortened

EDITS_READ, FAILURES_READ = 6, 4
COMPACTED_EVENTS = 2000


class Advice(NamedTuple):
    text: str  # remembered text, to be framed as untrusted
    source: Source  # the session that it comes from
    key: str  # the same for the same advice, so that it is given once


def before_edit(index: Index, scope: Scope, path: str) -> Advice | None:
    """Return the latest reason given for a change to a file. The path is relative to the project's root."""
    records = Records(index, scope)
    last = {trace.source: trace for trace in reversed(records.traces([Kind.FILE.number(path)], True, 200))}
    for trace in sorted(last.values(), key=lambda trace: -trace.time)[:EDITS_READ]:
        source = records.source(trace.source)
        if records.stands(source) and (decision := decision_in(records.walk.turn(trace.at), path)):
            return Advice(f"When {path} was changed before: {decision}", source, f"edit {path}")
    return None


def before_command(index: Index, scope: Scope, script: str, search_path: str | None = None) -> Advice | None:
    """Say that this machine lacks a program, or what worked instead of a command that has only ever failed.

    With the agent's `PATH`, a program that was installed since is not reported.
    """
    records, parsed = Records(index, scope), shell.parse(script)
    for program in dict.fromkeys(parsed.programs[: 2 * shell.MAX_INVOCATIONS]):
        # Runs of a program such as `grep` are not recorded, so only the PATH can tell that it is still missing.
        may_lack = not shutil.which(program, path=search_path) if search_path else program not in shell.IDLE
        if may_lack and (lack := _lacking(records, program)):
            return lack
    for invocation in parsed.invocations:
        name = Kind.INVOCATION.number(invocation.key)
        if "…" in invocation.key or records.traces([name], Outcome.WORKED, 1):
            continue
        for trace in records.traces([name], Outcome.FAILED, FAILURES_READ):
            errors = [one for one in records.traces_in([trace.source], Kind.ERROR) if one.at == trace.at]
            failure = next(fixes.failures_of(records, errors), None)
            if not failure or _is_lack(failure) or not records.stands(failure.source):
                continue
            if failure.remedy and failure.remedy.way is Way.REPLACED:
                text = f"`{invocation.key}` failed before: {failure.line}\nIt worked by {fixes.summary(failure)}."
                return Advice(text, failure.source, f"command {invocation.key}")
    return None


def _is_lack(failure: Failure) -> bool:
    return failure.key.startswith("command not found")


def _lacking(records: Records, program: str) -> Advice | None:
    name = Kind.ERROR.number(f"command not found: {program}")
    if not records.keys([name]):
        return None
    machines = records.index.machines
    here = records.within(projects=None, machines=machines.named(machines.me.hex()))
    if not (traces := here.traces([name], limit=1)) or not (failure := fixes.failure_at(here, traces[0])):
        return None
    if program not in failure.run.script.programs:  # it was missing in a container, or over SSH
        return None
    remedy = failure.remedy
    uses = [
        name for name, key in here.names(Kind.INVOCATION, [program]).items() if program in shell.parse(key).programs
    ]
    if (remedy and remedy.way is not Way.REPLACED) or any(
        trace.time >= traces[0].time for trace in here.traces(uses, Outcome.WORKED, 1)
    ):
        return None
    text = f"`{program}` was not found on this machine the last time it was run."
    # A program is missing in every project, but what another project ran instead is not for this one.
    if remedy and records.traces_in([failure.source.id], Kind.ERROR):
        text += f" It worked by {fixes.summary(failure)}."
    elif elsewhere := records.traces(uses, Outcome.WORKED, 1):
        author = records.source(elsewhere[0].source).author
        text += f" It has worked on {machines.name(author)}." * (author not in (here.scope.machines or ()))
    return Advice(text, failure.source, f"missing {program}")


def after_failure(index: Index, scope: Scope, output: str) -> Advice | None:
    """Return what cleared the very same error before."""
    records = Records(index, scope)
    traces = fixes.occurrences(records, output, loosely=False).traces
    for failure in fixes.failures_of(records, traces, FAILURES_READ):
        remedy = failure.remedy if records.stands(failure.source) else None
        if not remedy or remedy.way is Way.RETRIED or not remedy.direct or len(remedy.steps) > fixes.FEW_STEPS:
            continue
        lines = [f"This error was met before: {shortened(failure.line, 200)}"]
        lines += [f"It was cleared by {fixes.told(remedy.steps) or fixes.summary(failure)}.", remedy.explanation]
        for edit in islice((step for step in remedy.steps if isinstance(step, Event)), 1):
            removed, added = fixes.changed_lines(edit, 2)
            lines += [f"In {PurePosixPath(edit.path or '').name}:"] * bool(removed or added)
            lines += [*(f"- {line}" for line in removed), *(f"+ {line}" for line in added)]
        return Advice("\n".join(filter(None, lines)), failure.source, f"error {failure.key}")
    return None


def before_compaction(index: Index, scope: Scope, agent: str, session: str) -> Advice | None:
    """Return a session's own task, conclusions, open items, files and commands, the most important first."""
    records = Records(index, scope).within(subjects=[session_subject(agent, session)], without_session=None)
    if not (sources := index.sources(records.scope)):
        return None
    source = max(sources, key=lambda source: source.events)
    text = markdown(digest_of(records, source, records.walk.tail(source.id, COMPACTED_EVENTS)))
    return Advice(text, source, f"compaction {session} {source.events}") if text else None
