"""`python _die_with_parent.py PARENT_PID COMMAND...` becomes COMMAND, which dies with its parent.

It is a program of its own because Python code is not safe between fork and exec in a process with
threads, such as a worker of Ray's. It imports only the standard library.
"""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def main(parent: str, *command: str) -> None:
    try:
        libc = ctypes.CDLL(None, use_errno=True)
        if libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)) != 0:
            raise OSError(ctypes.get_errno(), "the kernel refuses PR_SET_PDEATHSIG")
        if os.getppid() == int(parent):  # If not, the parent has died already.
            os.execvp(command[0], command)
    except OSError as error:
        print(f"failed: cannot run {command[0]}: {error.strerror}")  # As the daemon would say it.
    sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
