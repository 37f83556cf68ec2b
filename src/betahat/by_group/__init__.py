"""One fit for each group of rows."""

from betahat.by_group.fits import GroupFits
from betahat.by_group.fitting import lm_by

__all__ = ["GroupFits", "lm_by"]
