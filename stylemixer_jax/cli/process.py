"""Process-wide settings. A command owns its process; the library leaves these alone."""

import ctypes
import gc
import logging
import mmap
import os
import platform
import signal
import sys
import threading
import warnings

from PIL import Image

from stylemixer_jax.storage import cache_dir

# The parameters of glibc's mallopt.
M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8
# So much of the heap may have huge pages.
HUGE_HEAP = 2**32


def configure_process() -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("stylemixer_jax").setLevel(logging.INFO)
    # The reader applies its own limit, and does so after a giant JPEG has been reduced.
    Image.MAX_IMAGE_PIXELS = None
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_dir() / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**30))
    # A cache that is read-only or full costs only time, and JAX would say so for every function.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    unwind_on_signals()
    keep_freed_memory()
    # Importing and tracing make many objects and little garbage.
    gc.set_threshold(50_000)


def unwind_on_signals() -> None:
    """Being told to stop then removes unfinished files, as Ctrl-C does."""
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, lambda number, _: sys.exit(128 + number))


def keep_freed_memory() -> None:
    """XLA allocates its scratch space on every call, and faulting it in anew is slow."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for parameter, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, -1), (M_ARENA_MAX, 1)):
            libc.mallopt(parameter, value)
        # A convolution strides over more small pages than the processor can keep track of. The
        # block is never touched here, and stays in the heap for later allocations to come from.
        libc.malloc.restype, size = ctypes.c_void_p, ctypes.c_size_t(HUGE_HEAP)
        if block := libc.malloc(size):
            libc.madvise(ctypes.c_void_p(block & -mmap.PAGESIZE), size, mmap.MADV_HUGEPAGE)
            libc.free(ctypes.c_void_p(block))
