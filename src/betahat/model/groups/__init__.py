"""One fit for each group of rows."""

from betahat.model.groups.fits import GroupFits
from betahat.model.groups.fitting import lm_by

__all__ = ["GroupFits", "lm_by"]
