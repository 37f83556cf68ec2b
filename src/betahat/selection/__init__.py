"""Choose among a model's terms, and estimate its error on rows that it has not seen."""
