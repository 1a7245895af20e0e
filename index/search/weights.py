"""What each feature adds to a candidate's log odds, at each depth of ranking. `tests.bench.weights` fits them."""

GLANCE = {"date": 5.98, "window": 4.9, "session": 4.32, "topic": 5.38, "nearest": 4.94, "work": 13.02, "length": -0.3}
NAMED = 15  # not fitted: an exact code must lead whatever else is said of its look-alikes
READ = {
    "date": 5.41,
    "window": 2.03,
    "topic": 4.34,
    "nearest": 2.87,
    "work": 10.87,
    "length": -0.46,
    "sentences": 5.02,
    "breadth": 2.74,
    "gist": 4.16,
    "pairs": 3.92,
    "personal": 4.72,
}
RERANKED = READ | {"reranker": 0.3}
