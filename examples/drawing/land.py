"""The surroundings: fields, roads, woods, and the sheds and tank farms that a detector must pass over."""

from collections.abc import Callable
from itertools import product

import numpy as np

from examples.drawing.canvas import Canvas
from examples.drawing.shapes import Frame, circle
from examples.drawing.structures import CONCRETE, ROOFS, block, gabled_shed

FIELDS = [(72, 88, 62), (92, 102, 70), (58, 74, 58), (128, 112, 90), (146, 132, 108), (108, 106, 80), (104, 86, 74)]
ROADS = [(105, 104, 104), (160, 154, 144), (130, 126, 120)]
LOT_RADIUS_M = 110  # no estate, village or wood reaches further from its centre


def paint_land(canvas: Canvas, is_free: Callable[[np.ndarray, float], bool]) -> None:
    """Cover the canvas. Things with height go only where `is_free(centre, radius_m)` allows."""
    rng, size_m = canvas.rng, canvas.size_m
    grid = Frame(np.full(2, size_m / 2), rng.uniform(0, np.pi))
    _fields(canvas, grid)
    for _ in range(2 + int(size_m / 700)):
        _road(canvas, Frame(rng.uniform(0, size_m, 2), grid.angle + rng.integers(2) * np.pi / 2 + rng.normal(0, 0.1)))
    taken: list[np.ndarray] = []
    for centre in rng.uniform(0, size_m, (4 + int(11 * (size_m / 1000) ** 2), 2)):
        if is_free(centre, LOT_RADIUS_M) and all(np.linalg.norm(centre - other) > 170 for other in taken):
            taken.append(centre)
            paint_lot = (_estate, _estate, _tank_farm, _village, _wood)[rng.integers(5)]
            paint_lot(canvas, Frame(centre, grid.angle + rng.integers(2) * np.pi / 2))


def _fields(canvas: Canvas, grid: Frame) -> None:
    rng, reach_m = canvas.rng, 0.71 * canvas.size_m
    palette = rng.choice(np.array(FIELDS), 4)
    y = -reach_m
    while y < reach_m:
        depth, x = rng.uniform(90, 260), -reach_m
        while x < reach_m:
            width, colour = rng.uniform(30, 190), canvas.pick(palette)
            plot = grid.rectangle(x + width / 2, y + depth / 2, width, depth)
            if (plot.max(axis=0) > 0).all() and (plot.min(axis=0) < canvas.size_m).all():
                canvas.fill(plot, colour)
                for strip in rng.uniform(x + 3, x + width - 3, rng.integers(9)):
                    furrow = grid.rectangle(strip, y + depth / 2, rng.uniform(1, 6), depth)
                    canvas.fill(furrow, colour * rng.normal(1, 0.08))
            x += width
        canvas.line(grid.to_scene([(-reach_m, y), (reach_m, y)]), 3, canvas.pick(FIELDS) * 1.15)
        y += depth


def _road(canvas: Canvas, frame: Frame) -> None:
    rng = canvas.rng
    along = np.linspace(-1.5, 1.5, 60) * canvas.size_m
    path = frame.to_scene(np.column_stack([along, rng.uniform(0, 60) * np.sin(along / rng.uniform(250, 600))]))
    width_m = rng.uniform(6, 16)
    canvas.line(path, width_m + 7, (56, 68, 52))
    canvas.line(path, width_m, canvas.pick(ROADS))


def _estate(canvas: Canvas, frame: Frame) -> None:
    rng = canvas.rng
    canvas.fill(frame.rectangle(0, 0, 160, 140), canvas.pick(CONCRETE) * 0.85)
    roof = canvas.pick(ROOFS)
    for y in (-45, 0, 45):
        length = rng.uniform(50, 145)
        footprint = frame.rectangle(rng.uniform(-0.5, 0.5) * (148 - length), y, length, rng.uniform(16, 38))
        gabled_shed(canvas, footprint, rng.uniform(6, 15), roof if rng.random() < 0.6 else canvas.pick(ROOFS))


def _tank_farm(canvas: Canvas, frame: Frame) -> None:
    rng = canvas.rng
    columns = rng.integers(2, 6)
    pitch, ground, roof = 140 / columns, canvas.pick(CONCRETE) * 0.8, canvas.pick(ROOFS[:2])
    canvas.fill(frame.rectangle(0, 0, 150, 150), ground * 1.15)
    for x, y in product((np.arange(columns) - (columns - 1) / 2) * pitch, repeat=2):
        canvas.fill(frame.rectangle(x, y, pitch - 4, pitch - 4), ground)
        if rng.random() < 0.85:
            block(canvas, circle(frame.to_scene((x, y)), 0.34 * pitch), rng.uniform(10, 16), canvas.pick(roof, 0.05))


def _village(canvas: Canvas, frame: Frame) -> None:
    rng = canvas.rng
    canvas.fill(frame.rectangle(0, 0, 150, 130), canvas.pick(FIELDS[3:]))
    for x, y in (np.array(list(np.ndindex(8, 6))) - (3.5, 2.5)) * (18, 21):
        if rng.random() < 0.8:
            block(canvas, frame.rectangle(x, y, rng.uniform(9, 16), rng.uniform(6, 11)), 4, canvas.pick(ROOFS) * 0.85)


def _wood(canvas: Canvas, frame: Frame) -> None:
    for x, y in canvas.rng.normal(0, (40, 22), (70, 2)).clip(-70, 70):
        block(canvas, circle(frame.to_scene((x, y)), canvas.rng.uniform(4, 9), 9), 4, canvas.pick((46, 64, 44), 0.16))
