"""Fitting PerBite to a study's own weighed plates, and applying that fit."""
