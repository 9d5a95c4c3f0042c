"""`teduo compare`: train the baselines on a run's data, score everything alike, and report."""
