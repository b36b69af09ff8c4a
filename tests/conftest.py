import gc
import os
from pathlib import Path

import fakes
import pytest
from sklearn.datasets import make_classification, make_regression

LOOPBACK = "127.0.0.1"


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "chromium" in item.fixturenames and not item.get_closest_marker("machines"):
            item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the libraries and tests again


@pytest.fixture(scope="session", autouse=True)
def children_can_import_fakes():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(fakes.__file__).parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def cluster():
    from distributed import LocalCluster

    environment = dict(os.environ)  # a LocalCluster leaves its thread limits behind
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
    ) as cluster:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        yield cluster


@pytest.fixture(scope="session")
def client(cluster):
    """Not the default client, or every later run would go to it."""
    from distributed import Client

    with Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(params=[True, False], ids=["optimized", "explicit"])
def optimize(request):
    return request.param


@pytest.fixture
def calls():
    """What the recording fakes are given in this process."""
    fakes.CALLS.clear()
    yield fakes.CALLS
    fakes.CALLS.clear()


@pytest.fixture
def regression():
    return make_regression(60, 5, noise=10, random_state=0)


@pytest.fixture
def classification():
    return make_classification(60, 5, flip_y=0.1, random_state=0)
