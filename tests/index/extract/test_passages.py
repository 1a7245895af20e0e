import random
from itertools import pairwise

from index.core.indexed_texts import IndexedText
from index.extract.passages import NO_HEADING, cut_into_passages, spans


def test_spans_cover_any_text_once_and_none_is_too_long_or_a_scrap():
    rng = random.Random(1)
    for _ in range(300):
        pieces = rng.sample(["word ", "End. ", "\n", "\n\n", "\n\n# Title\n", "数据。", "x" * 300], rng.randint(1, 4))
        text = "".join(rng.choices(pieces, k=rng.randint(0, 900)))
        found = list(spans(text))
        assert (found[0][0], found[-1][1]) == (0, len(text))
        assert all(before[1] == after[0] for before, after in pairwise(found))
        assert all(end - start <= 840 for start, end in found)
        assert len(found) == 1 or all(end - start >= 200 for start, end in found)


def test_a_text_is_cut_between_paragraphs():
    paragraphs = [f"Paragraph {number}. " + "It goes on. " * 40 + "\n\n" for number in range(2)]
    text = "".join(paragraphs)
    assert [text[start:end] for start, end in spans(text)] == paragraphs


def test_a_reply_is_headed_by_the_last_real_request_and_narration_gets_no_vector():
    request = "Why does the ledger export drop refunds?"
    narration = "Let me look at the export code, and then at the tests that cover the view and its filters."
    answer = "Negative amounts were filtered out by the view, which had been written before refunds existed."
    steps = [("prompt", request), ("reply", narration), ("command", "ls"), ("prompt", "go on"), ("reply", answer)]
    heading = NO_HEADING
    found = []
    for number, (kind, text) in enumerate(steps, 1):
        passages, heading = cut_into_passages(IndexedText(number, number, kind, 0, number, text), heading)
        found += [(passage.text, passage.heading.text, passage.embedded) for passage in passages]
    assert found == [
        (request, "", True),
        (narration, request, False),
        ("go on", request, False),
        (answer, request, True),
    ]
