import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB


@pytest.mark.parametrize(("metric", "scoring"), [("roc_auc",) * 2, ("brier", "neg_brier_score")])
def test_importance_of_first_classifier_matches_permutation_importance(project, metric, scoring):
    rng = np.random.default_rng(0)
    y = rng.permutation(1500) < 500
    X = pd.DataFrame(rng.normal(np.outer(y, [1.5, 0.7, 0])), columns=["strong", "weak", "noise"])
    project.write_dataset(X.assign(outcome=np.where(y, "ill", "well")))
    results = project.run_suite(
        augmenters=["random_under"],
        classifiers=["sklearn.naive_bayes.GaussianNB", "logistic"],
        metrics=[metric],
    )
    expected = [
        permutation_importance(
            GaussianNB().fit(X.iloc[train], y[train]),
            *(X.iloc[test], y[test]),
            scoring=scoring,
            random_state=0,
        ).importances_mean
        for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y)
    ]
    table = results.importance
    assert set(table["metric"]) == {metric}
    assert set(zip(table["augmenter"], table["classifier"], strict=True)) == {
        ("none", "GaussianNB"),
        ("random_under", "GaussianNB"),
        ("none", "logistic"),
    }
    actual = table.query("augmenter == 'none' and classifier == 'GaussianNB'").set_index("feature")[
        "value"
    ][X.columns]
    np.testing.assert_allclose(actual, np.mean(expected, axis=0), rtol=0.15, atol=0.004)
