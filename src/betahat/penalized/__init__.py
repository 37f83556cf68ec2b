"""The lasso, ridge regression and regression on components: a path of models, and its cross-validation."""
