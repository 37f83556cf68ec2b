"""The steps that bring an earlier version of a model file to the present one."""

import re
from typing import Any

import numpy as np

from betahat.formula import parse_expression
from betahat.model.covariance import rounding_floor


def migrated(body: dict[str, Any], version: int) -> dict[str, Any]:
    for step in _STEPS[version - 1 :]:
        body = step(body)
    return body


def _from_version_1(body: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had no specification. It kept the options only in the sentences that it printed."""
    covariance, remarks = body["covariance"], []
    covariance["inestimable"], kind = covariance.pop("blind"), covariance.pop("kind")
    covariance["floor"], moments = 0.0, body["moments"]
    if covariance["root"]:
        largest = np.linalg.norm(covariance["root"], axis=0).max()
        covariance["floor"] = float(rounding_floor(largest, moments["n"], moments["perfect"]))
    specification = {"formula": body.pop("formula"), "vcov": "classical" if kind == "cluster" else kind}
    if body["design"]["weights"] is not None:
        weights = parse_expression(body["design"]["weights"])
        specification["weights"] = weights.value if weights.kind == "name" else weights.text
    body["design"] |= {"text_columns": None, "absorbed": []}
    covariance["repaired"] = False
    body["observed"] |= {"singletons": 0, "excluded": 0}
    for variable in body["design"]["variables"]:
        variable |= {"contrast": "treatment", "suffixes": [], "members": None}
    description = covariance["description"] or ""
    if found := re.fullmatch(r"clustered by (.*) \([\d,]+ clusters, CR1\)", description, re.DOTALL):
        specification["cluster"] = found[1]
    if found := re.fullmatch(r"HAC \(Newey-West, ([\d,]+) lags?\)", description):
        specification["lags"] = int(found[1].replace(",", ""))
    for remark in body["remarks"]:
        if found := re.match(r"The terms were chosen by (.*), using these same rows\. ", remark):
            specification["selected_by"] = found[1]
        else:
            remarks.append(remark)
    return {**body, "absorbed": None, "smearing": None, "specification": specification, "remarks": remarks}


_STEPS = [_from_version_1]
