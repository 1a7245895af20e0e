"""The default models, fetched once into this user's cache."""

import fcntl

import pytest

from index.models.files import prepared_folder
from index.models.library import DEFAULT, Models


def fetched(name=DEFAULT):
    """Return the models for an embedder, or skip the test if the hub cannot be reached."""
    from index.models.prepare import prepare

    models = Models(name)
    cache = prepared_folder(name).parent
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "tests.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in several processes
        for missing in models.missing():
            try:
                prepare(missing, prepared_folder(missing))
            except OSError as error:
                pytest.skip(f"{missing} cannot be fetched: {error}")
    return models
