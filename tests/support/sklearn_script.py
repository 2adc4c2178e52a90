"""Reference scikit-learn pipeline for `projects.make_clinic_frame`."""

from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

EXACT_SOLVER_PARAMS = {"solver": "newton-cholesky", "tol": 1e-12}
LOGISTIC_ENTRY = {"use": "logistic", "params": EXACT_SOLVER_PARAMS}


def build_reference_pipeline(classifier, scaler=None):
    numeric_pipeline = make_pipeline(SimpleImputer(strategy="median"), scaler or StandardScaler())
    categorical_pipeline = make_pipeline(
        FunctionTransformer(lambda cells: cells.astype(object).fillna("?")),
        SimpleImputer(missing_values="?", strategy="most_frequent"),
        OneHotEncoder(),
    )
    column_transformer = make_column_transformer(
        (numeric_pipeline, ["marker", "pressure"]), (categorical_pipeline, ["smoker"])
    )
    return make_pipeline(column_transformer, classifier)


def build_reference_logistic():
    return build_reference_pipeline(LogisticRegression(**EXACT_SOLVER_PARAMS))
