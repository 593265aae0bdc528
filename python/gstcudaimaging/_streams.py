# SPDX-License-Identifier: LGPL-2.1-or-later
"""Gives device memory back to its pipeline once a consumer's stream has finished with it.

DLPack names a stream at import but none at release, by when that stream may have been destroyed.
So, but for the default stream, a thread waits for all work that the GPU has been given so far."""

import atexit
import ctypes
import functools
import queue
import threading
from collections.abc import Callable

from ._native import declare, imaging

_DRIVER = {
    "i:": "cuCtxSynchronize",
    "i:p": "cuCtxSetCurrent",
    "i:pi": "cuDeviceGet cuDevicePrimaryCtxRetain",
}


# For views on the host or on the default stream: the C function, with NULL for its stream.
release_now: Callable[[int], None] = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(
    ("gst_img_view_release", imaging), ((1, "view"), (1, "stream", None))
)


def _release_in_turn(device: int, views: queue.SimpleQueue[int | None]) -> None:
    driver = declare(ctypes.CDLL("libcuda.so.1"), _DRIVER)
    handle, context = ctypes.c_int(), ctypes.c_void_p()
    driver.cuDeviceGet(ctypes.byref(handle), device)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), handle)
    driver.cuCtxSetCurrent(context)
    while True:
        due = [views.get(), *(views.get() for _ in range(views.qsize()))]
        driver.cuCtxSynchronize()
        for view in due:
            if view is None:
                return
            release_now(view)


@functools.cache
def release_later(device: int) -> Callable[[int], None]:
    """The function that releases views on other streams. It does not block."""
    views: queue.SimpleQueue[int | None] = queue.SimpleQueue()
    thread = threading.Thread(target=_release_in_turn, args=(device, views), daemon=True)
    thread.start()
    atexit.register(thread.join)
    atexit.register(views.put, None)
    return views.put
