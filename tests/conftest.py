import pytest
from hypothesis import settings

import tiny_site
from bimloc_training.build import build_site
from bimloc_training.demo.sample_building import write_sample_building
from shared_data import shared

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "sample.ifc"
    write_sample_building(path)
    return path


@pytest.fixture
def bare_site(model, tmp_path):
    return build_site(model, tmp_path / "site")


@pytest.fixture(scope="session")
def trained(model, tmp_path_factory):
    """A small site that went through the real commands, with photos from its route that it was not trained on."""
    return tiny_site.make(model, tmp_path_factory.mktemp("trained"))


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    return build_site(shared("rooms/model.obj"), tmp_path_factory.mktemp("rooms") / "site").folder
