"""`--device auto` takes a GPU only for a run that is long enough to repay its start."""

from contextlib import suppress

from geodetect.cores import CORES
from geodetect.errors import GeodetectError
from geodetect.inventories.jobs import ModelChoice
from geodetect.models import loading
from geodetect.models.card import Card
from geodetect.models.detector import Detector
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.plan import Plan
from geodetect.scanning.prepared import PreparedScene
from geodetect.sources.gathering import Gathered

# A core scans about this many windows in the seconds that PyTorch and CUDA take to start.
WINDOWS_IN_CUDA_START = 50


def detector_for_run(choice: ModelChoice, gathered: Gathered, options: ScanOptions) -> Detector:
    """The choice follows from the inputs and not from a clock, so that a rerun gives the same finds."""
    if choice.device != "auto" or not loading.may_have_cuda():
        return choice.load()
    on_cpu = choice.load("cpu")
    is_long = _has_more_windows(gathered, options, on_cpu.card, WINDOWS_IN_CUDA_START * CORES)
    return choice.load() if is_long else on_cpu


def _has_more_windows(gathered: Gathered, options: ScanOptions, card: Card, count: int) -> bool:
    if gathered.services or len(gathered.sources) > count:  # a service's ground is not known yet
        return True
    for source in gathered.sources.values():
        with suppress(GeodetectError), options.open(source) as scene:  # the scan itself reports a bad scene
            prepared = PreparedScene.of(scene, card.gsd_m, options, card.overlap_px)
            count -= len(Plan(prepared, card.window_px, card.overlap_px))
        if count < 0:
            return True
    return False
