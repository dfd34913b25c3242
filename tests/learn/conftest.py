import shutil

import pytest

import flowlab
from tests.learn.traffic import quick_recipe, saved, traffic


@pytest.fixture(scope="session")
def flows(tmp_path_factory):
    return saved(traffic(), tmp_path_factory.mktemp("flows") / "flows.parquet")


@pytest.fixture(scope="session")
def trained(flows, tmp_path_factory):
    """A model that no test may change."""
    folder = tmp_path_factory.mktemp("trained")
    flowlab.train(flows, folder / "model", recipe=quick_recipe(folder))
    return folder / "model"


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "model")
