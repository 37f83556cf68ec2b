"""A fit, explained in one HTML file."""

from betahat.reporting.page import Report, report

__all__ = ["Report", "report"]
