"""Parses a query. All of it is literal text, and the only syntax is a pair of double quotes around a phrase."""

import re
from dataclasses import dataclass
from functools import lru_cache

from index.core.tokenizer import QUESTION_WORDS, STOP_WORDS, UNSPACED, humps, signed_names, stems, terms

QUOTED = re.compile(r'(?<!\w)["“]([^"“”]+)["”](?!\w)')
NAME = re.compile(r"[a-z][A-Z]|\w[_/]\w|\w\w\.[a-z]|[A-Za-z]\d\d|\d[a-f]+\d|\d{5}|#\d\d|^--\w")
NOW = re.compile(r"\b(?:now|currently|nowadays|still|these days|at the moment)\b", re.I)
PRESENT = re.compile(r"\b(?:do|does|is|are|should)(?:n't)?\b|^(?:what|who|which) \w+s\b", re.I)
PAST = re.compile(r"\b(?:did|was|were|had|originally|ago|once)(?:n't)?\b", re.I)
MAX_WORDS = 64
MAX_PHRASE_TERMS = 64
FEW_WORDS = 4
TOPIC_WORDS = 3


@dataclass(frozen=True)
class Word:
    """What stands between two spaces, or between quotes. Its terms must be found side by side."""

    text: str
    terms: tuple[str, ...]
    stems: tuple[str, ...]
    parts: tuple[str, ...]  # the terms, with identifiers taken apart
    signed: str  # the term for `C++` or `--force`
    quoted: bool

    @property
    def is_stop_word(self) -> bool:
        return not (self.stems or self.signed or self.quoted)

    @property
    def is_name(self) -> bool:
        """Whether it is an identifier, path, flag, code or hash, for which nothing else can stand in."""
        return NAME.search(self.text) is not None

    @property
    def unspaced(self) -> bool:
        """Whether it is in a script that is written without spaces, such as Chinese."""
        return UNSPACED.search(self.text) is not None


@dataclass(frozen=True)
class Question:
    """A parsed query, whether it is a sentence or a few keywords."""

    text: str
    words: list[Word]
    is_sentence: bool  # a sentence is matched by relevance, while keywords must all be there

    @property
    def key_words(self) -> list[Word]:
        """The words that are not stop words, or all of them if there is no other."""
        return [word for word in self.words if not word.is_stop_word] or self.words

    @property
    def may_match_partly(self) -> bool:
        """Whether less than all of it may match. One word, identifier or phrase is either there or not."""
        return len(self.words) > 1 or (self.words[0].unspaced and not self.words[0].quoted)

    @property
    def seeks_name(self) -> bool:
        """Whether it is an identifier with a few words at most, rather than a message that holds one."""
        return len(self.key_words) <= FEW_WORDS and any(word.is_name for word in self.words)

    @property
    def concerns_now(self) -> int:
        """2 if it says that it asks how things are now, 1 if only its tense does, and else 0."""
        if not self.is_sentence or PAST.search(self.text):
            return 0
        return 2 if NOW.search(self.text) else int(bool(PRESENT.search(self.text)))

    @property
    def is_topic(self) -> bool:
        """Whether it is several keywords that name a subject, so that it matters what is said about them."""
        is_quoted = any(word.quoted for word in self.words)
        return not self.is_sentence and not is_quoted and len(self.key_words) >= TOPIC_WORDS

    @property
    def terms(self) -> list[str]:
        return terms(self.text)[:MAX_PHRASE_TERMS]


def _word(text: str, *, quoted: bool = False) -> Word:
    signed = [] if quoted else terms(" ".join(signed_names(text)))
    return Word(
        text,
        terms=tuple(terms(text)[:MAX_PHRASE_TERMS]),
        stems=tuple(stems(text)[:MAX_PHRASE_TERMS]),
        parts=tuple(terms(humps(text))[:MAX_PHRASE_TERMS]),
        signed=signed[0] if signed else "",
        quoted=quoted,
    )


def _is_sentence(text: str, words: list[Word]) -> bool:
    """Say whether a query opens or ends as a question does, or is long and has stop words among its others."""
    if all(term in STOP_WORDS for word in words for term in word.terms):
        return False
    if len(words) > 2 and not words[0].quoted and words[0].terms[0] in QUESTION_WORDS:
        return True
    if len(words) > 1 and text.rstrip().endswith(("?", "？")):
        return True
    return len(words) > 5 and sum(word.is_stop_word for word in words) > 1


def character_pairs(text: str) -> list[str]:
    """Return the neighbouring characters in scripts that are written without spaces, and any that stands alone."""
    return [run[at : at + 2] for run in UNSPACED.findall(text) for at in range(max(len(run) - 1, 1))]


@lru_cache(maxsize=4)  # the steps of one search each ask
def parse(text: str) -> Question:
    """Split a query into words and quoted phrases, each once."""
    words: list[Word] = []
    for number, piece in enumerate(QUOTED.split(text)):
        if number % 2:  # every second piece stood between quotes
            words.append(_word(piece, quoted=True))
        else:
            words += map(_word, piece.split()[: 4 * MAX_WORDS])
    distinct = {(word.terms, word.signed, word.quoted): word for word in words if word.terms}
    words = list(distinct.values())[:MAX_WORDS]
    return Question(text.strip(), words, _is_sentence(text, words))
