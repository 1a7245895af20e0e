"""Picking the sentences of a conversation that are worth repeating."""

import re
from collections.abc import Iterable, Iterator

from crdt.sessions import PROMPT, REPLY, Event

MAX_READ = 6000  # characters of one message
SHORTEST, LONGEST = 35, 400
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_BREAK = re.compile(r"(?<=[.!?])(?<!\b[ei]\.[ge]\.)(?<!\d\.)\s+(?=[A-Z`*])|(?<=[。！？])")
_MARKUP = re.compile(r"^(?:[-*+>•]\s+|\d+[.)]\s+|\[[ x]\]\s+)+|\*\*")
_CHEER = re.compile(
    r"(?:perfect|great|excellent|good|done|all done|ok(?:ay)?|sure|yes|right|i see|got it"
    r"|now i (?:see|understand)[\w ]*|good (?:catch|point|question|idea|call)"
    r"|you're (?:absolutely )?right)\s*(?:[.!,:—–-]+\s*|$)",
    re.I,
)
_NARRATION = re.compile(
    r"(?:(?:now|next|first|so),? )?(?:let me|let's|i'll|i will|i need to|i'm going to|here(?:'s| is| are))\b", re.I
)
DECIDING = re.compile(
    r"\b(?:decided|decision (?:is|was)|chose|settled on|went with|opted|on purpose|deliberately|by design|intentional"
    r"|must (?:not|never|stay|remain)|should never|(?:do not|don't|never) (?:use|touch|edit|change|remove))\b",
    re.I,
)
REASONING = re.compile(r"\b(?:because|so that|otherwise|to (?:avoid|prevent))\b|, since\b", re.I)
EXPLAINING = re.compile(
    r"\b(?:because|root cause|caused by|due to|turns out"
    r"|the (?:real |actual )?(?:issue|problem|bug|fix|cause) (?:is|was))\b",
    re.I,
)
_FILLER = re.compile(r"(?:yes|no|ok|okay|sure|yep|go|continue|thanks|please|do it|commit|push|lgtm)\b", re.I)
_PLAN = re.compile(r"\A[^\n]{0,60}:\s*\n+#+ +")


def shortened(text: str, width: int) -> str:
    flat = " ".join(text[: 4 * width].split())
    if len(flat) <= width and len(text) <= 4 * width:
        return flat
    cut = flat[: width - 1]
    return (cut.rpartition(" ")[0] if " " in cut[width // 2 :] else cut) + "…"


def sentences(text: str) -> Iterator[str]:
    """Yield a message's statements: no code, tables, headings, cheers or announcements of the next step."""
    for line in _CODE.sub("", text[:MAX_READ]).splitlines():
        if (line := line.strip()) and not line.startswith(("|", "#", "---", "`★", "`─")):
            for sentence in _BREAK.split(_MARKUP.sub("", line)):
                if cheer := _CHEER.match(sentence):
                    sentence = sentence[cheer.end() :]
                if sentence and not _NARRATION.match(sentence):
                    yield sentence


def gist(text: str, width: int = 240) -> str:
    """Return a message's opening statements."""
    taken = ""
    for sentence in sentences(text):
        if sentence.endswith("?") or (len(taken) > width // 2 and len(taken) + len(sentence) > width):
            break
        taken += sentence + (" " if sentence[-1] in ".!:;。！" else "; ")
    return shortened(taken.rstrip(" ;:"), width)


def telling(texts: Iterable[str], *wordings: re.Pattern[str]) -> Iterator[str]:
    """Yield the whole statements that have one of the wordings."""
    for text in texts:
        if any(wording.search(text, 0, MAX_READ) for wording in wordings):
            for sentence in sentences(text):
                whole = SHORTEST <= len(sentence) <= LONGEST and not sentence.endswith(("?", ":"))
                if whole and any(wording.search(sentence) for wording in wordings):
                    yield sentence


def request(prompt: str, width: int = 200) -> str:
    """Return what a prompt asks for: of a pasted plan, its heading."""
    if plan := _PLAN.match(prompt):
        prompt = prompt[plan.end() :].partition("\n")[0]
    return shortened(prompt, width)


def is_task(event: Event) -> bool:
    """Whether this is a prompt that says what to do, rather than only to go on."""
    return event.kind == PROMPT and len(event.text) >= (60 if _FILLER.match(event.text) else 8)


def closing_reply(turn: Iterable[Event]) -> str:
    return next((event.text for event in reversed(list(turn)) if event.kind == REPLY), "")
