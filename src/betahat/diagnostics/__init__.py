"""Whether a fit can be trusted: its assumptions, its influential rows and its collinear terms."""
