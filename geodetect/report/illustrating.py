"""Shares a file's room among the pictures of its listings, and says which pictures are missing and why."""

from collections import defaultdict
from dataclasses import dataclass

from geodetect.report.handout import Handout
from geodetect.report.imagery import Imagery
from geodetect.report.listings import Listing
from geodetect.report.pictures import Cutter, Picture, Pictures
from geodetect.report.wording import counted, listed
from geodetect.results.folders import short_names
from geodetect.scanning.progress import Progress

_SITES_SHARE, _LEAST_FINDS_SHARE = 0.6, 0.3  # of the room
_MOST_NAMED = 3


@dataclass(frozen=True)
class Illustrated:
    listing: Listing
    pictures: Pictures

    @property
    def left_out(self) -> str | None:
        total, shown = len(self.listing.table), self.pictures.rows_with_room
        if shown >= total:
            return None
        return (
            f"To keep this file small enough to send, only the first {counted(shown, 'row has', 'rows have')} "
            f"pictures. Those of the other {total - shown:,} are left out. Rows come {self.listing.order}."
        )


def illustrated(
    handout: Handout, listings: list[Listing], imagery: Imagery, room_bytes: float, progress: Progress
) -> list[Illustrated]:
    cutter, used, done = Cutter(handout, imagery, progress), 0, []
    for listing in listings:
        pictures = Pictures([], len(listing.table))
        if columns := list(listing.subjects.values()):
            room = (
                room_bytes * _SITES_SHARE
                if columns[0].are_sites
                else max(room_bytes - used, room_bytes * _LEAST_FINDS_SHARE)
            )
            pictures = cutter.cut(columns, room)
        used += pictures.size
        done.append(Illustrated(listing, pictures))
    return done


def caption(picture: Picture, handout: Handout) -> str:
    date = handout.scenes["date"][picture.scene]
    return f"{date.capitalize()}. {picture.width_m:,.0f} m across, at {picture.metres_a_pixel:.2g} m a pixel."


def lost_scenes(handout: Handout, imagery: Imagery) -> list[str]:
    """A sentence for each cause."""
    names, by_cause = short_names(handout.scenes["scene"]), defaultdict(list)
    for row, cause in sorted(imagery.lost.items()):
        by_cause[cause].append(names[handout.scenes["scene"][row]])
    sentences = []
    for cause, scenes in by_cause.items():
        more = [f"{len(scenes) - _MOST_NAMED:,} more"] * (len(scenes) > _MOST_NAMED)
        sentences.append(f"There are no pictures from {listed([*scenes[:_MOST_NAMED], *more])}: the source {cause}.")
    return sentences
