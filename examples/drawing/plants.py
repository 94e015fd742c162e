"""Coal-fired power plants in farmland.

A plant is laid out along its local x axis in the order that its power flows back to the fuel: switchyard, turbine
hall, boilers, filters, chimneys, coal. The cooling towers stand in a row to one side.
"""

from functools import partial

import numpy as np

from examples.drawing.canvas import Canvas, Drawing
from examples.drawing.land import paint_land
from examples.drawing.shapes import Frame, circle
from examples.drawing.structures import CONCRETE, ROOFS, block, chimney, cooling_tower, gabled_shed, gallery

LAYOUT_LENGTH = 500  # a plant's length in local units, which its frame scales to metres
LENGTHS_M = (250, 700)
REACH = 0.66  # of its length: no part of a plant is further from its centre
UNIT_PITCH = 56


def draw_plants(seed: int, size_m: float = 2000, gsd_m: float = 1.0, count: int = 2) -> Drawing:
    """Draw `count` whole plants. Labels are `tpp`, `cooling_tower`, `chimney` and `coal_yard`."""
    canvas = Canvas(seed, size_m, gsd_m)
    sites = _choose_sites(canvas, count)

    def is_free(centre: np.ndarray, radius_m: float) -> bool:
        return all(np.linalg.norm(centre - s.origin) > radius_m + 0.55 * LAYOUT_LENGTH * s.scale for s in sites)

    paint_land(canvas, is_free)
    for site in sites:
        _plant(canvas, site)
    return canvas.finish()


def _choose_sites(canvas: Canvas, count: int) -> list[Frame]:
    """One plant in each of `count` cells of a grid, so that none touches another or the picture's edge."""
    rng = canvas.rng
    columns = max(1, int(np.ceil(np.sqrt(count))))
    cell_m = canvas.size_m / columns
    longest_m = min(LENGTHS_M[1], cell_m / (2 * REACH))
    if count and longest_m < LENGTHS_M[0]:
        raise ValueError(f"{count} plants need size_m of {columns * 2 * REACH * LENGTHS_M[0]:.0f} or more")
    sites = []
    for cell in rng.permutation(columns**2)[:count]:
        length_m = rng.uniform(LENGTHS_M[0], longest_m)
        within = rng.uniform(REACH * length_m, cell_m - REACH * length_m, 2)
        origin = np.array(divmod(cell, columns)) * cell_m + within
        sites.append(Frame(origin, rng.uniform(0, 2 * np.pi), length_m / LAYOUT_LENGTH))
    return sites


def _plant(canvas: Canvas, site: Frame) -> None:
    rng = canvas.rng
    side = int(rng.choice([-1, 1]))
    units = int(rng.integers(2, 4))
    axis_y = -side * 55
    _grounds(canvas, site, axis_y, side)
    covered = [
        _switchyard(canvas, site, axis_y),
        _power_block(canvas, site, axis_y, units),
        _coal_yard(canvas, site, axis_y),
    ]
    radius, colour = rng.uniform(36, 47), canvas.pick(CONCRETE)
    first_x = rng.uniform(-170, -90)
    for x in first_x + 2.5 * radius * np.arange(rng.integers(1, units + 1)):
        centre = site.to_scene((x, side * 95))
        canvas.fill(circle(centre, 1.12 * radius * site.scale), colour * 0.6)
        covered.append(cooling_tower(canvas, centre, radius * site.scale, colour))
        canvas.label("cooling_tower", covered[-1])
    for y in (70, 100, 130):
        footprint = site.rectangle(rng.uniform(185, 205), side * y, rng.uniform(25, 60), rng.uniform(10, 20))
        gabled_shed(canvas, footprint, rng.uniform(5, 12), canvas.pick(ROOFS))
    canvas.label("tpp", np.concatenate(covered))


def _grounds(canvas: Canvas, site: Frame, axis_y: float, side: int) -> None:
    rng = canvas.rng
    ground = canvas.pick(CONCRETE) * rng.uniform(0.6, 0.85)
    canvas.fill(site.rectangle(0, 0, 515, 320), ground)
    for x, y in rng.uniform((-225, -135), (225, 135), (45, 2)).tolist():
        patch = canvas.pick((74, 88, 64)) if rng.random() < 0.35 else canvas.pick(ground, 0.15)
        canvas.fill(site.rectangle(x, y, *rng.uniform(8, 45, 2)), patch)
    for y in (-152, side * 40, 152):
        canvas.line(site.to_scene([(-250, y), (250, y)]), 6 * site.scale, ground * 1.3)
    for x in (-250, -165, 75, 250):
        canvas.line(site.to_scene([(x, -152), (x, 152)]), 6 * site.scale, ground * 1.3)
    for x, y in rng.uniform((-70, axis_y - 88), (70, axis_y + 88), (50, 2)):  # pumps, bunkers and pipe racks
        block(canvas, site.rectangle(x, y, *rng.uniform(2, 15, 2)), rng.uniform(3, 12), canvas.pick(ROOFS) * 0.85)


def _switchyard(canvas: Canvas, site: Frame, axis_y: float) -> np.ndarray:
    yard = site.rectangle(-208, axis_y, 70, 150)
    gravel = canvas.pick(CONCRETE) * 0.75
    canvas.fill(yard, gravel)
    for y in axis_y + np.arange(-66, 70, 12):
        canvas.line(site.to_scene([(-238, y), (-178, y)]), 0.6, gravel * 0.7)
        for x in range(-234, -178, 13):
            canvas.fill(site.rectangle(x, y + 3, 2, 3), gravel * 1.5)
    for x in (-228, -190):
        canvas.line(site.to_scene([(x, axis_y - 70), (x, axis_y + 70)]), 0.8, gravel * 1.5)
    return yard


def _power_block(canvas: Canvas, site: Frame, axis_y: float, units: int) -> np.ndarray:
    rng, scale = canvas.rng, site.scale
    width = units * UNIT_PITCH
    hall = np.roll(site.rectangle(-132, axis_y, 36, width + 14), 1, axis=0)
    covered = [
        block(canvas, hall, 30 * scale, canvas.pick(ROOFS), ribs=4 * units),
        block(canvas, site.rectangle(-106, axis_y, 15, width + 4), 42 * scale, canvas.pick(CONCRETE)),
    ]
    boiler_roof, boiler_m, steel = canvas.pick(ROOFS), rng.uniform(55, 80) * scale, canvas.pick(CONCRETE) * 0.85
    unit_ys = axis_y + (np.arange(units) - (units - 1) / 2) * UNIT_PITCH
    chimney_ys = unit_ys if rng.random() < 0.3 else np.array([axis_y])
    for y in unit_ys:
        covered.append(block(canvas, site.rectangle(-74, y, 44, 38), boiler_m, boiler_roof, ribs=2))
        vent = site.rectangle(-76, y, 14, 20) + canvas.lean * boiler_m
        canvas.stand(boiler_m, partial(canvas.fill, vent, boiler_roof * 0.7))
        for offset in (-11, 11):
            block(canvas, site.rectangle(-18, y + offset, 30, 18), 26 * scale, steel, ribs=4)
            gallery(canvas, site.to_scene([(-52, y + offset), (12, y + offset)]), 18 * scale, steel * 1.25)
        nearest_y = chimney_ys[np.abs(chimney_ys - y).argmin()]
        gallery(canvas, site.to_scene([(12, y), (42, nearest_y)]), 16 * scale, steel * 1.25)
    chimney_m = rng.uniform(150, 210) * scale
    for y in chimney_ys:
        covered.append(chimney(canvas, site.to_scene((42, y)), 9 * scale, chimney_m))
        canvas.label("chimney", covered[-1])
    edge_y = axis_y + np.sign(axis_y) * (width / 2 + 4)
    gallery(canvas, site.to_scene([(-106, edge_y), (110, edge_y)]), 28 * scale, canvas.pick(ROOFS))
    return np.concatenate(covered)


def _coal_yard(canvas: Canvas, site: Frame, axis_y: float) -> np.ndarray:
    rng = canvas.rng
    length, width = rng.uniform(120, 155), rng.uniform(100, 170)
    x, coal = 245 - length / 2, canvas.pick((40, 40, 45), 0.15)
    yard = site.rectangle(x, axis_y, length, width)
    canvas.fill(yard, coal * 1.5)
    for offset in rng.uniform(-0.5, 0.5, (60, 2)) * (length - 30, width - 30):
        heap = circle(site.to_scene(offset + np.array([x, axis_y])), rng.uniform(7, 15) * site.scale, 9)
        canvas.fill(heap + rng.normal(0, site.scale, heap.shape), canvas.pick(coal, 0.14))
    gallery(canvas, site.to_scene([(70, axis_y), (240, axis_y)]), 6, canvas.pick(CONCRETE) * 0.7)
    canvas.label("coal_yard", yard)
    return yard
