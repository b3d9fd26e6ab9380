import os

import pytest

from paretolearn.export.emulation import missing_tools
from paretolearn.program.devices import DEVICES


@pytest.fixture(params=DEVICES, scope="session")
def device(request):
    """Each device, if its compiler and its emulator are there."""
    if missing := missing_tools(DEVICES[request.param]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {missing}")
    return DEVICES[request.param]
