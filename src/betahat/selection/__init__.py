"""Choose among a model's terms, and estimate its error on rows that it has not seen."""

from betahat.selection.best import Subsets, subsets
from betahat.selection.selection import Selection
from betahat.selection.steps import Steps, step
from betahat.selection.validated import CrossValidation
from betahat.selection.validation import cv

__all__ = ["CrossValidation", "Selection", "Steps", "Subsets", "cv", "step", "subsets"]
