"""Telling the foods of a meal apart, following them through its states, and naming them."""
