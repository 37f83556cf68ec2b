"""Which fold each row is in, and each fold's moments, for whatever is validated or tuned on unseen rows."""

from betahat.folds.assignment import Folds, fold_name, make_folds
from betahat.folds.moments import FoldMoments, fold_moments, pooled

__all__ = ["FoldMoments", "Folds", "fold_moments", "fold_name", "make_folds", "pooled"]
