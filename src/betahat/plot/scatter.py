"""Moved to marks.py."""

from betahat.plot.marks import density_note as density_note
