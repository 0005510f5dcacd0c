"""Each network's one definition, in torch. `python -m training.export` makes graphs of them."""
