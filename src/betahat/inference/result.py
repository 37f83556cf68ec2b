"""What the results of tests and of estimates have in common."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from betahat.data import Frame, Output
from betahat.model.fitted_model import FittedModel
from betahat.model.result_frames import frame
from betahat.tables import Column, Result


@dataclass(frozen=True, eq=False, kw_only=True)
class Inference(Result):
    formula: str
    """That of the model."""
    covariance: str | None
    """How the standard errors were computed, unless they are the classical ones."""
    notes: tuple[str, ...]
    """Sentences on the fit, and on the test or the estimates."""
    _output: Output

    @property
    def table(self) -> Frame:
        """The numbers, as a frame."""
        return frame(self._output, self._columns())

    def facts(self) -> Mapping[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "notes" and name[0] != "_"}

    @abstractmethod
    def _columns(self) -> list[Column]: ...

    def _setting(self) -> list[str]:
        return [
            f"Model: {self.formula}",
            *([f"Standard errors: {self.covariance}"] if self.covariance else []),
        ]


def about(model: FittedModel) -> dict[str, Any]:
    """The fields that follow from the model."""
    return {
        "formula": model.specification.line,
        "covariance": model.covariance.description,
        "_output": model.output,
    }
