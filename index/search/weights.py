"""What each feature adds to the log odds of a choice. `tests.bench.weights` fits the numbers."""

from collections.abc import Mapping

# Whether a passage's session answers the question. Shares of the terms weigh each term by its rarity.
FIRST_PASS = {
    "similarity": 5.25,  # of the passage's vector to the question's
    "words": 2.78,  # the share of the terms that the passage holds
    "window": 6.1,  # the same with its neighbours
    "session": 2.28,  # the terms in all of the session's passages, allowing for its length
    "exchange": 4.22,  # the highest similarity in the passage's exchange
    "early": 0.53,  # it stands near the start of its session
    "narration": -1.83,  # it says little more than "Let me look"
    "summary": -0.92,  # it is from a compaction, which retells the session
    "length": -0.89,  # the logarithm of the dialogue's length
    "date": 5.35,  # how near the passage is to a date that the question names
    "work": 8.19,  # the score of the session's best tool call
    "verbatim": 3.79,  # its square
    "recency": 2.5,  # for a question about now, how late the session is; not fitted, since no label prefers the latest
    "named": 8.0,  # the question's identifiers in the session; not fitted, since an exact code must lead
}
# Which of the leading sessions answers it.
SECOND_PASS = {
    "first_pass": 0.48,
    "reranker": 0.35,  # its logit for the session's best sentences
    "sentences": 3.1,  # the terms, or words like them, in the best two neighbouring sentences
    "dated": 1.17,  # the terms in a sentence in which the person says when
    "topic": 1.91,  # the mean similarity of what the person said
    "length": -0.32,
    "date": 3.37,
    "work": 3.86,
    "verbatim": 2.61,
    "recency": 1.0,
    "named": 4.0,
}
# Which of a session's passages holds the answer.
PASSAGE = {
    "share": 0.46,  # its log odds in the first pass
    "size": 0.64,  # the logarithm of its length
    "concludes": 0.66,  # it has a word such as "because" or "fixed"
    "explains": 0.11,  # it names a cause or a decision outright
    "gives_cause": 0.23,  # it does so for a question that asks why
    "gives_command": 0.81,  # it has a command, for a question that asks how
    "opens": 1.15,  # it is the start of its message
    "tentative": -0.65,  # it has words such as "maybe" or "let me"
    "late": 0.75,  # the share of the session's other good passages that come before it
    "asks": -1.06,  # it is a short question of the person's
    "answers": 1.11,  # the share of the first pass's odds that its request had
    "narration": -1.98,
    "summary": -1.0,
}
# Whether any of the first three sessions answers the question at all.
CONFIDENCE = {
    "bias": -4.81,
    "best_similarity": 6.48,
    "best_window": 2.23,
    "mentioned": 1.76,  # the share of the terms that occur anywhere in the session
    "work": 0.5,
    "unknown": -3.69,  # the share of the terms that occur in no passage at all
    "memory_size": -2.86,  # the more passages there are, the closer some come by chance
}
# The same for a question that has no vector.
CONFIDENCE_BY_WORDS = {
    "bias": -1.57,
    "best_window": 5.58,
    "mentioned": 2.33,
    "work": 1.6,
    "unknown": -3.72,
    "memory_size": -2.83,
}
# Whether an earlier session would help with a prompt. `tests.bench.prompt_weights` fits these.
RELATED = {
    "bias": -7.14,
    "best_similarity": 3.35,
    "topic": 3.02,  # the mean similarity of what the person said in it
    "background": -4.04,  # the similarity of the sessions that come close by chance
    "rare_words": 0.73,  # the logarithm of the weight of the prompt's distinctive words in one passage
    "share": 0.68,  # their share of all the prompt's distinctive words
    "same_branch": 1.37,
    "recent": 1.03,
    "opening": 1.14,  # the prompt is its session's first
    "files": 0.5,  # it edited the files in hand; not fitted, since few labelled prompts have any
}
# The similarity of a passage that has no vector: the usual one, and what all of the question's words add to it.
USUAL_SIMILARITY = 0.28
SIMILARITY_OF_WORDS = 0.8

SHARPNESS = 0.4  # turns log odds into a score that signals can multiply


def log_odds(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    return sum(weight * features.get(name, 0) for name, weight in weights.items())
