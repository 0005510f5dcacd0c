"""`perbite review`: the page on which a run's meals are checked and corrected."""
