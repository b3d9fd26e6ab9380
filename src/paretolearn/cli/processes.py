"""Local workers that leave Ctrl-C to the main process."""

import signal
import sys
import warnings
from typing import Any

from joblib.parallel import LokyBackend


def _keep_quiet() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")  # they would be printed raw, past the command's own notices


class QuietProcesses(LokyBackend):
    """Ctrl-C reaches the whole process group, and each worker would answer with a traceback."""

    def __init__(self) -> None:
        super().__init__(initializer=_keep_quiet)

    if sys.platform != "win32":

        def submit(self, *task: Any, **options: Any) -> Any:
            """Workers start here, and the mask that they inherit covers their start-up."""
            from multiprocessing import resource_tracker

            resource_tracker.ensure_running()  # its first start would clear the mask
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            try:
                return super().submit(*task, **options)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
