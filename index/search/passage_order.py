"""Orders a hit's passages by how likely each is to hold the answer.

The passage that matches a question best is often the one that asks it, or a first guess. So the order also favours
passages that conclude, and later ones.
"""

import math
import re

from crdt.sessions import COMPACTION, PROMPT, REPLY
from index.extract import prose
from index.reader.texts import Texts
from index.search import weights
from index.search.request import Hit, ScoredPassage, Tier

USUAL_SIZE = 500  # characters
CONCLUSIVE = re.compile(r"\b(?:because|cause[sd]?|fix(?:ed)?|decided|instead|so that|turned out|solution)\b", re.I)
TENTATIVE = re.compile(r"\b(?:let me|let's|I'll|I will|might|maybe|perhaps|probably|I suspect|could be)\b", re.I)
WHY = re.compile(r"\b(?:why|cause[sd]?|reason|motivation|rationale)\b", re.I)
HOW = re.compile(r"\bhow (?:do|to|can|should)\b|\b(?:run|command)\b", re.I)
CAUSE = re.compile(r"\b(?:because|cause[sd]?|reason|why|problem|rationale)\b", re.I)
COMMAND = re.compile(r"```(?:bash|sh|shell|console)|`[a-z./][\w./-]* [\w-][^`\n]*`")


def text_at(texts: Texts, hit: Hit, passage: ScoredPassage) -> str:
    return texts.message(hit.source, passage.at)[passage.start : passage.end]


def features_of(texts: Texts, hit: Hit, question: str) -> list[tuple[ScoredPassage, dict[str, float]]]:
    """Return a hit's passages of dialogue, each with the features that tell whether it holds the answer."""
    passages = [passage for passage in hit.scored if not passage.is_tool_call]
    positions = [passage.position for passage in passages]
    shares = {passage.at: math.exp(passage.odds) for passage in reversed(passages)}
    asks_why, asks_how = bool(WHY.search(question)), bool(HOW.search(question))
    described = []
    for passage in passages:
        text = text_at(texts, hit, passage)
        features: dict[str, float] = {
            "share": passage.odds,
            "size": math.log(max(len(text), 1) / USUAL_SIZE),
            "explains": bool(prose.EXPLAINING.search(text) or prose.DECIDING.search(text)),
            "concludes": bool(CONCLUSIVE.search(text)),
            "tentative": passage.kind == REPLY and bool(TENTATIVE.search(text)),
            "asks": passage.kind == PROMPT and "?" in text and len(text) < USUAL_SIZE,
            "answers": shares.get(passage.heading, 0) if passage.kind == REPLY else 0,
            "gives_cause": asks_why and bool(CAUSE.search(text)),
            "gives_command": asks_how and bool(COMMAND.search(text)),
            "opens": passage.start == 0,
            "summary": passage.kind == COMPACTION,
            "narration": passage.is_narration,
            "late": sum(position < passage.position for position in positions) / len(positions),
        }
        described.append((passage, features))
    return described


def order_passages(texts: Texts, hit: Hit, question: str) -> None:
    """Order a hit's passages by their odds of holding the answer, and let the hit stand at the first."""
    described = features_of(texts, hit, question)
    if not described:
        hit.scored = []
        return
    stands_at_passage = any(passage.at == hit.at for passage, _ in described)  # and not at a tool call
    for passage, features in described:
        passage.odds = weights.log_odds(features, weights.PASSAGE)
    hit.scored = sorted((passage for passage, _ in described), key=lambda passage: -passage.odds)
    best = hit.scored[0].odds
    total = best + math.log(sum(math.exp(passage.odds - best) for passage in hit.scored))
    for passage in hit.scored:
        passage.odds -= total
    if stands_at_passage and hit.tier is Tier.RELEVANT:
        hit.at, hit.time = hit.scored[0].at, hit.scored[0].time
