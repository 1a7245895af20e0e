"""Picking the sentences of a conversation that are worth repeating."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from crdt.sessions import PROMPT, REPLY, Event
from index.wording import shortened

MAX_READ = 6000  # characters of one message
MAX_REASONS = 40  # weighed for one session
SHORTEST, LONGEST = 35, 400
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_BREAK = re.compile(r"(?<=[.!?])(?<!\b[ei]\.[ge]\.)(?<!\d\.)\s+(?=[A-Z`*])|(?<=[。！？])")
_MARKUP = re.compile(r"^(?:[-*+>•]\s+|\d+[.)]\s+|\[[ x]\]\s+)+")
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
BECAUSE = re.compile(r"\bbecause\b|, since\b", re.I)
# A line of a list of changes, or the account of a failure, rather than something that still holds.
PASSING = re.compile(r"^(?:added|updated|removed|fixed|before|after|test)\b|\b(?:fail(?:s|ed|ing)|broke)\b", re.I)
EXPLAINING = re.compile(
    r"\b(?:because|root cause|caused by|due to|turns out"
    r"|the (?:real |actual )?(?:issue|problem|bug|fix|cause) (?:is|was))\b",
    re.I,
)
_FILLER = re.compile(r"(?:yes|no|ok|okay|sure|yep|go|continue|thanks|please|do it|commit|push|lgtm)\b", re.I)
_PLAN = re.compile(r"\A[^\n]{0,60}:\s*\n+#+ +")


def sentences(text: str) -> Iterator[str]:
    """Yield a message's statements: no code, tables, headings, cheers or announcements of the next step."""
    for line in _CODE.sub("", text[:MAX_READ]).splitlines():
        if (line := line.strip()) and not line.startswith(("|", "#", "---", "`★", "`─")):
            for sentence in _BREAK.split(_MARKUP.sub("", line.replace("**", ""))):
                if cheer := _CHEER.match(sentence):
                    sentence = sentence[cheer.end() :]
                if sentence and not _NARRATION.match(sentence):
                    yield sentence


def gist(text: str, width: int = 240) -> str:
    """Return a message's opening statements."""
    taken: list[str] = []
    for sentence in sentences(text):
        length = sum(map(len, taken))
        if length > width // 2 and length + len(sentence) > width:
            break
        if not sentence.endswith("?"):
            taken.append(sentence if sentence[-1] in ".!:;。！" else f"{sentence};")
    while len(taken) > 1 and taken[-1].endswith(":"):  # what it leads up to was left out
        del taken[-1]
    return shortened(" ".join(taken).rstrip(";:"), width)


def telling(texts: Iterable[str], *wordings: re.Pattern[str]) -> Iterator[str]:
    """Yield the whole statements that have one of the wordings."""
    for text in texts:
        if any(wording.search(text, 0, MAX_READ) for wording in wordings):
            for sentence in sentences(text):
                whole = SHORTEST <= len(sentence) <= LONGEST and not sentence.endswith(("?", ":"))
                if whole and any(wording.search(sentence) for wording in wordings):
                    yield sentence


def is_about(text: str, words: Sequence[str]) -> bool:
    """Whether a text has half of some words."""
    lower = text[:MAX_READ].lower() if words else ""
    return 2 * sum(word in lower for word in words) >= len(words)


def reasons(events: Sequence[Event], limit: int, about: Sequence[str] = ()) -> list[str]:
    """Return the sentences that decide or explain most; of equals, the latest. With words, only those about them."""
    replies = (event.text for event in reversed(events) if event.kind == REPLY)
    fitting = (text for text in replies if is_about(text, about))
    found = dict.fromkeys(islice(telling(fitting, DECIDING, EXPLAINING), MAX_REASONS))

    def weight(sentence: str) -> int:
        shared = sum(word in sentence.lower() for word in about)
        firm = bool(DECIDING.search(sentence)) + bool(EXPLAINING.search(sentence.replace("because", "")))
        return 2 * shared + firm if is_about(sentence, about) else -1

    return [sentence for sentence in sorted(found, key=weight, reverse=True)[:limit] if weight(sentence) >= 0]


def request(prompt: str, width: int = 200) -> str:
    """Return what a prompt asks for: of a pasted plan, its heading."""
    if plan := _PLAN.match(prompt):
        prompt = prompt[plan.end() :].partition("\n")[0]
    return shortened(prompt, width)


def is_task(event: Event) -> bool:
    """Whether this is a prompt that says what to do, rather than only to go on."""
    return event.kind == PROMPT and len(event.text) >= (60 if _FILLER.match(event.text) else 8)


def closing_reply(turn: Iterable[Event]) -> str:
    """Return a turn's last reply, or a fuller one just before it if that says no more than `All green`."""
    replies = [event.text for event in turn if event.kind == REPLY][-3:][::-1]
    return next((text for text in replies if len(gist(text)) >= 2 * SHORTEST), replies[0] if replies else "")
