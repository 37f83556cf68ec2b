"""Choose among a model's terms, and estimate its error on rows that it has not seen."""

from betahat.selection.best import Subsets, subsets
from betahat.selection.selection import Selection
from betahat.selection.steps import Steps, step

__all__ = ["Selection", "Steps", "Subsets", "step", "subsets"]
