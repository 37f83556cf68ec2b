"""Model files: versioned JSON that holds a fit's design and factorised moments, and none of its rows.

Floats are written with every digit, so a loaded model computes what the saved one did, bit for bit.
A change to what is stored needs a new VERSION, and a step in `migrations` from the old one.
"""

import json
import math
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from betahat.atomic import atomic_write
from betahat.design import Coding, Design, DroppedRows, ModelTerms
from betahat.design.absorbed import AbsorbedFactor
from betahat.errors import BetahatError, command_flags, literal, option
from betahat.formula import Node, Terms, parse_expression
from betahat.formula.matrices import is_matrix, matrix
from betahat.linalg.stored import solution_from, solution_parts
from betahat.model.augment import ResidualSummary
from betahat.model.covariance import Covariance
from betahat.model.estimate import Observed
from betahat.model.fitted_model import FittedModel
from betahat.model.migrations import migrated
from betahat.model.penalized_model import PenalizedModel
from betahat.model.predictor_summary import summary_from, summary_parts
from betahat.model.specification import Specification, written_call
from betahat.tables.result import OFFICE_FORMATS

FORMAT, VERSION = "betahat model", 2


def write(model: FittedModel | PenalizedModel, path: str | os.PathLike[str]) -> None:
    if method := OFFICE_FORMATS.get(Path(path).suffix[1:].lower()):
        name = os.fspath(path)
        remedy = option("output", name) if command_flags() else written_call(method, literal(name))
        raise BetahatError(
            f"{option('save')} writes a model file, which is JSON. For the table, use {remedy}."
        )
    if isinstance(model, PenalizedModel):
        own, files = {"penalized": model.stored()}, model.files
    else:
        own, files = _least_squares(model), model.source.files if model.has_rows else ()
    body = _plain(_described(model) | own)
    # One line for each part: short enough to read, and written by json's fast encoder.
    parts = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in body.items())
    head = f'"format": "{FORMAT}", "version": {VERSION}, "checksum": "{_checksum(body)}"'
    with atomic_write(path, files) as file:
        file.write(f'{{{head},\n "model": {{\n{parts}\n }}\n}}\n'.encode())


def read(path: str | os.PathLike[str]) -> FittedModel | PenalizedModel:
    if not isinstance(path, str | os.PathLike):
        raise BetahatError(f"load takes the path of a model file, not {type(path).__name__}.")
    name = os.fspath(path)
    remedy = "Fit the model again and save it, with Fit.save or betahat fit --save."
    try:
        with Path(name).expanduser().open("rb") as file:
            # A data file given by mistake may be huge.
            document = json.load(file) if b"{" in file.peek()[:8] else None
    except OSError as error:
        raise BetahatError(f"Cannot read {name!r}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise BetahatError(f"{name!r} is cut off or damaged: it is not valid JSON. {remedy}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise BetahatError(f"{name!r} is not a betahat model file. {remedy}")
    version: Any = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise BetahatError(
            f"{name!r} has format version {version}, and this betahat reads up to {VERSION}. Upgrade betahat."
        )
    try:
        if version not in range(1, VERSION + 1) or document["checksum"] != _checksum(document["model"]):
            raise ValueError
        return _restored(migrated(_unplain(document["model"]), int(version)))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise BetahatError(f"{name!r} is damaged or has been edited since it was saved. {remedy}") from None


def _described(model: FittedModel | PenalizedModel) -> dict[str, Any]:
    design, observed, specification = model.design, model.observed, model.specification
    terms, model_terms, gaps = design.terms, design.model_terms, observed.dropped_rows
    place = {node: place for place, node in enumerate(model_terms.variables)}
    kept = [
        terms.response,
        *model_terms.variables,
        *model_terms.keys,
        *terms.offsets,
        *filter(None, [model_terms.weights]),
    ]
    used = {node.text for root in kept for node in root.walk()}
    return {
        "specification": {
            "formula": specification.formula,
            **specification.options(),
            "selected_by": specification.selected_by,
        },
        "design": {
            # As typed, because a term's name rounds its constants.
            "response": terms.response.place.typed,
            "variables": [
                {
                    "expression": node.place.typed,
                    "members": node.columns() if is_matrix(node) else None,
                    **coding._asdict(),
                }
                for node, coding in zip(model_terms.variables, design.codings, strict=True)
            ],
            "terms": [[place[node] for node in term] for term in terms.terms],
            "intercept": terms.intercept,
            "offsets": [node.place.typed for node in terms.offsets],
            "weights": model_terms.weights and model_terms.weights.place.typed,
            "learned": {text: state for text, state in design.learned.items() if text in used},
            "times": design.times,
            "text_columns": design.text_columns,
            "absorbed": [factor.stored() for factor in design.absorbed],
        },
        "observed": {
            "dropped": gaps.dropped,
            "weightless": gaps.weightless,
            "singletons": gaps.singletons,
            "excluded": gaps.excluded,
            "missing": list(gaps.missing.items()),
            "undefined": list(gaps.undefined.items()),
            "ranges": observed.ranges,
            "counts": observed.counts,
            "constant_response": observed.constant_response,
            "log_weights": observed.log_weights,
        },
        "remarks": model.remarks,
    }


def _least_squares(model: FittedModel) -> dict[str, Any]:
    return {
        "smearing": model.smearing,
        "predictors": summary_parts(model.scanned_predictors),
        "residuals": model.residual_summary._asdict(),
        "covariance": {name: getattr(model.covariance, name) for name in _COVARIANCE},
        **solution_parts(model.solution),
    }


_COVARIANCE = ("df", "scale", "description", "root", "inestimable", "floor", "repaired")


def _restored(body: dict[str, Any]) -> FittedModel | PenalizedModel:
    specification, design = Specification(**body["specification"]), _design(body["design"])
    observed, remarks = _observed(body["observed"]), tuple(body["remarks"])
    if "penalized" in body:
        return PenalizedModel.restored(specification, design, observed, remarks, body["penalized"])
    solution = solution_from(body, design.layout.p, design.layout.size)
    errors, residuals = body["covariance"], body["residuals"]
    root, inestimable = (
        None
        if errors[name] is None
        else np.array(errors[name], np.float64).reshape(solution.rank, -1 if solution.rank else 0)
        for name in ("root", "inestimable")
    )
    return FittedModel(
        specification,
        design,
        solution,
        Covariance(
            specification.estimator,
            errors["df"],
            errors["scale"],
            root,
            errors["description"],
            inestimable,
            errors["floor"],
            errors["repaired"],
        ),
        observed,
        remarks,
        ResidualSummary(
            tuple(residuals["values"]), residuals["rows"] and tuple(residuals["rows"]), residuals["sampled"]
        ),
        saved_smearing=body["smearing"],
        saved_predictors=summary_from(body["predictors"]) if "predictors" in body else None,
    )


def _observed(seen: dict[str, Any]) -> Observed:
    missing, undefined = (Counter(dict(seen[name])) for name in ("missing", "undefined"))
    gaps = DroppedRows(
        seen["dropped"], seen["weightless"], missing, undefined, seen["singletons"], seen["excluded"]
    )
    ranges = {name: (least, most) for name, (least, most) in seen["ranges"].items()}
    counts = tuple(map(tuple, seen["counts"]))
    return Observed(gaps, ranges, counts, seen["constant_response"], seen["log_weights"])


def _variable(text: str, members: list[str] | None) -> Node:
    return parse_expression(text) if members is None else matrix(parse_expression(text), members)


def _design(stored: dict[str, Any]) -> Design:
    variables = [_variable(each["expression"], each["members"]) for each in stored["variables"]]
    response, offsets = parse_expression(stored["response"]), tuple(map(parse_expression, stored["offsets"]))
    absorbed = tuple(
        AbsorbedFactor.restored(tuple(map(parse_expression, each["variables"])), each)
        for each in stored["absorbed"]
    )
    nodes: list[Node] = [
        response,
        *variables,
        *offsets,
        *(node for each in absorbed for node in each.variables),
    ]
    terms = Terms(
        response,
        tuple(tuple(variables[place] for place in term) for term in stored["terms"]),
        stored["intercept"],
        offsets,
        tuple(dict.fromkeys(name for node in nodes for name in node.columns())),
        absorbed=tuple(factor.variables for factor in absorbed),
    )
    weights = None if stored["weights"] is None else parse_expression(stored["weights"])
    codings = tuple(
        Coding(tuple(v["levels"]), v["width"], v["logical"], v["contrast"], tuple(v["suffixes"]))
        for v in stored["variables"]
    )
    text_columns = None if stored["text_columns"] is None else tuple(stored["text_columns"])
    return Design(
        ModelTerms(terms, weights, ()), stored["learned"], codings, stored["times"], text_columns, absorbed
    )


def _checksum(body: Any) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(body, sort_keys=True).encode())


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they are written as `{"$float": "inf"}`."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else _plain(value.tolist())
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return {"$float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _unplain(value: Any) -> Any:
    if isinstance(value, dict):
        special = list(value) == ["$float"] and value["$float"] in ("nan", "inf", "-inf")
        return float(value["$float"]) if special else {key: _unplain(item) for key, item in value.items()}
    return (
        [item if type(item) is float else _unplain(item) for item in value]
        if isinstance(value, list)
        else value
    )
