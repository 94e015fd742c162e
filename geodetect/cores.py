"""How much of the machine a run may use."""

import os

# Users and cluster workers limit a program's threads by this convention.
_LIMIT = os.environ.get("OMP_NUM_THREADS", "")
THREAD_LIMIT = int(_LIMIT) if _LIMIT.isdigit() else 0  # 0 for none
CORES = THREAD_LIMIT or os.cpu_count() or 1
