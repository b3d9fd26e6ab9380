"""The one table of what may be stored: our own types by stable names, and the libraries'."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StoredType:
    """Where a class lives today, and the state that it has besides its public one.

    The public state of a dataclass is its fields, and that of an estimator its parameters and
    fitted attributes. `private` names further keys; the key ``a`` is the attribute ``_a``. Nothing
    else is stored, so a cache must rebuild itself. A class with `to_dict` and `from_dict` is stored
    as one string of JSON, since skops is slow on many small objects. One with `_for_storage` is
    stored as what that gives. `upgrades` names functions in `storage.migrations`, oldest first.
    Each is called on every loaded estimator, and changes it in place if it is of that format.
    """

    home: str
    private: str = ""
    upgrades: str = ""


_CODES = "decoder learners point_decoders point_learners"

# A name stays for good. To change what a released one stores, see `storage.migrations`.
OWN_TYPES = {
    "ChannelSummary": StoredType("estimators.summaries.ChannelSummary"),
    "Calibration": StoredType("compact.detectors.thresholds.Calibration"),
    "CodeClassifier": StoredType("codes.fixed.CodeClassifier", "decoder", "format_1.upgrade_code"),
    "CompactClassifier": StoredType(
        "estimators.compact.CompactClassifier",
        "expected kept_limits profiles summaries training_summary",
        "format_2.upgrade_compact",
    ),
    "CompactDetector": StoredType(
        "estimators.detectors.CompactDetector",
        "expected kept_limits profiles summaries training_summary",
    ),
    "CompactModel": StoredType("storage.migrations.format_2.CompactModel"),
    "CompactPoints": StoredType("estimators.compact_points.CompactPoints"),
    "CompactRegressor": StoredType(
        "estimators.regressors.CompactRegressor", "kept_limits profiles summaries training_summary"
    ),
    "Cutting": StoredType("data.signals.cutting.Cutting"),
    "Decoder": StoredType("codes.decoders.plain.Decoder"),
    "DerringerSuich": StoredType("pareto.desirability.DerringerSuich"),
    "Difference": StoredType("evaluation.uncertainty.Difference"),
    "Encoder": StoredType("data.encoding.encoder.Encoder"),
    "EventOutline": StoredType("data.signals.windows.EventOutline"),
    "EvolvedCodeClassifier": StoredType(
        "codes.dense.classifier.EvolvedCodeClassifier", f"{_CODES} shift", "format_1.upgrade_code"
    ),
    "Front": StoredType("pareto.front.Front"),
    "Harrington": StoredType("pareto.desirability.Harrington"),
    "Kernel": StoredType("codes.learners.kernels.Kernel"),
    "KernelLearner": StoredType("codes.learners.kernels.KernelLearner"),
    "MLkNN": StoredType("multilabel.mlknn.MLkNN", "X labels multilabel"),
    "MultilabelStratifiedKFold": StoredType("multilabel.splits.MultilabelStratifiedKFold"),
    "OneClass": StoredType("tasks.positive.OneClass"),
    "ParetoCodeClassifier": StoredType(
        "codes.ternary.classifier.ParetoCodeClassifier", _CODES, "format_1.upgrade_code"
    ),
    "ParetoSelector": StoredType(
        "features.pareto.selector.ParetoSelector", "bills substitutes", "format_1.upgrade_selector"
    ),
    "Points": StoredType("estimators.points.Points"),
    "Profile": StoredType("explanation.explainer.Profile"),
    "Program": StoredType("program.program.Program"),
    "RawColumns": StoredType("estimators.selection.RawColumns"),
    "Recordings": StoredType("data.signals.windows.Outlines"),
    "Residuals": StoredType("evaluation.residuals.Residuals"),
    "Run": StoredType("estimators.run.Run"),
    "Schema": StoredType("data.dataset.Schema"),
    "Score": StoredType("estimators.run.Score"),
    "SelectedPoints": StoredType("estimators.selection.SelectedPoints"),
    "SparSelector": StoredType("features.spar.selector.SparSelector"),
    "StrongestTerms": StoredType("estimators.terms.StrongestTerms"),
    "Summary": StoredType("evaluation.summary.Summary"),
    "TableClassifier": StoredType(
        "estimators.table.TableClassifier",
        "kept_limits leaned_on notes points strongest training_summary",
        "format_2.upgrade_table",
    ),
    "TableDetector": StoredType(
        "estimators.detectors.TableDetector", "kept_limits notes points training_summary"
    ),
    "TableRegressor": StoredType(
        "estimators.regressors.TableRegressor",
        "kept_limits leaned_on notes points strongest training_summary",
    ),
    "TableSummary": StoredType("estimators.summaries.TableSummary"),
    "TeacherNotStored": StoredType("compact.distillation.supervision.TeacherNotStored"),
    "TeacherScore": StoredType("compact.teacher_scores.TeacherScore"),
    "ThresholdLearner": StoredType("codes.learners.margins.ThresholdLearner"),
    "TrainingSummary": StoredType("evaluation.drift.TrainingSummary"),
    "WindowClassifier": StoredType(
        "estimators.window.WindowClassifier",
        "cutting is_by_sample kept_limits notes training_summary",
    ),
    "WindowDetector": StoredType(
        "estimators.detectors.WindowDetector",
        "cutting hop is_by_sample kept_limits notes training_summary",
    ),
    "WindowRegressor": StoredType(
        "estimators.regressors.WindowRegressor",
        "cutting is_by_sample kept_limits notes training_summary",
    ),
    "WrapperSelector": StoredType("features.wrapper.selector.WrapperSelector"),
}

# What skops distrusts, though scikit-learn's learners, splitters and scorers hold it. A file
# can call any name here with arguments of its own, and any method of the result. So nothing
# belongs here that evaluates text, looks up attributes, or opens files, as a `Path` can.
_LIBRARY_NAMES = {
    "builtins": "range",
    "functools": "partial",
    "numpy": "dtype number",
    "scipy.sparse._csc": "csc_array csc_matrix",
    "scipy.sparse._csr": "csr_array csr_matrix",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": """ConstantKernel DotProduct Exponentiation Matern Product
        RBF RationalQuadratic Sum WhiteKernel""",
    "sklearn.impute._iterative": "_ImputerTriplet",
    "sklearn.metrics._classification": """accuracy_score balanced_accuracy_score brier_score_loss
        cohen_kappa_score d2_brier_score d2_log_loss_score f1_score fbeta_score hamming_loss
        jaccard_score log_loss matthews_corrcoef precision_score recall_score zero_one_loss""",
    "sklearn.metrics._dist_metrics": """ChebyshevDistance64 EuclideanDistance64
        ManhattanDistance64 MinkowskiDistance64""",
    "sklearn.metrics._ranking": """average_precision_score coverage_error
        label_ranking_average_precision_score label_ranking_loss roc_auc_score
        top_k_accuracy_score""",
    "sklearn.metrics._regression": """d2_absolute_error_score d2_pinball_score d2_tweedie_score
        explained_variance_score max_error mean_absolute_error mean_absolute_percentage_error
        mean_gamma_deviance mean_pinball_loss mean_poisson_deviance mean_squared_error
        mean_squared_log_error mean_tweedie_deviance median_absolute_error r2_score
        root_mean_squared_error root_mean_squared_log_error""",
    "sklearn.metrics._scorer": "_CurveScorer _PassthroughScorer _Scorer",
    "sklearn.model_selection._split": """GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut
        LeaveOneOut LeavePGroupsOut LeavePOut PredefinedSplit RepeatedKFold
        RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold StratifiedKFold
        StratifiedShuffleSplit TimeSeriesSplit""",
    "sklearn.multiclass": "_ConstantPredictor",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "MetadataRequest MethodMetadataRequest",
    "sklearn.utils.validation": "check_array",
}
TRUSTED = frozenset(
    f"{module}.{name}" for module, names in _LIBRARY_NAMES.items() for name in names.split()
)
