"""What digests would have saved in sessions that ran without them."""

from crdt.sessions import COMMAND, TOOL, Event, conversation
from peer.features.digests.digest import digest_of
from peer.features.digests.output import Output, Tool, without_escapes
from peer.features.digests.settings import DigestSettings
from peer.features.digests.tallies import Tally
from peer.memory.view import View
from peer.runtime.tokens import tokens_in

_PEER_TOOLS: dict[str, Tool] = {
    **dict.fromkeys("grep grep_search search_file_content search_files ripgrep".split(), "grep"),
    **dict.fromkeys("task agent taskoutput subagent delegate_task".split(), "digest"),
}


def replay(view: View, session: bytes, settings: DigestSettings, seen: set[int]) -> list[tuple[str, Tally]]:
    """Return a named tally for each tool output in a session.

    `seen` collects the ids of the outputs, so that a fork does not count its parent's again.
    """
    events = conversation(view.chunks(session))
    calls = {event.id: event for event in events if event.kind in (COMMAND, TOOL)}
    tallies = []
    for event in events:
        call = calls.get(event.answers or 0)
        if not call or event.id in seen:
            continue
        seen.add(event.id)
        raw_tokens = tokens_in(event.text)
        if output := _output(call, event):
            digest = digest_of(output, settings)
            digest_tokens = tokens_in(digest.text) if digest.text else None
            tallies.append((f"{output.tool}/{digest.kind}", Tally.of_call(raw_tokens, digest_tokens)))
        else:
            tallies.append(("not routed", Tally.of_call(raw_tokens, None)))
    return tallies


def _output(call: Event, result: Event) -> Output | None:
    """Return an output as Peer's own tool would have received it, or None if Peer has no such tool."""
    if call.kind == COMMAND:
        return Output("run", call.text, without_escapes(result.text), status=result.exit or int(result.failed))
    tool = _PEER_TOOLS.get(call.text.partition(" ")[0].lower())
    return Output(tool, "", result.text) if tool else None
