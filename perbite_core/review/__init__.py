"""Checking and correcting a run: what a person decides of a meal, and what follows from it."""
