"""Sampling variation made visible: refits of simulated and of resampled data."""
