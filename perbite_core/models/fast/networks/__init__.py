"""Each network's one definition, in torch. `python -m training.fit.export` makes graphs of them."""
