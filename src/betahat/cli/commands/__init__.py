"""One module for each command.

`--help` and tab completion import all of them, so each imports NumPy, polars and the models only as it runs.
"""
