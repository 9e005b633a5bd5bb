import pytest


@pytest.fixture(autouse=True)
def _run_in_an_empty_folder(folder):
    """Runs are stored beside where they start."""
