"""How text becomes terms, the same way for what is indexed and for what is asked."""

import re
import threading
import unicodedata
from functools import lru_cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

MAX_TERM = 130  # bytes: a SHA-512 in hex still fits

QUESTION_WORDS = frozenset("how what when where which who whom whose why did does do is are was were can".split())
STOP_WORDS = QUESTION_WORDS | frozenset(
    """a about above after again against all am an and any as at be because been before being below between both but
    by could d doing down during each few for from further had has have having he her here hers herself him himself
    his i if in into it its itself just ll m me more most my myself no nor not now of off on once only or other our
    ours ourselves out over own re s same she should so some such t than that the their theirs them themselves then
    there these they this those through to too under until up ve very we while will with would you your yours
    yourself yourselves""".split()
)

# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han and Hangul. Each character is a term.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]+"
)
# The next three begin with a rare character and then look back, which `re` finds many times faster than a word's start.
# They match `UserProfile` in `getUserProfile`, the signs of `C++` and `C#`, and `--force`.
CAMEL_TAIL = re.compile(r"[A-Z](?:(?<=[A-Za-z0-9][a-z0-9].)|(?<=[A-Z].)[a-z]{2})[A-Za-z0-9]*+")
NAME_WITH_SIGN = re.compile(r"[+#](?<=(?<![A-Za-z0-9])([A-Za-z]).)((?<=#)|(?<=\+)\+)(?![A-Za-z0-9]{3})")
FLAG = re.compile(r"--(?<![\w-]--)([A-Za-z][A-Za-z0-9-]*)")
CAMEL_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
ASCII = bytes(range(128))
PUNCTUATION_TO_SPACE = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))

# Unicode's combining classes of the marks that are never left out in writing: kana's voicing marks, and the vowel signs
# of Telugu, Thai, Lao and Tibetan. Other Indic vowel signs have class 0, as letters do.
ESSENTIAL_MARKS = frozenset([0, 8, 84, 91, 103, 118, 129, 130, 132])
# Letters that people write for each other, and that Unicode does not relate.
LETTER_VARIANTS = {
    "\N{GREEK SMALL LETTER FINAL SIGMA}": "\N{GREEK SMALL LETTER SIGMA}",
    "\N{ARABIC LETTER ALEF WASLA}": "\N{ARABIC LETTER ALEF}",
    "\N{ARABIC LETTER ALEF MAKSURA}": "\N{ARABIC LETTER YEH}",
    "\N{ARABIC LETTER FARSI YEH}": "\N{ARABIC LETTER YEH}",
    "\N{ARABIC LETTER KEHEH}": "\N{ARABIC LETTER KAF}",
    "\N{ARABIC LETTER TEH MARBUTA}": "\N{ARABIC LETTER HEH}",
    "\N{ARABIC TATWEEL}": "",
    "\N{SOFT HYPHEN}": "",
    "\N{ZERO WIDTH JOINER}": "",
}
CYRILLIC_WITH_ACCENT = "ёЁѐЀѝЍ"  # the others with a mark, such as й and ї, are letters of their own
# In Indic scripts the non-joiner only changes a letter's shape. In Persian it stands for a space.
INDIC_NON_JOINER = re.compile("\u200c(?<=[\u0900-\u0dff].)")


def _analyzer(*filters: Filter) -> TextAnalyzer:
    builder = TextAnalyzerBuilder(Tokenizer.simple())
    for step in Filter.remove_long(MAX_TERM), Filter.lowercase(), Filter.ascii_fold(), *filters:
        builder = builder.filter(step)
    return builder.build()


def plain_analyzer() -> TextAnalyzer:
    return _analyzer()


def stem_analyzer() -> TextAnalyzer:
    """Return an analyzer that drops stop words and stems English and Russian. Each stemmer keeps to its alphabet."""
    return _analyzer(Filter.custom_stopword(sorted(STOP_WORDS)), Filter.stemmer("english"), Filter.stemmer("russian"))


class _Analyzers(threading.local):
    """Each thread's own analyzers: they are slow to build, and cannot be shared between threads."""

    def __init__(self) -> None:
        self.plain = plain_analyzer()
        self.stemming = stem_analyzer()


_analyzers = _Analyzers()


def _non_ascii(text: str) -> str:
    """Return a text's other characters, which are usually far fewer to search."""
    return text.encode(errors="ignore").translate(None, ASCII).decode()


@lru_cache(maxsize=16384)
def _folded_character(character: str) -> str:
    if character in LETTER_VARIANTS:
        return LETTER_VARIANTS[character]
    if unicodedata.category(character)[0] not in "LM":
        return character
    if unicodedata.name(character, "").startswith("CYRILLIC") and character not in CYRILLIC_WITH_ACCENT:
        return character
    parts = unicodedata.normalize("NFD", character)
    return unicodedata.normalize(
        "NFC", "".join(part for part in parts if unicodedata.combining(part) in ESSENTIAL_MARKS)
    )


def folded(text: str) -> str:
    """Return a text in one spelling: normalised, and without accents or optional vowel marks. Its case is kept.

    Indic scripts keep their vowel signs. They lose the virama and the nukta, at which tantivy would split a word.
    """
    if text.isascii():
        return text
    text = INDIC_NON_JOINER.sub("", unicodedata.normalize("NFKC", text))
    changes = {ord(old): new for old in set(_non_ascii(text)) if (new := _folded_character(old)) != old}
    return text.translate(changes) if changes else text


def spaced(text: str) -> str:
    """Return folded text, with spaces around each character of the scripts that are written without any."""
    if text.isascii():
        return text
    text = folded(text)
    if not UNSPACED.search(_non_ascii(text)):
        return text
    return UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)


def humps(identifier: str) -> str:
    """Return a camel-case identifier with spaces between its words."""
    return CAMEL_BOUNDARY.sub(" ", identifier)


_cached_humps = lru_cache(maxsize=8192)(humps)


def signed_names(text: str) -> list[str]:
    """Spell out the signs of `C++` and `--force`, which would otherwise be lost."""
    signed = NAME_WITH_SIGN.findall(text) if "++" in text or "#" in text else []
    names = [letter + ("plusplus" if plus else "sharp") for letter, plus in signed]
    return names + ["dashdash" + flag.replace("-", "") for flag in FLAG.findall(text)]


def inner_words(text: str) -> str:
    """Return the words inside a text's identifiers, so that `user profile` finds `getUserProfile`."""
    words = text.encode("ascii", "replace").translate(PUNCTUATION_TO_SPACE).decode()
    identifiers: dict[str, None] = {}  # each once, in order
    for tail in CAMEL_TAIL.finditer(words):
        start = words.rfind(" ", 0, tail.start()) + 1
        identifiers[words[start : tail.end()]] = None
    split = [_cached_humps(identifier) for identifier in identifiers if len(identifier) < MAX_TERM]
    return " ".join(split + signed_names(text))


def terms(text: str) -> list[str]:
    """Return a text's words, in lower case and without accents."""
    return _analyzers.plain.analyze(spaced(text))


def stems(text: str) -> list[str]:
    """Return the stems of a text's words, without stop words."""
    return _analyzers.stemming.analyze(spaced(text))
