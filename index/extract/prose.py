"""Picking the sentences of a conversation that are worth repeating."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from crdt.sessions import PROMPT, REPLY, Event
from index.core.formatting import shortened

MAX_READ = 6000  # characters of one message
MAX_REASONS = 40  # sentences that are ranked for one session
SHORTEST = 35  # characters of a sentence that is worth quoting
LONGEST = 400
MAX_LEAD_IN = 2  # sentences that are quoted before one that depends on them
_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_LEFT_OUT = "|", "---", "`★", "`─"  # these begin a table's row, a rule or an ornament
# A line whose sentence goes on in the next.
_WRAPPED = re.compile(r"^((?![#|])[^\n]{40,}[^\s.!?:|]) *\n *(?=[a-z])", re.M)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!\b[ei]\.[ge]\.)(?<!\d\.)\s+(?=[A-Z`*])|(?<=[。！？])")
_LIST_MARKER = re.compile(r"^(?:[-*+>•]\s+|\d+[.)]\s+|\[[ x]\]\s+)+")
_INTERJECTION = re.compile(
    r"(?:perfect|great|excellent|good|done|all done|ok(?:ay)?|sure|yes|right|i see|got it"
    r"|now i (?:see|understand)[\w ]*|good (?:catch|point|question|idea|call)"
    r"|you're (?:absolutely )?right)\s*(?:[.!,:—–-]+\s*|$)",
    re.I,
)
_ANNOUNCEMENT = re.compile(
    r"(?:(?:now|next|first|so),? )?(?:let me|let's|i'll|i will|i need to|i'm going to|here(?:'s| is| are))\b", re.I
)
# A sentence that begins like this goes on from another, or points at something that it does not name.
_DEPENDENT = re.compile(
    r"(?:but|and|or|so|also|yet|however|instead|otherwise|then|therefore|thus|hence|plus|still|though|which|same"
    r"|yeah|that|those|it|its|they|their|both|either|neither|the (?:former|latter|other|same)"
    r"|(?:this|these)(?! (?:project|repo|repository|codebase|branch)\b))(?![\w-]|\.\w)"
    r"|(?:option|approach|issue|point|step|item)s? #?(?:\d+|[a-d])\b|#\d|[)\]→…]",
    re.I,
)
_THINKING_ALOUD = re.compile(r"\b(?:let me|let's|wait,|i need to)(?!\w)", re.I)
DECIDING = re.compile(
    r"\b(?:decided|decision (?:is|was)|chose|settled on|went with|opted|on purpose|deliberately|by design|intentional"
    r"|must (?:not|never|stay|remain)|should never|(?:do not|don't|never) (?:use|touch|edit|change|remove))\b",
    re.I,
)
# This marks a decision that is meant to last, unlike "don't touch it" or a lint warning that is "intentional".
STANDING = re.compile(
    r"\b(?:(?:we|i)(?:'ve| have)? (?:decided|agreed|settled on|chose)|decision(?: is| was|:)|from now on"
    r"|must (?:not|never|always|stay|remain)|should (?:never|always)|we (?:never|always)"
    r"|we (?:keep|use|pin)\b.*\bbecause)(?!\w)|(?:^|[:;,] )(?:never|always) (?:use|touch|edit|change|remove|import)\b",
    re.I,
)
BECAUSE = re.compile(r"\bbecause\b|, since\b", re.I)
# This marks a sentence that soon goes out of date: a line of a list of changes, or the account of a failure.
PASSING = re.compile(r"^(?:added|updated|removed|fixed|before|after|test)\b|\b(?:fail(?:s|ed|ing)|broke)\b", re.I)
EXPLAINING = re.compile(
    r"\b(?:because|root cause|caused by|due to|turns out"
    r"|the (?:real |actual )?(?:issue|problem|bug|fix|cause) (?:is|was))\b",
    re.I,
)
_GO_AHEAD = re.compile(r"(?:yes|no|ok|okay|sure|yep|go|continue|thanks|please|do it|commit|push|lgtm)\b", re.I)
_PLAN_OPENING = re.compile(r"\A[^\n]{0,60}:\s*\n+#+ +")


def _lines(text: str) -> list[str]:
    """Return a message's lines, with wrapped sentences joined. A block of code becomes a line to leave out."""
    without_code = _CODE.sub("\n|\n", text[:MAX_READ])
    lines = [line for line in map(str.strip, _WRAPPED.sub(r"\1 ", without_code).splitlines()) if line]
    return lines[:-1] if len(text) > MAX_READ and len(lines) > 1 else lines  # the last one was cut


def _split(line: str) -> list[str]:
    """Return a line's sentences, without "Perfect!". An announcement leaves an empty one in its place."""
    if line.startswith((*_LEFT_OUT, "#")):
        return []
    found = []
    for sentence in _SENTENCE_BREAK.split(_LIST_MARKER.sub("", line.replace("**", ""))):
        if interjection := _INTERJECTION.match(sentence):
            sentence = sentence[interjection.end() :]
        if sentence:
            found.append("" if _ANNOUNCEMENT.match(sentence) else sentence)
    return found


def sentences(text: str) -> Iterator[str]:
    """Yield a message's sentences, leaving out code, tables, headings, "Perfect!" and "Now let me..."."""
    for line in _lines(text):
        yield from filter(None, _split(line))


def _statements(text: str) -> Iterator[str]:
    """Yield the sentences that make sense in a row: none asks, or leans on something that is left out."""
    introductions: list[str] = []  # they wait for what they introduce
    follows_gap = False
    for line in _lines(text):
        for sentence in [""] if line.startswith(_LEFT_OUT) else _split(line):
            follows_gap = not sentence or sentence.endswith(("?", "？")) or (follows_gap and _is_dependent(sentence))
            if follows_gap:
                introductions.clear()
            elif sentence.endswith(":"):
                introductions.append(sentence)
            else:
                yield from (*introductions, sentence)
                introductions.clear()


def _is_dependent(sentence: str) -> bool:
    return _DEPENDENT.match(sentence) is not None


def gist(text: str, width: int = 240) -> str:
    """Return a message's opening statements, in at most `width` characters. It ends with a whole one if it can."""
    taken: list[str] = []
    for sentence in _statements(text):
        if taken and len(" ".join([*taken, sentence])) > width and not _only_introduces(taken):
            break
        taken.append(sentence if sentence[-1] in ".!:;。！" else f"{sentence};")
    while len(taken) > 1 and taken[-1].endswith(":"):  # it introduces something that was left out
        del taken[-1]
    return shortened(" ".join(taken).rstrip(";:"), width)


def _only_introduces(taken: Sequence[str]) -> bool:
    return all(sentence.endswith(":") for sentence in taken) or sum(map(len, taken)) < SHORTEST


def _with_lead_in(line: Sequence[str], position: int) -> str:
    """Return a line's sentence with those before it that it depends on, or "" if they are not there."""
    for start in range(position, max(position - MAX_LEAD_IN, 0) - 1, -1):
        if not line[start] or line[start].endswith("?"):
            break
        if not _is_dependent(line[start]):
            return " ".join(line[start : position + 1])
    return ""


def telling(texts: Iterable[str], *patterns: re.Pattern[str]) -> Iterator[str]:
    """Yield the statements in some texts that match any of the patterns. Each can be read by itself."""
    for text in texts:
        if not any(pattern.search(text, 0, MAX_READ) for pattern in patterns):
            continue
        for line in map(_split, _lines(text)):
            for position, sentence in enumerate(line):
                if sentence.endswith(":") or not any(pattern.search(sentence) for pattern in patterns):
                    continue
                statement = _with_lead_in(line, position)
                if SHORTEST <= len(statement) <= LONGEST and not _THINKING_ALOUD.search(statement):
                    yield statement


def is_about(text: str, words: Sequence[str]) -> bool:
    """Tell whether a text contains at least half of some lower-case words. With no words, any text does."""
    if not words:
        return True
    lower = text[:MAX_READ].lower()
    return 2 * sum(word in lower for word in words) >= len(words)


def reasons(events: Sequence[Event], limit: int, about: Sequence[str] = ()) -> list[str]:
    """Return the agent's sentences that best state a decision or a cause, the later first among equals.

    If `about` has words, only sentences about them are returned.
    """
    replies = (event.text for event in reversed(events) if event.kind == REPLY and is_about(event.text, about))
    candidates = dict.fromkeys(islice(telling(replies, DECIDING, EXPLAINING), MAX_REASONS))

    def weight(sentence: str) -> int:
        points = 2 * sum(word in sentence.lower() for word in about)
        if DECIDING.search(sentence):
            points += 1
        if EXPLAINING.search(sentence.replace("because", "")):  # "because" alone is too common to count
            points += 1
        return points

    relevant = [sentence for sentence in candidates if is_about(sentence, about)]
    return sorted(relevant, key=weight, reverse=True)[:limit]


def request(prompt: str, width: int = 200) -> str:
    """Return a prompt in short. If it is a pasted plan, return the plan's heading."""
    if plan := _PLAN_OPENING.match(prompt):
        prompt = prompt[plan.end() :].partition("\n")[0]
    return shortened(prompt, width)


def is_task(event: Event) -> bool:
    """Tell whether an event is a prompt that says what to do, unlike "yes, go on"."""
    return event.kind == PROMPT and len(event.text) >= (60 if _GO_AHEAD.match(event.text) else 8)


def closing_reply(turn: Iterable[Event]) -> str:
    """Return a turn's last reply. If that is as brief as "All green", prefer a fuller one just before it."""
    replies = [event.text for event in turn if event.kind == REPLY]
    for reply in reversed(replies[-3:]):
        if len(gist(reply)) >= 2 * SHORTEST:
            return reply
    return replies[-1] if replies else ""
