"""What each feature adds to a candidate's log odds, at each depth of ranking. `tests.bench.weights` fits them."""

GLANCE = {
    "date": 6.0,
    "window": 4.9,
    "session": 4.38,
    "topic": 5.34,
    "nearest": 5.01,
    "work": 9.55,
    "length": -0.3,
    "verbatim": 7.66,
}
READ = {
    "date": 5.44,
    "window": 2.12,
    "topic": 4.17,
    "nearest": 3.01,
    "work": 7.27,
    "length": -0.5,
    "sentences": 4.98,
    "breadth": 2.85,
    "gist": 4.13,
    "pairs": 3.96,
    "personal": 4.61,
    "verbatim": 7.78,
}
RERANKED = {
    "date": 5.23,
    "window": 0.77,
    "topic": 3.3,
    "work": 8.39,
    "length": -0.33,
    "sentences": 0.81,
    "gist": 2.06,
    "pairs": 2.32,
    "personal": 3.69,
    "reranker": 0.33,
    "verbatim": 6.93,
    "sure": 0.26,
    "dated": 1.14,
    "early": 1.75,
}
NAMED = 12  # not fitted: an exact code must lead, whatever is said of its look-alikes
