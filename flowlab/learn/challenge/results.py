"""The contents of a challenge's metrics.json."""

from typing import TypedDict

from flowlab.learn.scoring.results import Census, StageShares


class Rates(TypedDict):
    """A rate is None where there is no flow to count it on."""

    attacks: int
    benign: int
    detection_rate: float | None
    family_mean: float | None  # the mean of the families' detection rates
    false_alarm_rate: float | None
    macro_f1: float | None  # of benign and attack
    stage: StageShares | None  # None if it is off


class TrialResult(TypedDict):
    name: str
    rates: Rates | None  # None if it could not be run
    note: str


class UnseenFamily(TypedDict):
    family: str
    seen: float | None  # its detection rate when it is in training
    rates: Rates | None  # of all its flows and the benign test flows, when it is not
    note: str


class MeterFindings(TypedDict):
    """On the flows of one meter."""

    name: str
    data: Census
    flows: int  # how many were used, which may be a sample
    usual: Rates
    unseen: list[UnseenFamily]
    unseen_mean: float | None
    splits: list[TrialResult]
    baselines: list[TrialResult]
    ablations: list[TrialResult]


class Transfer(TypedDict):
    train: str
    test: str
    shared_classes: list[str]
    shared: Rates  # of those classes and the benign flows
    others: Rates  # of the classes that the training source lacks


class Across(TypedDict):
    sources: list[str]
    features: list[str]
    label_map: dict[str, dict[str, str]]  # for each source: the common name of each of its classes
    cells: list[Transfer]
    note: str


class Challenge(TypedDict):
    model: str
    seed: int
    fn_cost: float
    fp_cost: float
    max_false_alarms: float | None
    findings: list[MeterFindings]
    across: Across | None
