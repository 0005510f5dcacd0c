"""One module for each group of commands. They import what is slow only when called."""
