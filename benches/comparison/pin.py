#!/usr/bin/env -S python3 -S
"""Runs $PINNED_PROGRAM with these arguments, and gives each of its threads a core of its own."""

import os
import sys
import time


def main() -> int:
    program, cores = os.environ["PINNED_PROGRAM"], sorted(os.sched_getaffinity(0))
    wanted = next(int(word.removeprefix("threads=")) for word in sys.argv if word.startswith("threads="))
    # Neighbours may be the two halves of one core, so they come last.
    cores = cores[::2] + cores[1::2]
    child = os.posix_spawn(program, [program, *sys.argv[1:]], os.environ)
    # A new thread inherits its maker's core, so it looks again for any that come late.
    looks = 3
    while looks and not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        threads = sorted(map(int, os.listdir(f"/proc/{child}/task")))
        if len(threads) >= wanted:
            looks -= 1
            for index, thread in enumerate(threads):
                try:
                    os.sched_setaffinity(thread, {cores[index % len(cores)]})
                except ProcessLookupError:
                    pass
        time.sleep(0.002)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


if __name__ == "__main__":
    sys.exit(main())
