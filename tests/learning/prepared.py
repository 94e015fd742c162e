"""All that `train` does before it cuts its scenes into tiles."""

from contextlib import ExitStack

from geodetect.learning import user_training
from geodetect.learning.data.labels import read_labels
from geodetect.learning.fitting import card_for
from geodetect.learning.training_scenes import gather_for_training, named_scenes, reviewed_scenes
from geodetect.models.loading import bundled_path, read_card
from geodetect.scanning.options import ScanOptions
from geodetect.scanning.progress import Progress
from geodetect.sources.services.options import ServiceOptions

AIRCRAFT = read_card(bundled_path("aircraft"))


def prepared(scenes, labels, parent=AIRCRAFT, progress=None, **options):
    """The model's card and the labelled scenes, which stay open."""
    given, chosen, stack = read_labels(labels), ScanOptions.of(**options), ExitStack()
    progress = Progress() if progress is None else progress
    if gathered := gather_for_training(scenes, given, ServiceOptions()):
        found = named_scenes(gathered, given, parent, chosen, stack, progress)
    else:
        found = reviewed_scenes(given, chosen, stack, progress)
    opened = [each.scene for each in found]
    given = given.on_scenes(opened)
    card = card_for(given, opened, parent)
    return card, user_training._labelled(found, given, card, chosen)
