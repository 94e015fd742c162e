"""Whole processes on the same scenes: decoding alone, the peer, and geodetect. `make bench` runs it."""

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.processes import Run, data_folder, in_helper, scan, timed

HERE = Path(__file__).parent
PEER_MODELS = {"PyTorch": "yolo26n.pt", "ONNX Runtime": "yolo26n.onnx", "OpenVINO": "yolo26n_openvino_model"}


def prepare(folder: Path) -> tuple[dict[str, tuple[Path, float]], dict[str, tuple[float, int]]]:
    """Each scene with its km2, and each target's working resolution and overlap."""
    from benchmarks.large_scenes import GSD_M, airports, region
    from geodetect.models.loading import TARGETS, bundled_path, read_card

    kinds = {"one window": (airports, 1792), "region": (region, 20_480), "dense airport": (airports, 5120)}
    scenes = {
        name: (make(folder / f"{make.__name__}-{side}.tif", data_folder(), side), (side * GSD_M / 1000) ** 2)
        for name, (make, side) in kinds.items()
    }
    cards = {target: read_card(bundled_path(target)) for target in TARGETS}
    return scenes, {target: (card.gsd_m, card.overlap_px) for target, card in cards.items()}


def contenders(
    scene: Path, targets: dict[str, tuple[float, int]], peer: list[object], folder: Path
) -> Iterator[tuple[str, Callable[[], Run]]]:
    for name, threads in (("one thread", "1"), ("all threads", "ALL_CPUS")):
        yield f"decoding alone, {name}", partial(timed, [sys.executable, HERE / "decode.py", scene, threads])
    for target, (gsd_m, overlap_px) in targets.items():
        for runtime, model in PEER_MODELS.items():
            yield f"peer at {gsd_m:g} m, {runtime}", partial(timed, [*peer, folder / model, scene, gsd_m, overlap_px])
        yield f"geodetect, {target}", partial(scan, [scene, "--target", target])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="scenes and the peer's models are kept here for the next run")
    parser.add_argument("peer_python", type=Path)
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    peer: list[object] = [given.peer_python, HERE / "peer.py"]
    if not all((given.folder / model).exists() for model in PEER_MODELS.values()):
        timed([*peer, given.folder])
    scenes, targets = in_helper(prepare, given.folder)
    print("| scene | process | seconds | less one window | peak MiB | km2 a second |\n|---|---|---|---|---|---|")
    start_up_s: dict[str, float] = {}  # by contender: its time for the first scene, of one window
    for scene_name, (scene, km2) in scenes.items():
        named = dict(contenders(scene, targets, peer, given.folder))
        # In turns, so that a spell in which the machine is slow falls on all alike.
        rounds = [{name: run_once() for name, run_once in named.items()} for _ in range(given.rounds)]
        for name in named:
            run = sorted((runs[name] for runs in rounds), key=lambda run: run.seconds)[given.rounds // 2]
            running_s = run.seconds - start_up_s.setdefault(name, run.seconds)
            figures = f"{run.seconds:.2f} | {running_s:.2f} | {run.peak_mib:.0f} | {km2 / run.seconds:.1f}"
            print(f"| {scene_name} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
