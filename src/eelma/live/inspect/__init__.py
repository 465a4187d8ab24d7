"""eelma inside Inspect: three scorers, two metrics and, if Inspect Scout is installed, a scanner.

Inspect imports this on every run, through its entry point, so nothing here loads PyTorch until it is used.
"""

from importlib.util import find_spec

from eelma.errors import require

require("inspect_ai", "inspect", "The Inspect plug-in")

from eelma.live.inspect.scorers import (  # noqa: E402
    empowerment,
    fitted_empowerment,
    fitted_steering,
    steering,
    trajectory,
)

__all__ = ["empowerment", "fitted_empowerment", "fitted_steering", "steering", "trajectory"]

if find_spec("inspect_scout"):
    from eelma.live.inspect.scanners import pivotal_steps

    __all__ += ["pivotal_steps"]
