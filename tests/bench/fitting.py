"""Fits the weights of a softmax over each example's rows, so that the wanted rows get most of the odds."""

from typing import NamedTuple

import numpy as np

PENALTY = 0.3
FOLDS = 5
STEP_SIZES = 1, 0.5, 0.25, 0.1, 0.02


class Example(NamedTuple):
    """A choice among rows. The rows of one group, such as a session's passages, share their odds."""

    dataset: str
    history: int  # examples of one history are held out together
    share: float  # how much it counts
    features: dict[str, np.ndarray]
    wanted: np.ndarray
    groups: np.ndarray | None = None

    def matrix(self, names):
        return np.stack([self.features.get(name, np.zeros(len(self.wanted))) for name in names], axis=1)


def columns(rows):
    """Turn a dictionary of features for each row into an array for each feature."""
    return {name: np.array([row.get(name, 0) for row in rows], float) for name in set().union(*rows)}


def fit(examples, names, fixed=(), penalty=PENALTY):
    """Return the weights of the named features, by Newton's method. `fixed` has weights that are not fitted."""
    fixed = dict(fixed)
    names = [name for name in names if name not in fixed]
    examples = [example for example in examples if example.wanted.any()]
    features = np.vstack([example.matrix(names) for example in examples])
    offsets = np.concatenate([odds_of(example, fixed) for example in examples])
    wanted = np.concatenate([example.wanted for example in examples])
    shares = np.array([example.share for example in examples])
    sizes = [len(example.wanted) for example in examples]
    starts, owners = np.cumsum([0, *sizes[:-1]]), np.repeat(range(len(sizes)), sizes)

    def moments(odds):
        """Return the weighted sums of the log odds' totals, and of the features' means and covariances."""
        totals = np.logaddexp.reduceat(odds, starts)
        weighted = features * np.exp(odds - totals[owners])[:, None]
        means = np.add.reduceat(weighted, starts)
        covariance = (weighted * shares[owners, None]).T @ features - (means * shares[:, None]).T @ means
        return shares @ totals, shares @ means, covariance

    def loss_at(weights):
        odds = features @ weights + offsets
        loss, gradient, hessian = (
            of_all - of_wanted
            for of_all, of_wanted in zip(moments(odds), moments(np.where(wanted, odds, -1e4)), strict=True)
        )
        return loss + penalty * weights @ weights / 2, gradient + penalty * weights, hessian

    weights = np.zeros(len(names))
    loss, gradient, hessian = loss_at(weights)
    while True:
        # The loss is not convex, so a direction that curves downwards is treated as if it curved upwards.
        curvatures, axes = np.linalg.eigh(hessian)
        step = axes @ (axes.T @ gradient / (np.abs(curvatures) + penalty))
        trials = ((weights - size * step, loss_at(weights - size * step)) for size in STEP_SIZES)
        better = next((trial for trial in trials if trial[1][0] < loss - 0.01), None)
        if not better:
            return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True)} | fixed
        weights, (loss, gradient, hessian) = better


def odds_of(example, weights):
    return example.matrix(weights) @ list(weights.values()) if weights else np.zeros(len(example.wanted))


def held_out(examples, names, fixed=(), penalty=PENALTY):
    """Yield each example with its rows' log odds, under weights that were fitted without its history."""
    for fold in range(FOLDS):
        weights = fit([one for one in examples if one.history % FOLDS != fold], names, fixed, penalty)
        yield from ((one, odds_of(one, weights)) for one in examples if one.history % FOLDS == fold)


def place_of_wanted(example, odds):
    """Return how many groups come before the first wanted one."""
    groups = np.arange(len(odds)) if example.groups is None else example.groups
    totals = np.bincount(groups, np.exp(odds - odds.max()))
    is_wanted = np.bincount(groups, example.wanted) > 0
    return int((totals > totals[is_wanted].max()).sum()) if is_wanted.any() else np.inf


def summary(scored):
    """Return each data set's share of examples in which a wanted group comes first, and among the first five."""
    places = {}
    for example, odds in scored:
        places.setdefault(example.dataset, []).append(place_of_wanted(example, odds))
    rates = {name: [100 * np.mean(np.array(found) < k) for k in (1, 5)] for name, found in places.items()}
    return ", ".join(f"{name} {first:.1f} / {five:.1f}" for name, (first, five) in rates.items())
