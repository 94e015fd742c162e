"""An airfield. Its local x axis runs along the runway; the taxiway, the apron and the terminal follow along y."""

import numpy as np

from examples.drawing.aircraft import SPAN, paint_aircraft
from examples.drawing.canvas import Canvas, Drawing
from examples.drawing.land import FIELDS, paint_land
from examples.drawing.shapes import Frame
from examples.drawing.structures import CONCRETE, ROOFS, block, gabled_shed, gallery

LENGTHS_M = (25, 70)
PAINT, YELLOW = (225, 225, 220), (200, 175, 80)
TERMINAL_DEPTH_M = 45
CLEARANCE = 0.56  # of its length: the circle that holds an aircraft at any heading


def draw_airfield(seed: int, size_m: float = 900, gsd_m: float = 0.5, count: int = 20) -> Drawing:
    """Draw `count` whole aircraft, labelled `aircraft`: some at gates, some in a tight row, the rest at any heading."""
    # OpenCV widens every shape by about a pixel, which would fatten a wing on a coarse grid.
    canvas = Canvas(seed, size_m, gsd_m, oversampling=2 if gsd_m > 0.6 else 1)
    field = Frame(np.full(2, size_m / 2), canvas.rng.uniform(0, 2 * np.pi))
    # The apron grows with the number of aircraft, as far as the picture allows.
    half_m = np.minimum(np.array([1.5, 0.85]) * max(150, 42 * np.sqrt(count)), np.array([0.5, 0.42]) * size_m)
    paint_land(canvas, lambda centre, radius_m: abs(field.to_local(centre)[1] + 55) > half_m[1] + 150 + radius_m)
    _movement_area(canvas, field, half_m)
    _terminal(canvas, field, half_m)
    for stand in _park(canvas, field, half_m, count):
        paint_aircraft(canvas, stand)
    return canvas.finish()


def _movement_area(canvas: Canvas, field: Frame, half_m: np.ndarray) -> None:
    rng, length_m = canvas.rng, 1.5 * canvas.size_m
    taxiway_y, runway_y = -half_m[1] - 45, -half_m[1] - 140
    concrete, asphalt = canvas.pick(CONCRETE) * rng.uniform(0.62, 0.95), canvas.pick((88, 88, 90), 0.15)
    canvas.fill(field.rectangle(0, -55, length_m, 2 * half_m[1] + 290), canvas.pick(FIELDS))
    links = [[(x, -half_m[1]), (x, taxiway_y), (x + rng.choice([-90, 0, 90]), runway_y)] for x in (-half_m[0] / 2, 90)]
    routes = [
        field.to_scene(np.array(path)) for path in (*links, [(-length_m / 2, taxiway_y), (length_m / 2, taxiway_y)])
    ]
    for width_m, colour in ((36, asphalt), (24, concrete), (0.4, YELLOW)):
        for route in routes:
            canvas.line(route, width_m, colour)
    canvas.fill(field.rectangle(0, runway_y, length_m, 52), asphalt)
    canvas.fill(field.rectangle(0, runway_y, length_m, 12), asphalt * 0.8)
    for y in (runway_y - 22, runway_y + 22):
        canvas.fill(field.rectangle(0, y, length_m, 0.6), PAINT)
    for index, x in enumerate(np.arange(-length_m / 2, length_m / 2, 50)):
        canvas.fill(field.rectangle(x, runway_y, 30, 0.6), PAINT)
        for y in (-13, -9, 9, 13) if index % 3 == 0 else ():
            canvas.fill(field.rectangle(x, runway_y + y, 22, 1.8), PAINT)
    canvas.fill(field.rectangle(0, 0, *(2 * half_m + 10)), concrete)
    for x, y in rng.uniform(-half_m + 15, half_m - 15, (int(half_m.prod() / 300), 2)) // 7.5 * 7.5:
        canvas.fill(field.rectangle(x, y, *(7.5 * rng.integers(1, 4, 2))), concrete * rng.normal(1, 0.045))
    for y in np.arange(-half_m[1] + 30, half_m[1], 85):
        canvas.line(field.to_scene([(-half_m[0], y), (half_m[0], y)]), 0.4, (concrete + YELLOW) / 2)


def _terminal(canvas: Canvas, field: Frame, half_m: np.ndarray) -> None:
    rng, y = canvas.rng, half_m[1] + TERMINAL_DEPTH_M / 2
    canvas.fill(field.rectangle(0, y + 20, 2 * half_m[0] + 10, TERMINAL_DEPTH_M + 40), canvas.pick((105, 104, 104)))
    block(canvas, field.rectangle(0, y, 1.3 * half_m[0], TERMINAL_DEPTH_M), 14, canvas.pick(ROOFS[:3]), ribs=15)
    for side in (-1, 1):
        hangar = field.rectangle(side * 0.85 * half_m[0], y, 0.25 * half_m[0], TERMINAL_DEPTH_M)
        gabled_shed(canvas, hangar, 16, canvas.pick(ROOFS))
    for x in rng.uniform(-half_m[0], half_m[0], 90):  # cars behind the terminal, service vehicles before it
        vehicle_y = rng.choice([y + 40, y + 52, half_m[1] - rng.uniform(2, 12)])
        block(canvas, field.rectangle(x, vehicle_y, 2, rng.uniform(4, 7)), 2, canvas.pick(ROOFS, 0.2))


def _park(canvas: Canvas, field: Frame, half_m: np.ndarray, count: int) -> list[Frame]:
    rng = canvas.rng
    stands: list[Frame] = []

    def place(x: float, y: float, heading: float, length_m: float, others: list[Frame]) -> bool:
        stand = Frame(field.to_scene((x, y)), field.angle + heading, length_m)
        reach_m = CLEARANCE * length_m
        on_apron = (np.abs([x, y]) + reach_m < half_m).all()
        in_picture = (np.abs(stand.origin - field.origin) + reach_m < canvas.size_m / 2).all()
        apart = all(np.hypot(*(stand.origin - other.origin)) > reach_m + CLEARANCE * other.scale for other in others)
        if fits := bool(on_apron and in_picture and apart):
            stands.append(stand)
        return fits

    x = -0.65 * half_m[0]
    while len(stands) < count // 3 and x < 0.55 * half_m[0]:
        length_m = rng.triangular(LENGTHS_M[0], 38, LENGTHS_M[1])
        x += length_m / 2
        if place(x, half_m[1] - 8 - CLEARANCE * length_m, np.pi / 2, length_m, []):
            bridge = [(x + 0.35 * length_m, half_m[1]), (x + 0.09 * length_m, half_m[1] - 8 - 0.2 * length_m)]
            gallery(canvas, field.to_scene(bridge), 5, canvas.pick(ROOFS[:2]))
        x += length_m / 2 + rng.uniform(3, 14)

    at_gates, length_m, heading = list(stands), rng.uniform(LENGTHS_M[0], 45), rng.choice([-1, 1]) * np.pi / 2
    for index in range(count // 3):
        x = (index - count // 6) * (SPAN * length_m + 1)
        place(x, -half_m[1] + length_m, heading, length_m, at_gates)

    for attempt in range(200 * count):
        if len(stands) == count:
            break
        longest_m = np.interp(attempt, [0, 50 * count], [LENGTHS_M[1], LENGTHS_M[0]])  # small ones fill the last gaps
        x, y = rng.uniform(-half_m, half_m)
        place(x, y, rng.uniform(0, 2 * np.pi), rng.uniform(LENGTHS_M[0], longest_m), stands)
    if len(stands) < count:
        raise ValueError(f"only {len(stands)} of {count} aircraft fit: raise size_m above {canvas.size_m:g}")
    return stands
