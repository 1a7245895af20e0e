"""Reading a query. All of it is literal text; the only syntax is a pair of double quotes around a phrase."""

import re
from dataclasses import dataclass

from index.words import QUESTION_WORDS, STOP_WORDS, UNSPACED, humps, signed_names, stems, terms

QUOTED = re.compile(r'(?<!\w)["“]([^"“”]+)["”](?!\w)')
NAME = re.compile(r"[a-z][A-Z]|\w[_/]\w|\w\w\.[a-z]|[A-Za-z]\d\d|\d[a-f]+\d|\d{5}|#\d\d|^--\w")
MAX_WORDS = 64
MAX_PHRASE_TERMS = 64
FEW_WORDS = 4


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
    def common(self) -> bool:
        return not (self.stems or self.signed or self.quoted)

    @property
    def name(self) -> bool:
        """Whether it is an identifier, path, flag, code or hash, for which nothing else can stand in."""
        return NAME.search(self.text) is not None

    @property
    def unspaced(self) -> bool:
        return UNSPACED.search(self.text) is not None


@dataclass(frozen=True)
class Question:
    text: str
    words: list[Word]
    asks: bool  # a sentence, to be matched by relevance, rather than words that must all be there

    @property
    def telling(self) -> list[Word]:
        return [word for word in self.words if not word.common] or self.words

    @property
    def loose(self) -> bool:
        """Whether less than all of it may match. One word, identifier or phrase is either there or not."""
        return len(self.words) > 1 or (self.words[0].unspaced and not self.words[0].quoted)

    @property
    def seeks_name(self) -> bool:
        """Whether it is an identifier with a few words at most, rather than a message that holds one."""
        return len(self.telling) <= FEW_WORDS and any(word.name for word in self.words)

    @property
    def terms(self) -> list[str]:
        return terms(self.text)[:MAX_PHRASE_TERMS]


def _word(text: str, *, quoted: bool = False) -> Word:
    signed = [] if quoted else terms(" ".join(signed_names(text)))
    found = (tuple(listed[:MAX_PHRASE_TERMS]) for listed in (terms(text), stems(text), terms(humps(text))))
    return Word(text, next(found), next(found), next(found), signed[0] if signed else "", quoted)


def parse(text: str) -> Question:
    words: list[Word] = []
    for number, piece in enumerate(QUOTED.split(text)):
        words += [_word(piece, quoted=True)] if number % 2 else map(_word, piece.split()[: 4 * MAX_WORDS])
    words = list({(word.terms, word.signed, word.quoted): word for word in words if word.terms}.values())[:MAX_WORDS]
    common = sum(word.common for word in words)
    opens_as_one = len(words) > 2 and not words[0].quoted and words[0].terms[0] in QUESTION_WORDS
    asks = opens_as_one or (len(words) > 1 and text.rstrip().endswith(("?", "？"))) or (common > 1 and len(words) > 5)
    return Question(text.strip(), words, asks and not all(term in STOP_WORDS for word in words for term in word.terms))
