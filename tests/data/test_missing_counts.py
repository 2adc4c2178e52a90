import numpy as np

from support.projects import make_clinic_frame


def test_manifest_counts_each_blanked_value_once_for_its_key(project):
    frame = make_clinic_frame().astype({"marker": object})
    frame["pressure"] = frame["pressure"].fillna(120)
    frame["reading"] = [f"{100 + index % 37}/80" for index in range(90)]
    frame.loc[0:3, "pressure"] = 999  # Also outside `plausible`. Row 0 is excluded.
    frame.loc[0, "outcome"] = None
    frame.loc[4:5, "pressure"] = 400
    frame.loc[6, "pressure"] = np.nan
    frame.loc[7:10, "marker"] = "hemolyzed"
    frame.loc[11, "marker"] = "NA"  # Missing without any key.
    frame.loc[12:16, "smoker"] = "declined"
    frame.loc[17:22, "reading"] = "cuff too small"
    project.write_dataset(frame)
    dataset_entry = {
        "path": "clinic.csv",
        "target": "outcome",
        "positive": "ill",
        "missing": [999, "cuff too small"],
        "plausible": {"pressure": {"max": 300}},
        "numeric": ["marker"],
        "recode": {"smoker": {"declined": None}},
        "extract": {"systolic": {"column": "reading", "pattern": r"(\d+)/"}},
    }
    (dataset,) = project.run_suite(datasets=[dataset_entry]).manifest.datasets
    assert dataset.values_made_missing == {
        "recode": {"smoker": 5},
        "missing": {"pressure": 3, "reading": 6},
        "numeric": {"marker": 4},
        "plausible": {"pressure": 2},
    }
