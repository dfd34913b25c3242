"""The shapes of metrics.json. They are plain dicts, and are checked against these types on loading."""

from typing import Any, NotRequired, TypedDict


class ClassCount(TypedDict):
    family: str
    train: int
    validation: int
    test: int


class ColumnRole(TypedDict):
    role: str
    reason: str


class Census(TypedDict):
    """Every flow is in one part, or is left out for one reason."""

    sources: list[str]
    features: list[str]
    screened_columns: dict[str, str]  # those that only their values gave away, with the reasons
    parts: dict[str, int]
    left_out: dict[str, int]
    classes: dict[str, ClassCount]
    columns: dict[str, ColumnRole]
    labels: dict[str, dict[str, int]]  # for a merged or renamed class: its labels, with flows
    sampled: dict[str, int]  # for a class that was not fitted on whole: the flows that were
    unfair: list[str]


class Detection(TypedDict):
    cost: float
    missed: int
    false_alarms: int
    recall: float | None  # the detection rate
    false_alarm_rate: float | None
    accuracy: float | None
    recall_interval: list[float] | None  # Wilson's, at 95%
    false_alarm_interval: list[float] | None


class AlertCount(TypedDict):
    flows: int
    alerts: int


class ClassScores(TypedDict):
    support: int
    precision: float | None
    recall: float | None
    f1: float | None


class TierScores(TypedDict):
    macro_f1: float | None
    weighted_f1: float | None
    classes: dict[str, ClassScores]
    confusion: list[list[int]]
    unnamed: list[int]  # by true class: the alerts that are in no column of `confusion`


class Naming(TypedDict):
    min_confidence: float
    named_share: float | None
    named_accuracy: float | None
    macro_f1_of_likeliest_class: float | None


class Precision(TypedDict):
    attack_share: float
    precision: float | None
    interval: list[float]


class Ranking(TypedDict):
    """How well a score sets attacks above benign flows, at any threshold."""

    false_alarm_rates: list[float]
    recalls: list[float]
    precisions: list[float]
    roc_auc: float
    average_precision: float


class Raisers(TypedDict):
    """Alerts, by what raised them."""

    model_alone: int
    stage_alone: int
    both: int


class StageShares(TypedDict):
    detected: Raisers
    false_alarms: Raisers


class Assessment(TypedDict):
    flows: int
    detection: Detection
    alerts: dict[str, AlertCount]
    tiers: dict[str, TierScores]
    naming: Naming
    attempted: dict[str, AlertCount]
    unscored: list[str]
    few_flows: list[str]
    precision: list[Precision]
    rankings: dict[str, Ranking]
    unseen_classes: dict[str, "UnseenClass"]
    stage: NotRequired[StageShares | None]  # None if it is off


class UnseenClass(AlertCount):
    misnamed: int  # alerts that bear the name of a known class


class CostsEntry(TypedDict):
    fn_cost: float
    fp_cost: float
    by_class: dict[str, float]
    max_false_alarms: float | None


class TrialEntry(TypedDict):
    """How a kind of policy did on the flows that chose between the kinds."""

    cost: float
    missed_cost: float
    false_alarms: int


class CostPoint(TypedDict):
    threshold: float
    cost: float


class CostCurve(TypedDict):
    thresholds: list[float]
    costs: list[float]
    best: CostPoint


class Loss(TypedDict):
    """A class's alerts under the earlier thresholds and the new ones."""

    flows: int
    before: int
    after: int


class TuningResult(TypedDict):
    costs: CostsEntry
    elkan: float
    flows: int
    policy: str
    thresholds: dict[str, float]
    trials: dict[str, TrialEntry]
    detection: Detection
    curve: CostCurve
    tuned_on: str
    search: str
    suspicion: float | None
    seen: NotRequired[int]  # flows that were left out, as the model was fitted or tested on them
    may_hold_test_rows: NotRequired[bool]  # the user's flows, for a model that remembers no rows
    lost: NotRequired[dict[str, Loss]]


class RunScores(TypedDict):
    detection: Detection
    tiers: dict[str, TierScores]


Figures = dict[str, Any]  # nested by model, class, policy and cost ratio, with numbers at the ends
Importance = dict[str, dict[str, float]]  # by role, and then by input


class Run(TypedDict):
    model: str
    seed: int
    seconds: float
    tuning: TuningResult
    validation_macro_f1: float | None
    test: RunScores
    importance: Importance
    paper: NotRequired[Figures]


class Failure(TypedDict):
    model: str
    seed: int
    reason: str


class AblationRow(TypedDict):
    dropped: list[str]
    seconds: float
    test: RunScores


class Ablation(TypedDict):
    model: str
    rows: list[AblationRow]


class RecipeEntry(TypedDict):
    extends: str
    tiers: str
    split: str
    shares: list[float]
    seeds: list[int]


class Metrics(TypedDict):
    """What `train` and `thresholds` write and return."""

    recipe: RecipeEntry
    data: Census
    model: str
    tuning: TuningResult
    test: Assessment
    importance: Importance
    ablation: Ablation | None
    summary: dict[str, Figures]  # by model: its runs, with a mean and a deviation in place of each number
    failures: list[Failure]
    runs: list[Run]


class Against(TypedDict):
    model: str
    tolerance: float
    classes: dict[str, dict[str, dict[str, float]]]  # by class, "old" or "new", and "f1" or "gate"
    worse: list[str]


class Evaluation(TypedDict):
    """What `evaluate` writes and returns."""

    model: str
    sources: list[str]
    test: Assessment
    unlabelled: int
    seen: int  # flows that were left out, as they shaped a model
    remembers_rows: bool
    new_classes: list[str]
    drift: dict[str, dict[str, float]]
    against: Against | None


class PredictionCounts(TypedDict):
    """What `predict` returns."""

    flows: int
    alerts: int
    families: dict[str, int]
