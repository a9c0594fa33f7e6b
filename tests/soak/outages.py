"""The errors that the soak's own troubles explain. Any other ends the run."""

import contextlib
import time

import aethergraph as ag

CAUSES = "lease has expired", "leases have expired", "writes have stopped", "No space left"


@contextlib.contextmanager
def through_outages():
    try:
        yield
    except (ag.UnavailableError, ag.DeadlineError):
        time.sleep(0.05)
    except ag.Error as error:
        if not any(cause in str(error) for cause in CAUSES):
            raise
        time.sleep(0.05)
