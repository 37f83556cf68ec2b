"""The right call, for those that come from habits of R, statsmodels or scikit-learn."""

import os
import re
from collections.abc import Collection

from betahat.errors import BetahatError, FormulaError, suggest
from betahat.formula import parse

_ATTRIBUTES = {
    name: instead
    for names, instead in {
        "params coef_ coefficients coefs beta": "fit.coef",
        "intercept_ intercept": 'fit.coef["(Intercept)"]',
        "bse std_errors stderr std_error": "fit.se",
        "tvalues tstat t": "fit.t_values",
        "pvalues pvalue p_value p": "fit.p_values",
        "conf_int ci": "fit.confint()",
        "rsquared r_squared R2 score": "fit.r2",
        "rsquared_adj adj_r_squared": "fit.adj_r2",
        "resid": "fit.residuals",
        "fittedvalues fitted_values": "fit.fitted",
        "nobs": "fit.n",
        "df_residual": "fit.df_resid",
        "ssr sse SSE RSS deviance": "fit.rss",
        "centered_tss sst SST TSS": "fit.tss",
        "ess": "fit.tss - fit.rss",
        "sigma": "fit.rse",
        "rmse RMSE": "fit.mse ** 0.5, which divides by n, or fit.rse, which divides by fit.df_resid",
        "slope slopes": "fit.coef, with the predictor's name",
        "rvalue r": "fit.r2 ** 0.5, with the slope's sign, or bh.cor(data)",
        "model exog": "fit.design_matrix() or fit.augment()",
        "scale mse_resid": "fit.rse ** 2",
        "fvalue fstatistic": "fit.f",
        "f_pvalue": "fit.f_p_value",
        "llf": "fit.loglik",
        "cov_params": "fit.vcov",
        "summary2": "fit.summary()",
        "get_prediction": 'fit.predict(new, "prediction")',
        "get_influence": "bh.influence(fit)",
        "t_test f_test wald_test": 'bh.test(fit, "x = 0")',
        "get_robustcov_results": 'fit.update(vcov="HC3")',
        "fixef": "fit.effects(factor)",
        "fit": "the result of lm itself, which is fitted already",
        "plot": "bh.plot.fit(fit) or bh.plot.diagnostics(fit)",
        **{name: f"bh.{name}(fit)" for name in ("anova", "check", "vif", "explain", "cv", "report")},
    }.items()
    for name in names.split()
}


class UnknownAttribute(BetahatError, AttributeError):
    pass


def unknown_attribute(name: str, known: Collection[str]) -> AttributeError:
    if name.startswith("_"):  # as pickle and notebooks ask
        return AttributeError(name)
    advice = _ATTRIBUTES.get(name, "")
    # Advice that names no attribute is one of bh's functions. They take lm's fits, which alone have `se`.
    uses = re.findall(r"fit\.(\w+)", advice.replace("plot.fit", "")) or ["se"]
    instead = f"Use {advice}." if advice and set(uses) <= set(known) else suggest(name, known)
    return UnknownAttribute(f"A fit has no {name!r}. {instead}".strip())


def check_formula(formula: object) -> None:
    """Refuses data in the formula's place."""
    path = isinstance(formula, str) and "~" not in formula[1:] and re.search(r"^example:|\.\w{2,8}$", formula)
    if isinstance(formula, str) and not (
        path and " " not in formula.rpartition(os.sep)[2] and "+" not in formula
    ):
        if formula.lstrip().startswith(("+", "-")) and "~" not in formula:
            raise FormulaError(
                f'A formula needs a ~. To change a fit\'s, write update(". ~ . {formula.strip()}").'
            )
        if "~" not in formula:
            parse(formula)  # which refuses it, before the next argument is taken for a file
        return
    message = 'The formula comes first and is text, and the data follows it, as in lm("y ~ x", data).'
    if hasattr(formula, "shape") or isinstance(formula, list):
        message += ' For arrays of predictors and responses, write lm("y ~ X", {"y": y, "X": X}).'
    raise FormulaError(message)
