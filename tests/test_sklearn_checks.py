"""scikit-learn's own estimator checks, on every public estimator."""

import pytest
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

import odvlab

PUBLIC = [getattr(odvlab, name) for name in odvlab.__all__]
ESTIMATORS = [
    item
    for item in PUBLIC
    if isinstance(item, type) and issubclass(item, BaseEstimator) and not issubclass(item, Pipeline)
]

# These checks have 2 to 10 features and more samples of a class than that, so each class spans the whole space.
# No ODV exists then, and LRC would fit any probe. Both methods refuse such data.
MORE_SAMPLES_THAN_FEATURES = [
    "check_classifier_data_not_an_array",
    "check_classifiers_classes",
    "check_classifiers_one_label",
    "check_classifiers_train",
    "check_dict_unchanged",
    "check_dont_overwrite_parameters",
    "check_dtype_object",
    "check_estimators_dtypes",
    "check_estimators_fit_returns_self",
    "check_estimators_nan_inf",
    "check_estimators_overwrite_params",
    "check_estimators_pickle",
    "check_f_contiguous_array_estimator",
    "check_fit2d_predict1d",
    "check_fit_check_is_fitted",
    "check_fit_idempotent",
    "check_fit_score_takes_y",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_n_features_in",
    "check_n_features_in_after_fitting",
    "check_pipeline_consistency",
    "check_positive_only_tag_during_fit",
    "check_readonly_memmap_input",
    "check_supervised_y_2d",
]

# For each estimator: the checks that fail, and words that the cause of each must contain.
EXPECTED_FAILURES = {
    "ODV": dict.fromkeys(MORE_SAMPLES_THAN_FEATURES, "has no ODV"),
    "LRC": dict.fromkeys(MORE_SAMPLES_THAN_FEATURES, "fit any probe"),
    # It asks for 83% accuracy on three blobs in a plane. CRC cannot tell a direction from its opposite.
    "CRC": {"check_classifiers_train": "AssertionError()"},
}


# The checks have no pictures, so for the steps that take nothing else scikit-learn runs only the first.
@pytest.mark.filterwarnings(
    "ignore:The number of unique classes",
    "ignore:invalid value encountered in cast",
    "ignore:Can't test estimator",
)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_estimator_checks(estimator):
    outcomes = check_estimator(estimator(), on_fail=None, on_skip=None)
    failures = [(each["check_name"], each["exception"]) for each in outcomes if each["status"] == "failed"]
    expected = EXPECTED_FAILURES.get(estimator.__name__, {})
    assert [failure for failure in failures if failure[0] not in expected] == []
    # Older releases of scikit-learn lack some of the checks.
    assert {name for name, _ in failures} == expected.keys() & {each["check_name"] for each in outcomes}
    for name, error in failures:
        assert expected[name] in repr(error.__cause__ or error), name
