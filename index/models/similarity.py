"""Puts every embedder's cosines on one scale, on which 0 is an unrelated text and 1 a plain answer.

Models differ widely: a cosine of 0.7 is a close match for one, and means nothing for another.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from index.models.static import Floats, Static

if TYPE_CHECKING:
    from index.models.encoder import Encoder

NARROWEST_SCALE = 0.02
EXAMPLES = {
    "why is the build slow?": "The build recompiles every module, because its cache key includes a timestamp.",
    "how do I reset a password?": "Open the account page and choose a new password from the link in the email.",
    "which database do we use?": "All orders are stored in PostgreSQL, with one replica for reports.",
    "when does the train leave?": "The next train departs from platform four at half past nine.",
    "what crashed the mobile app?": "The app crashed on Android when the camera permission was denied.",
    "how are invoices rounded?": "Each line of an invoice is rounded to the cent before tax is added.",
}


class Scale(NamedTuple):
    unrelated: float
    answering: float


class QuestionVector(NamedTuple):
    values: Floats
    scale: Scale

    def similarity(self, cosines: Floats | float) -> Floats:
        width = self.scale.answering - self.scale.unrelated
        return np.asarray((cosines - self.scale.unrelated) / width)


def scale_of(embedder: "Static | Encoder") -> Scale:
    """Measure an embedder's usual cosine between a question and its answer, and between it and another's."""
    cosines = embedder.embed(list(EXAMPLES), is_query=True) @ embedder.embed(list(EXAMPLES.values())).T
    is_answer = np.eye(len(EXAMPLES), dtype=bool)
    scale = Scale(float(cosines[~is_answer].mean()), float(cosines[is_answer].mean()))
    # A model for another language may not tell the examples apart, and then its cosines are taken as they are.
    return scale if scale.answering - scale.unrelated >= NARROWEST_SCALE else Scale(0, 1)
