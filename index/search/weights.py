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
    "date": 4.97,
    "window": 0.61,
    "topic": 3.75,
    "work": 8.7,
    "length": -0.42,
    "sentences": 2.2,
    "gist": 2.15,
    "pairs": 2.29,
    "personal": 3.85,
    "reranker": 0.34,
    "verbatim": 7.06,
    "sure": 0.22,
}
NAMED = 12  # not fitted: an exact code must lead, whatever is said of its look-alikes
