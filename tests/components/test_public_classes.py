"""The documented attributes of the plugin base classes, and the signatures of public names."""

import inspect

import pytest

import bench

COMMON_ATTRIBUTES = {
    "short_name": "Mine",
    "title": "my method",
    "citation": "Author A (2020). Title.",
    "requires": ("numpy",),
    "install_command": "pip install numpy",
    "typical_seconds": 2.0,
}
AUGMENTER_ATTRIBUTES = {
    "uses_randomness": False,
    "outside_rows": True,
    "takes_missing": True,
    "exact_counts": False,
    "copies_rows": True,
}
CLASSIFIER_ATTRIBUTES = {
    "takes_missing": True,
    "takes_categories": False,
    "prefers_categories": True,
    "is_linear": True,
    "size_parameter": "size",
}
ATTRIBUTES_BY_CLASS = {
    **dict.fromkeys(
        ["Generator", "TableGenerator", "Resampler", "DecisionRule", "Chooser"],
        AUGMENTER_ATTRIBUTES,
    ),
    "Classifier": CLASSIFIER_ATTRIBUTES,
    "LibraryClassifier": CLASSIFIER_ATTRIBUTES
    | {
        "estimator": "sklearn.linear_model.RidgeClassifier",
        "defaults": {"alpha": 10.0},
        "default_descriptions": {"alpha": "a penalty of 10"},
        "unsupported_parameters": {"positive": "it is not tested"},
    },
    "Metric": {"needs": "scores", "classes": "two", "higher_is_better": False, "margin": 0.1},
    "Dataset": {"options": {"target": "outcome"}, "simulated": True},
}


@pytest.mark.parametrize(
    ("class_name", "attribute", "value"),
    [
        (class_name, attribute, value)
        for class_name, attributes in ATTRIBUTES_BY_CLASS.items()
        for attribute, value in (COMMON_ATTRIBUTES | attributes).items()
    ],
)
def test_base_class_documented_attribute_is_no_parameter(class_name, attribute, value):
    base = getattr(bench, class_name)
    methods = dict.fromkeys(base.__abstractmethods__, lambda *arguments: None)
    cls = type(base)("Mine", (base,), {"__module__": __name__, attribute: value, **methods})
    assert getattr(cls(), attribute) == value
    assert attribute not in cls.model_fields


def test_public_names_support_signature_inspection():
    functions = []
    for value in (getattr(bench, name) for name in bench.__all__):
        if inspect.isclass(value):
            functions += [item for _, item in inspect.getmembers_static(value, inspect.isfunction)]
        elif inspect.isfunction(value):
            functions.append(value)
    functions = [item for item in functions if item.__module__.startswith("bench.")]
    assert {bench.run, bench.Generator.fit} <= set(functions)
    for function in functions:
        inspect.signature(function)
