import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of reference data beside the checkout."""
    if not DATA.is_dir():
        absent = pytest.fail if os.environ.get("CI") else pytest.skip
        absent("the reference data are not in ../shared/data")
    return DATA


@pytest.fixture
def line():
    """Six points near a line, with error bars."""
    return {
        "x": [0.0, 1, 2, 3, 4, 5],
        "y": [1.1, 2.9, 5.2, 6.8, 9.1, 10.9],
        "err": [0.2, 0.2, 0.4, 0.4, 0.8, 0.8],
    }
