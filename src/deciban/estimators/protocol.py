"""scikit-learn's estimator protocol, without importing scikit-learn."""

import inspect
import sys
from typing import Any, Self

from deciban.runtime.errors import DecibanError, unknown


class NotFitted(DecibanError, AttributeError):
    """Stands in for scikit-learn's NotFittedError until that is loaded."""


def not_fitted(owner: object) -> Exception:
    error: type[Exception] = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", NotFitted)
    return error(f"this {type(owner).__name__} is not fitted yet; call fit first")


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
        """Every method that takes `sample_weight` asks for it."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.partial_fit, request.score):
            method.add_request(param="sample_weight", alias=True)
        return request
