"""Tests of a fit's coefficients and terms, and its comparison with other fits, lines and data."""

from betahat.inference.comparison import Comparison, compare
from betahat.inference.evaluation import Evaluation, evaluate
from betahat.inference.hypothesis import FTest, TTest, test
from betahat.inference.variance import Anova, anova

__all__ = ["Anova", "Comparison", "Evaluation", "FTest", "TTest", "anova", "compare", "evaluate", "test"]
