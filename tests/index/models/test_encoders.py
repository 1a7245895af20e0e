"""The converted models give what their publishers' code gives."""

import pytest

from tests.support.models import fetched

QUESTION = "why did we drop the retry queue"
SHORT = "The retry queue hid failures, so it was removed."
# Longer than the reach of ModernBERT's local attention, and with its subject at the end.
LONG = "The build took four minutes and passed. " * 20 + SHORT


# The cosines are those that the transformers library gives, in 32-bit floats.
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ibm-granite/granite-embedding-small-english-r2", [0.954, 0.847, 0.725]),
        ("ibm-granite/granite-embedding-30m-english", [0.906, 0.727, 0.516]),
    ],
)
def test_an_embedder_gives_the_original_models_cosines(name, expected):
    embedder = fetched(name).embedder
    cosines = embedder.embed([SHORT, LONG, "Paint the fence."]) @ embedder.embed([QUESTION], is_query=True)[0]
    assert cosines.tolist() == pytest.approx(expected, abs=0.035)


def test_the_reranker_gives_its_published_logits(default_models):
    passages = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    logits = default_models.reranker.logits("How many people live in Berlin?", passages)
    assert logits == pytest.approx([8.607, -4.320], abs=0.3)  # from the model's card
