import subprocess
import sys

import joblib
import numpy as np
import pytest
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from support import TAB, TAB_LABELS, TXT, TXT_LABELS, penguins

from deciban import AutoBayes, NaiveBayes


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [NaiveBayes, AutoBayes])
def test_estimator_checks(estimator):
    results = check_estimator(estimator(), on_fail=None)
    assert len(results) > 50
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_pipeline_search_and_joblib(tmp_path):
    X = penguins().to_pandas()
    y = X.pop("species")
    search = GridSearchCV(NaiveBayes(), {"alpha": [0.1, 1], "joint": [(), [("island", "sex")]]}, cv=3).fit(
        X, y
    )
    assert search.best_score_ > 0.9
    joblib.dump(search, tmp_path / "search")
    assert (joblib.load(tmp_path / "search").predict(X) == search.predict(X)).all()
    assert (
        cross_val_score(
            CalibratedClassifierCV(AutoBayes(joint=()), cv=2), X, y, cv=2, scoring="roc_auc_ovr"
        ).min()
        > 0.95
    )
    words = make_pipeline(CountVectorizer(), NaiveBayes()).fit(TXT, TXT_LABELS)
    assert words.predict_proba(["cash"])[0, 1] == pytest.approx(16 / 23)


def test_weights_are_routed():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), NaiveBayes())
        pipeline.fit(np.arange(4.0)[:, None], [0, 0, 1, 1], sample_weight=[1, 2, 3, 4])
    assert pipeline[-1].class_count_.tolist() == [3, 7]


def test_declared_classes_have_columns_before_they_have_rows():
    model = NaiveBayes().partial_fit(TAB, TAB_LABELS, classes=["A", "AA", "B"])
    assert model.classes_.tolist() == ["A", "AA", "B"]
    assert model.predict_proba(TAB)[:, [0, 2]] == pytest.approx(
        NaiveBayes().fit(TAB, TAB_LABELS).predict_proba(TAB)
    )
    assert model.predict(TAB).tolist() == model.decide(TAB).tolist() == TAB_LABELS


def test_small_job_imports_nothing_heavy():
    program = """
import sys
from deciban import AutoBayes, NaiveBayes
for model in NaiveBayes(), AutoBayes():
    model.fit([{"x": 1, "t": "win cash now today"}, {"x": 2, "t": "team lunch at noon"}], [0, 1])
    model.predict([{"x": 1, "t": "cash"}])
print(sorted({"numba", "pandas", "polars", "scipy", "sklearn"} & set(sys.modules)))
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
        == "[]\n"
    )
