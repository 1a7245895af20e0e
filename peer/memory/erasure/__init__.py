"""Making sure that what was forgotten is gone from this machine, and stays gone."""
