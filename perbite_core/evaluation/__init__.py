"""Scoring results against truth, PerBite's own or anyone's. The metrics themselves are SQL."""
