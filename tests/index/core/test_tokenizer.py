import unicodedata

import pytest

from index.core.tokenizer import stems, terms
from tests.support.memory import session

# One word, as it is written with and without its marks.
SPELLINGS = {
    "hebrew": ("שָׁלוֹם", "שלום"),
    "harakat": ("مُشْكِلَةٌ", "مشكلة"),
    "tatweel": ("كتـــاب", "كتاب"),
    "hamza": ("إعدادات", "اعدادات"),
    "persian": ("کلید", "كليد"),
    "tonos": ("σφάλμα", "σφαλμα"),
    "sigma": ("κωδικός", "ΚΩΔΙΚΟΣ"),
    "polytonic": ("ἀρχῇ", "αρχη"),
    "stress": ("доро\u0301га", "дорога"),
    "yo": ("Ёмкость", "емкость"),
    "turkish": ("İstanbul", "istanbul"),
    "yoruba": ("ọ\u0300rọ\u0300", "oro"),
    "nukta": ("फ़ाइल", "फाइल"),
    "joiner": ("ශ්\u200dරී", "ශ්රී"),
    "non-joiner": ("సాఫ్ట్\u200cవేర్", "సాఫ్ట్వేర్"),
}


@pytest.mark.parametrize(("marked", "plain"), SPELLINGS.values(), ids=SPELLINGS)
def test_a_word_is_the_same_term_with_and_without_its_marks(marked, plain):
    (term,) = terms(plain)
    assert terms(marked) == [term]
    assert stems(marked) == stems(plain)


@pytest.mark.parametrize("word", ["café", "lỗi", "σφάλμα", "новый", "ёлка", "أخطاء", "データ", "서버", "கொடு"])
def test_decomposed_text_has_the_same_terms(word):
    assert terms(unicodedata.normalize("NFD", word)) == terms(word)


@pytest.mark.parametrize("word", ["हिन्दी", "त्रुटि", "সংস্করণ", "தரவுத்தளம்", "പ്രശ്നം", "ಸಮಸ್ಯೆ", "ਗ਼ਲਤੀ"])
def test_an_indic_word_is_one_term(word):
    assert len(terms(word)) == 1


@pytest.mark.parametrize(("one", "other"), [("काम", "कम"), ("мой", "мои"), ("バス", "パス"), ("ดู", "ดุ")])
def test_marks_that_make_another_word_are_kept(one, other):
    assert terms(one) != terms(other)


def test_the_persian_non_joiner_is_a_space():
    assert terms("می\u200cروم") == terms("می روم")


@pytest.mark.parametrize(("written", "asked"), [(0, 1), (1, 0)])
async def test_search_finds_either_spelling_by_the_other(memory, written, asked):
    await memory.add(*(session(name, [f"we renamed {forms[written]} today"]) for name, forms in SPELLINGS.items()))
    assert {name: memory.found(forms[asked]) for name, forms in SPELLINGS.items()} == {
        name: [name] for name in SPELLINGS
    }
