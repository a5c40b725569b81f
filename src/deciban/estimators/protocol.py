"""scikit-learn's estimator protocol, without importing scikit-learn."""

import inspect
import sys
from dataclasses import replace
from typing import Any, Self

from deciban.model.model import Model
from deciban.runtime.errors import DecibanError, unknown

UNCHANGED = "$UNCHANGED$"  # scikit-learn's own marker.


class NotFitted(DecibanError, AttributeError):
    """Stands in for scikit-learn's NotFittedError until that is loaded."""


def not_fitted(owner: object) -> Exception:
    error: type[Exception] = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFitted)
    return error(f"this {type(owner).__name__} is not fitted yet; call fit first")


def without_names(model: Model, names: None) -> Model:
    if names is not None:
        raise DecibanError("feature_names_in_ can only be set to None; to rename columns, fit again")
    return replace(model, schema=replace(model.schema, named=False))


class Classifier:
    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        for name in params.keys() - self._defaults().keys():
            raise unknown("parameter", name, self._defaults())
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        given = {name: repr(getattr(self, name)) for name in self._defaults()}
        changed = [
            f"{name}={given[name]}"
            for name, default in self._defaults().items()
            if given[name] != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(sparse=True, string=True, allow_nan=True),
        )

    def get_metadata_routing(self) -> Any:
        """Until it is told otherwise, every method that takes `sample_weight` asks for it."""
        from sklearn import clone
        from sklearn.utils.metadata_routing import MetadataRequest

        if "_metadata_request" in vars(self):
            return clone(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.partial_fit, request.score):
            method.add_request(param="sample_weight", alias=True)
        return request

    def set_fit_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Say what scikit-learn's metadata routing should pass to `fit`.

        Parameters
        ----------
        sample_weight : bool, str or None
            True takes it, False doesn't, a string takes it under that name, and None refuses it.

        Returns
        -------
        self

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().set_fit_request(sample_weight="count")
        >>> model.get_metadata_routing().fit.requests["sample_weight"]
        'count'
        """
        return self._request("fit", sample_weight=sample_weight)

    def set_partial_fit_request(
        self, *, classes: bool | str | None = UNCHANGED, sample_weight: bool | str | None = UNCHANGED
    ) -> Self:
        """Say what scikit-learn's metadata routing should pass to `partial_fit`.

        Parameters
        ----------
        classes, sample_weight : bool, str or None
            True takes it, False doesn't, a string takes it under that name, and None refuses it.

        Returns
        -------
        self

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().set_partial_fit_request(sample_weight="count")
        >>> model.get_metadata_routing().partial_fit.requests["sample_weight"]
        'count'
        """
        return self._request("partial_fit", classes=classes, sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Say what scikit-learn's metadata routing should pass to `score`.

        Parameters
        ----------
        sample_weight : bool, str or None
            True takes it, False doesn't, a string takes it under that name, and None refuses it.

        Returns
        -------
        self

        Examples
        --------
        >>> from deciban import NaiveBayes
        >>> model = NaiveBayes().set_score_request(sample_weight="count")
        >>> model.get_metadata_routing().score.requests["sample_weight"]
        'count'
        """
        return self._request("score", sample_weight=sample_weight)

    def _request(self, method: str, **aliases: bool | str | None) -> Self:
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if alias != UNCHANGED:
                getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = request  # Under this name, scikit-learn's `clone` keeps it.
        return self
