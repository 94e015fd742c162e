"""The PCAN paper's ablation: with and without CMN and the part loss, from one seed, on the same batches."""

import argparse
from dataclasses import asdict, replace

import cv2
import torch

from geodetect import metrics
from geodetect.learning.loop import Schedule, train
from geodetect.learning.pcan_task import PcanTask
from geodetect.models.loading import detector_for
from geodetect.models.torch_runtime import TorchNetwork
from geodetect.models.tpp.pcan import Pcan
from geodetect.models.tpp.settings import COMPACT
from training.accuracy import ap50_interval
from training.data import add_data_option, read_split
from training.scanned import print_table, scanned_overlaps
from training.tpp import CARD, training_sampler

BOTH = replace(COMPACT, refiner=False, proposal_floor=0.1)
VARIANTS = {
    "baseline": replace(BOTH, cmn=False, part_loss_weight=0),
    "+ CMN": replace(BOTH, part_loss_weight=0),
    "+ part loss": replace(BOTH, cmn=False),
    "both": BOTH,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    add_data_option(parser)
    given = parser.parse_args()
    cv2.setNumThreads(1)
    sampler = training_sampler(given.data)
    unseen = [image for split in ("validation", "test") for image in read_split(given.data, "tpp", split)]
    schedule = Schedule(minutes=0, max_steps=given.steps, seed=given.seed, device=given.device)

    def row(name: str) -> list[object]:
        settings = VARIANTS[name]
        torch.manual_seed(given.seed)
        network = Pcan(settings, pretrained=True)
        train(PcanTask(network, settings, sampler, CARD.gsd_m), schedule)
        detector = detector_for(replace(CARD, settings=asdict(settings)), {"pcan": TorchNetwork(network)})
        overlaps = scanned_overlaps(unseen, detector)
        measured = metrics.summary(metrics.Overlaps.joined(overlaps), CARD.threshold)
        return [name, measured["ap50"], ap50_interval(unseen, overlaps), measured["map"]]

    print_table(["PCAN", "ap50", "90% interval", "map"], map(row, VARIANTS))


if __name__ == "__main__":
    main()
