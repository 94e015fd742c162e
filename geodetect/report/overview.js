// The map: scanned ground, finds as dots and known sites as squares. There is no base map, which would need a network.
const COLOURS = {
  scanned: "#0a84ff",
  before: "#8e6bd8",
  after: "#0a84ff",
  "confident or reviewed": "#d81b4a",
  "less sure": "#e09b00",
  appeared: "#0b9a4b",
  gone: "#d81b4a",
  unchanged: "#39424e",
  uncertain: "#e09b00",
  "not covered": "#9aa3ae",
  detected: "#0b9a4b",
  "not detected": "#7a1fa2",
};
const METRES_A_DEGREE = 111195;

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= least);
}

class Overview {
  constructor(section, map, listings) {
    Object.assign(this, { map, listings, canvas: section.querySelector("canvas") });
    this.addLegend(section.querySelector(".legend"));
    for (const listing of listings) listing.onFilter = () => this.draw();
    for (const button of section.querySelectorAll("[data-zoom]")) {
      button.onclick = () => (+button.dataset.zoom ? this.zoom(+button.dataset.zoom) : this.fit());
    }
    this.canvas.ondblclick = (event) => this.zoom(3, event);
    this.canvas.onpointerdown = () => (this.dragged = 0);
    this.canvas.onpointermove = (event) => event.buttons && this.drag(event);
    this.canvas.onclick = (event) => this.dragged < 4 && this.choose(event);
    addEventListener("resize", () => {
      this.measure();
      this.draw();
    });
    this.measure();
    this.fit();
  }

  measure() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  addLegend(list) {
    const add = (kind, text, style) => {
      const item = element("li", list);
      Object.assign(element("i", item).style, { color: COLOURS[kind] }, style);
      item.append(text);
    };
    for (const period of new Set(this.map.coverage.map((scene) => scene.period))) {
      add(period, period === "scanned" ? period : `scanned ${period}`, { background: `${COLOURS[period]}30`, borderWidth: "1px" });
    }
    for (const { table } of this.listings) {
      for (const kind of new Set(table.kinds.filter((_, index) => table.points[index]))) {
        if (table.name === "register") add(kind, `known site, ${kind}`, {});
        else add(kind, kind, { background: COLOURS[kind], borderRadius: "50%" });
      }
    }
  }

  get stretch() {
    return this.map.inDegrees ? Math.max(Math.cos((this.centre[1] * Math.PI) / 180), 0.01) : 1;
  }

  fit() {
    const outlines = this.map.coverage.flatMap((scene) => scene.rings.flat());
    const points = outlines.concat(this.listings[0].table.points.filter(Boolean));
    const [low, high] = [Math.min, Math.max].map((pick) =>
      [0, 1].map((axis) => points.reduce((best, point) => pick(best, point[axis]), points[0]?.[axis] ?? 0)),
    );
    this.centre = [(low[0] + high[0]) / 2, (low[1] + high[1]) / 2];
    const [width, height] = [(high[0] - low[0]) * this.stretch || 1, high[1] - low[1] || 1];
    this.scale = 0.85 * Math.min(this.width / width, this.height / height);
    this.draw();
  }

  toScreen([x, y]) {
    return [
      this.width / 2 + (x - this.centre[0]) * this.scale * this.stretch,
      this.height / 2 - (y - this.centre[1]) * this.scale,
    ];
  }

  toMap(left, top) {
    return [
      this.centre[0] + (left - this.width / 2) / this.scale / this.stretch,
      this.centre[1] - (top - this.height / 2) / this.scale,
    ];
  }

  zoom(factor, event) {
    if (event) this.centre = this.toMap(event.offsetX, event.offsetY);
    this.scale *= factor;
    this.draw();
  }

  drag({ movementX, movementY }) {
    this.dragged += Math.hypot(movementX, movementY);
    this.centre = this.toMap(this.width / 2 - movementX, this.height / 2 - movementY);
    this.draw();
  }

  // A second click that follows at once is a double-click, which zooms.
  choose({ offsetX, offsetY, detail }) {
    clearTimeout(this.pending);
    const distance = (mark) => Math.hypot(mark.left - offsetX, mark.top - offsetY);
    const [mark] = this.marks.filter((mark) => distance(mark) < 9).sort((a, b) => distance(a) - distance(b));
    if (mark && detail < 2) this.pending = setTimeout(() => mark.listing.reveal(mark.index), 300);
  }

  draw() {
    const { canvas } = this;
    [canvas.width, canvas.height] = [this.width, this.height].map((side) => side * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    for (const scene of this.map.coverage) this.drawScene(pen, scene);
    this.marks = this.listings.flatMap((listing) =>
      listing.visible
        .filter((index) => listing.table.points[index])
        .map((index) => {
          const [left, top] = this.toScreen(listing.table.points[index]);
          return { listing, index, left, top };
        }),
    );
    const radius = this.listings[0].visible.length > 500 ? 2 : 4;
    for (const { listing, index, left, top } of this.marks.slice().reverse()) {
      pen.fillStyle = pen.strokeStyle = COLOURS[listing.table.kinds[index]];
      pen.lineWidth = 2;
      pen.beginPath();
      if (listing.table.name === "register") pen.strokeRect(left - 5, top - 5, 10, 10);
      else pen.arc(left, top, radius, 0, 2 * Math.PI);
      pen.fill();
    }
    if (this.map.inDegrees) this.drawGraticule(pen);
  }

  drawScene(pen, { period, rings }) {
    pen.beginPath();
    for (const ring of rings) {
      ring.forEach((point, index) => pen[index ? "lineTo" : "moveTo"](...this.toScreen(point)));
    }
    [pen.fillStyle, pen.strokeStyle] = [`${COLOURS[period]}22`, COLOURS[period]];
    pen.fill("evenodd");
    pen.stroke();
  }

  drawGraticule(pen) {
    const { width, height } = this;
    const [[west, north], [east, south]] = [this.toMap(0, 0), this.toMap(width, height)];
    const lines = (low, high, step, draw) => {
      for (let number = Math.ceil(low / step); number * step <= high; number++) draw(number * step);
    };
    const label = (degrees, sides) => `${+Math.abs(degrees).toFixed(6)}\u00b0${sides[+(degrees < 0)]}`;
    const rule = (colour, ...rectangle) => {
      pen.fillStyle = colour;
      pen.fillRect(...rectangle);
      pen.fillStyle = "#5b6675";
    };
    lines(west, east, roundStep(120 / this.scale / this.stretch), (lon) => {
      const [left] = this.toScreen([lon, 0]);
      rule("#0000000f", left, 0, 1, height);
      pen.fillText(label(lon - 360 * Math.round(lon / 360), "EW"), left + 3, 12);
    });
    lines(Math.max(south, -90), Math.min(north, 90), roundStep(80 / this.scale), (lat) => {
      const [, top] = this.toScreen([0, lat]);
      rule("#0000000f", 0, top, width, 1);
      if (top > 28) pen.fillText(label(lat, "NS"), 3, top - 3);
    });
    const metres = roundStep((60 / this.scale) * METRES_A_DEGREE);
    const length = (metres / METRES_A_DEGREE) * this.scale;
    rule("#1c2430", width - length - 12, height - 12, length, 3);
    pen.fillText(metres < 1000 ? `${metres} m` : `${metres / 1000} km`, width - length - 12, height - 16);
  }
}
