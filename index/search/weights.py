"""What each feature adds to a candidate's log odds, at each depth of ranking. `tests.bench.weights` fits them."""

GLANCE = {"date": 5.0, "window": 4.0, "session": 3.0, "topic": 5.0, "nearest": 3.0, "work": 10.0, "length": -0.5}
READ = GLANCE | {"window": 1.5, "sentences": 3.0, "breadth": 3.0, "gist": 6.0, "pairs": 3.0, "personal": 4.0}
RERANKED = READ | {"reranker": 0.4}
