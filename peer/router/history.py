"""What the router would have saved in sessions that ran without it."""

from collections.abc import Iterator

from crdt.sessions import CHUNK, COMMAND, TOOL, Event, conversation
from index.reader import Index
from index.scope import Scope
from peer.router.digests import digest_of
from peer.router.output import Output, Tool, plain
from peer.router.settings import RouterSettings
from peer.router.tallies import Tally
from peer.tokens import tokens_in

_ROUTED_AS: dict[str, Tool] = {
    **dict.fromkeys("grep grep_search search_file_content search_files ripgrep".split(), "grep"),
    **dict.fromkeys("task agent taskoutput subagent delegate_task".split(), "digest"),
}


def sessions_in(index: Index, scope: Scope) -> list[bytes]:
    return list(dict.fromkeys(source.subject for source in index.sources(scope) if source.kind == CHUNK))


def replay(
    index: Index, scope: Scope, session: bytes, settings: RouterSettings, seen: set[int]
) -> Iterator[tuple[str, Tally]]:
    """Yield a tally for each output. `seen` keeps a fork from counting its parent's again."""
    events = conversation(index.chunks(session, scope))
    calls = {event.id: event for event in events if event.kind in (COMMAND, TOOL)}
    for event in events:
        if (call := calls.get(event.answers or 0)) and event.id not in seen:
            seen.add(event.id)
            name, shown = "not routed", None
            if output := _output(call, event):
                digest = digest_of(output, settings)
                name, shown = f"{output.tool}/{digest.kind}", digest.text
            yield name, Tally.of_call(tokens_in(event.text), tokens_in(shown) if shown else None)


def _output(call: Event, result: Event) -> Output | None:
    if call.kind == COMMAND:
        return Output("run", call.text, plain(result.text), status=result.exit or int(result.failed))
    tool = _ROUTED_AS.get(call.text.partition(" ")[0].lower())
    return Output(tool, "", result.text) if tool else None
