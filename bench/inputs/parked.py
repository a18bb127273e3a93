"""Parks threads below Python and C frames in turn, writes a line to stdout, and waits."""

import ctypes
import json
import os
import re
import threading

THREADS = 4
PR_SET_PTRACER = 0x59616D61
all_parked = threading.Barrier(THREADS)


def descend(depth: int) -> str:
    if depth == 0:
        if all_parked.wait() == 0:
            print(flush=True)
        threading.Event().wait()
    elif depth % 3 == 0:
        sorted([depth - 1], key=descend)
    elif depth % 3 == 1:
        re.sub("x", lambda _: descend(depth - 1), "x")
    else:
        json.dumps(object(), default=lambda _: descend(depth - 1))
    return ""


# Under Yama, this lets the driver's other children attach.
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(os.getppid()))
for number in range(1, THREADS):
    threading.Thread(target=descend, args=[3 + number]).start()
descend(3)
