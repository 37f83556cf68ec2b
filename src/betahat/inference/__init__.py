"""Tests of a fit's coefficients and terms, and its comparison with other fits, lines and data."""
