"""Where PyTorch runs, in what precision, and on how many threads."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from eelma.errors import EelmaError
from eelma.workers import usable_cpus


def choose_device(name: str = "auto") -> torch.device:
    """The device called `name`: cpu, cuda, cuda:N, mps, or auto for the best one present."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = [
        *(["cuda"] if gpus else []),
        *(f"cuda:{index}" for index in range(gpus)),
        *(["mps"] if torch.backends.mps.is_available() else []),
        "cpu",
    ]
    wanted = name.strip().lower()
    if wanted == "auto" or wanted in present:
        return torch.device(present[0] if wanted == "auto" else wanted)
    known = re.fullmatch(r"cuda(:\d+)?|mps", wanted)
    problem = f"is not available to PyTorch {torch.__version__} on this machine" if known else "is unknown"
    raise EelmaError(f"The device {name!r} {problem}. Choose from: auto, {', '.join(present)}.")


def precision(device: torch.device) -> torch.dtype:
    """The type of matrix products: bfloat16 on a GPU that has it. In float16 some encoders overflow."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8:
        return torch.bfloat16
    if device.type == "mps" and torch.backends.mps.is_macos_or_newer(14, 0):
        return torch.bfloat16
    return torch.float32


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """Run a forward pass in the device's `precision`, with the weights left in float32."""
    dtype = precision(device)
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


def thread_count() -> int:
    """The CPUs that the process may use, or fewer if PyTorch is set to fewer."""
    return min(torch.get_num_threads(), usable_cpus())


@contextmanager
def one_core() -> Iterator[None]:
    """PyTorch uses one core in this thread and in any that start, so no result depends on their number."""
    default = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(default)


@contextmanager
def core_each(count: int) -> Iterator[ThreadPoolExecutor]:
    """Threads on each of which PyTorch uses one core, so that no result depends on how many there are."""

    def start() -> None:
        torch.get_num_threads()  # a thread's first call sets its count to the default
        torch.set_num_threads(1)

    default = torch.get_num_threads()
    pool = ThreadPoolExecutor(count, initializer=start)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(default)
