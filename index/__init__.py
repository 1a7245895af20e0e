"""All that is derived from the log, and can be deleted and rebuilt."""

import os

# The matrices here are small. A pool of threads for them only spins, and takes memory for every core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
