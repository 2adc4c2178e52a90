"""The only use of imbalanced-learn's private API."""

OVER_SAMPLING = "over-sampling"
UNDER_SAMPLING = "under-sampling"


def get_sampling_type(sampler_class: type) -> str:
    """Return the sampling type that imbalanced-learn records, or "" if the class has none.

    No public API has it: the base classes do not identify `SMOTEENN` as an oversampler.

    Raises:
        RuntimeError: The installed imbalanced-learn no longer records it under the same name.
    """
    sampling_type = getattr(sampler_class, "_sampling_type", "")
    if not sampling_type and sampler_class.__module__.startswith("imblearn."):
        import imblearn
        from imblearn.over_sampling import SMOTE

        # A pipeline has no sampling type in any version, but SMOTE must have one.
        if getattr(SMOTE, "_sampling_type", "") != OVER_SAMPLING:
            raise RuntimeError(
                f"Cannot read the sampling type of {sampler_class.__name__} from "
                f"imbalanced-learn {imblearn.__version__}."
            )
    return sampling_type
