"""Tools that are built around scikit-learn's estimators."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.ensemble import VotingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from deciban import AutoBayes, DecibanError, DecibanWarning, NaiveBayes

_rng = np.random.default_rng(0)
Y = _rng.integers(2, size=300)
X = _rng.poisson(np.where(Y[:, None], [0.5, 2, 0.5, 0.1, 0.5, 0], [0.5, 0.1, 0.5, 2, 0.5, 0]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("model", [NaiveBayes(), NaiveBayes("multinomial"), AutoBayes(joint=())], ids=repr)
def test_selectors_find_the_telling_columns(model, form):
    assert not hasattr(model, "feature_importances_")
    for selector in SelectFromModel(model), RFE(model, n_features_to_select=2, step=2):
        assert selector.fit(form(X), Y).get_support(indices=True).tolist() == [1, 3]


def test_feature_importances_are_shares_in_the_order_of_the_columns():
    model = NaiveBayes({"a": "ignore"}).fit(pd.DataFrame(X, columns=list("abcdef")), Y)
    worth = dict(model.importances()["term", "importance"].rows())
    shares = [worth.get(name, 0) / sum(worth.values()) for name in "abcdef"]
    assert model.feature_importances_ == pytest.approx(shares)


def test_requests_are_routed_and_survive_cloning():
    weights = 1.0 + Y
    with sklearn.config_context(enable_metadata_routing=True):
        model = NaiveBayes().set_fit_request(sample_weight="counts").set_score_request(sample_weight=False)
        rows = np.arange(300)
        found = cross_validate(
            model, X, Y, params={"counts": weights}, cv=[(rows, rows)], return_estimator=True
        )
        (fitted,) = found["estimator"]
        assert fitted.class_count_.sum() == weights.sum()
        assert found["test_score"][0] == fitted.score(X, Y)
        with pytest.raises(ValueError, match="not explicitly set as requested"):
            make_pipeline(NaiveBayes().set_fit_request(sample_weight=None)).fit(X, Y, sample_weight=weights)
        requests = (
            NaiveBayes().set_partial_fit_request(classes=True).get_metadata_routing().partial_fit.requests
        )
    assert requests == {"sample_weight": True, "classes": True}


def test_a_copy_can_drop_its_names_as_shap_has_it_do():
    rows = pd.DataFrame({"size": X[:, 1], "colour": np.where(X[:, 3], "red", "blue")})
    model = NaiveBayes().fit(rows, Y)
    predict = copy.deepcopy(model.predict_proba)
    predict.__self__.feature_names_in_ = None
    assert predict(rows.to_numpy()) == pytest.approx(model.predict_proba(rows))
    assert model.feature_names_in_.tolist() == ["size", "colour"]
    with pytest.raises(DecibanError, match="only be set to None"):
        model.feature_names_in_ = ["a", "b"]


def test_priors_for_a_label_that_is_not_there():
    model = NaiveBayes(priors={0: 0.5, 1: 0.9, 2: 0.1})
    with pytest.warns(DecibanWarning, match="priors names label '2'"):
        VotingClassifier([("bayes", model)]).fit(X, Y + 1)
    with pytest.warns(DecibanWarning, match="priors names label '2'"):
        model.cross_validate(X, Y)
    with warnings.catch_warnings(action="error"):
        model.partial_fit(X, Y)
        model.cross_validate(X, [2, *Y[1:]])  # One fold has no row of the rare class to learn.
