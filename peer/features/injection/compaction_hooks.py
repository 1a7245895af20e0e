"""What happens when a session ends or its context is compacted."""

from crdt.sessions import session_subject
from index.answers import advice
from index.core.ids import printed_id
from peer.agents.kit.hook_event import When
from peer.capture.service import Capture
from peer.features.injection.service import Injector
from peer.memory.contributors import HookCall, Piece, Priority, contributor


@contributor(When.BEFORE_COMPACTION)
async def note_commit_before_compaction(call: HookCall) -> None:
    call.machine.service(Injector).state_of(call).commit = call.place.commit


@contributor(When.BEFORE_COMPACTION, When.END)
async def capture_now(call: HookCall) -> None:
    """Read the transcript at once, which spares the wait where its folder cannot be watched."""
    if call.event.transcript:
        await call.machine.service(Capture).read_now(call.event.transcript)


@contributor(When.AFTER_COMPACTION)
async def work_before_compaction(call: HookCall) -> list[Piece]:
    """Remind a session of what it was doing, and say whether the repository has moved since."""
    speaker = call.speaker
    work = await call.read(lambda view, scope: advice.before_compaction(view, scope, speaker.agent, speaker.session))
    if not work:
        return []
    movement = _movement(call.machine.service(Injector).state_of(call).commit, call.place.commit)
    piece = Piece(
        key="compaction",
        text=f"{movement}\n{work.text}".strip(),
        reason="the context was compacted",
        priority=Priority.DECISION + 10,
        label="This session before compaction",
        quotes=printed_id(session_subject(speaker.agent, speaker.session)),
    )
    return [piece]


def _movement(commit_before: str, commit_now: str) -> str:
    if not commit_before or not commit_now:
        return ""
    if commit_before == commit_now:
        return f"The repository is still at commit {commit_now[:10]}."
    return f"The repository has moved from {commit_before[:10]} to commit {commit_now[:10]}."
