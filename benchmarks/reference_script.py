"""The study-1 sweep without augbench: SDV, one generator fit per fold, on two cores.

Usage: reference_script.py TABLE.parquet FOLDS EPOCHS. It writes scores.csv.
"""

import sys

import pandas as pd
from catboost import CatBoostClassifier
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from other_generators import sample_sdv_ctgan
from sklearn import ensemble, metrics
from sklearn.compose import make_column_transformer
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

AMOUNTS = [200, 500, 800, 1000, 2000]


def build_classifiers() -> dict[str, object]:
    return {
        "knn": KNeighborsClassifier(metric="manhattan"),
        "decision_tree": DecisionTreeClassifier(),
        "random_forest": ensemble.RandomForestClassifier(),
        "extra_trees": ensemble.ExtraTreesClassifier(),
        "adaboost": ensemble.AdaBoostClassifier(),
        "gradient_boosting": ensemble.GradientBoostingClassifier(),
        "stochastic_gradient_boosting": ensemble.GradientBoostingClassifier(subsample=0.5),
        "xgboost": XGBClassifier(n_jobs=1),
        "lightgbm": LGBMClassifier(n_jobs=1, verbose=-1),
        "catboost": CatBoostClassifier(
            iterations=100, thread_count=1, verbose=False, allow_writing_files=False
        ),
        "svm": SVC(),
    }


def score_fold(train: pd.DataFrame, test: pd.DataFrame, epochs: int, fold: int) -> list:
    numeric_columns = list(train.select_dtypes("number"))
    categorical_columns = [name for name in train if name not in (*numeric_columns, "class")]
    fill_values = {**train[numeric_columns].median(), **train[categorical_columns].mode().iloc[0]}
    train = train.fillna(fill_values)
    test = test.fillna(fill_values)
    synthetic_rows, _ = sample_sdv_ctgan(train, epochs, fold, max(AMOUNTS))
    encoder = make_column_transformer(
        (MinMaxScaler(), numeric_columns),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), categorical_columns),
    ).fit(train)
    X_test = encoder.transform(test)
    y_true = (test["class"] == "ckd").astype(int)
    scores = []
    for amount in [0, *AMOUNTS]:
        rows = pd.concat([train, synthetic_rows[:amount]]) if amount else train
        X = encoder.transform(rows)
        y = (rows["class"] == "ckd").astype(int)
        for name, estimator in build_classifiers().items():
            estimator.fit(X, y)
            positive_scores = (
                estimator.decision_function(X_test)
                if name == "svm"
                else estimator.predict_proba(X_test)[:, 1]
            )
            f1 = metrics.f1_score(y_true, estimator.predict(X_test), average="macro")
            scores.append((fold, amount, name, metrics.roc_auc_score(y_true, positive_scores), f1))
    return scores


if __name__ == "__main__":
    table = pd.read_parquet(sys.argv[1])
    fold_count = int(sys.argv[2])
    epoch_count = int(sys.argv[3])
    splits = StratifiedKFold(fold_count, shuffle=True, random_state=0).split(table, table["class"])
    fold_scores = Parallel(2)(
        delayed(score_fold)(table.iloc[train], table.iloc[test], epoch_count, fold)
        for fold, (train, test) in enumerate(splits)
    )
    pd.DataFrame([row for scores in fold_scores for row in scores]).to_csv("scores.csv")
