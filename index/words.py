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
# These begin with a rare character and then look back, which `re` finds many times faster than a word's start.
FROM_HUMP = re.compile(r"[A-Z](?:(?<=[A-Za-z0-9][a-z0-9].)|(?<=[A-Z].)[a-z]{2})[A-Za-z0-9]*+")
SIGNED = re.compile(r"[+#](?<=(?<![A-Za-z0-9])([A-Za-z]).)((?<=#)|(?<=\+)\+)(?![A-Za-z0-9]{3})")
FLAG = re.compile(r"--(?<![\w-]--)([A-Za-z][A-Za-z0-9-]*)")
HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
ASCII = bytes(range(128))
APART = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))


def _analyzer(*filters: Filter) -> TextAnalyzer:
    builder = TextAnalyzerBuilder(Tokenizer.simple())
    for step in Filter.remove_long(MAX_TERM), Filter.lowercase(), Filter.ascii_fold(), *filters:
        builder = builder.filter(step)
    return builder.build()


def plain_analyzer() -> TextAnalyzer:
    return _analyzer()


def stem_analyzer() -> TextAnalyzer:
    """Each stemmer leaves the other's alphabet alone."""
    return _analyzer(Filter.custom_stopword(sorted(STOP_WORDS)), Filter.stemmer("english"), Filter.stemmer("russian"))


class _Analyzers(threading.local):
    """An analyzer is slow to build, and serves one thread at a time."""

    def __init__(self) -> None:
        self.plain, self.stemming = plain_analyzer(), stem_analyzer()


_analyzers = _Analyzers()


def spaced(text: str) -> str:
    """Return text in which every term stands apart."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text)
    if not UNSPACED.search(text.encode(errors="ignore").translate(None, ASCII).decode()):  # most of it is passed over
        return text
    return UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)


def humps(identifier: str) -> str:
    return HUMP.sub(" ", identifier)


_cached_humps = lru_cache(maxsize=8192)(humps)


def signed_names(text: str) -> list[str]:
    """Spell out the signs of `C++` and `--force`, which would otherwise be lost."""
    signed = SIGNED.findall(text) if "++" in text or "#" in text else []
    names = [letter + ("plusplus" if plus else "sharp") for letter, plus in signed]
    return names + ["dashdash" + flag.replace("-", "") for flag in FLAG.findall(text)]


def inner_words(text: str) -> str:
    """Return the words that hide in a text's identifiers, so that `user profile` finds `getUserProfile`."""
    words = text.encode("ascii", "replace").translate(APART).decode()
    compounds = {words[words.rfind(" ", 0, hump.start()) + 1 : hump.end()]: 0 for hump in FROM_HUMP.finditer(words)}
    return " ".join([*(_cached_humps(one) for one in compounds if len(one) < MAX_TERM), *signed_names(text)])


def terms(text: str) -> list[str]:
    return _analyzers.plain.analyze(spaced(text))


def stems(text: str) -> list[str]:
    return _analyzers.stemming.analyze(spaced(text))
