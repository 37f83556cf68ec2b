"""Sampling variation made visible: refits of simulated and of resampled data."""

from betahat.resampling.bootstrapping import Bootstrap, bootstrap
from betahat.resampling.simulating import simulate
from betahat.resampling.simulation import Simulation

__all__ = ["Bootstrap", "Simulation", "bootstrap", "simulate"]
