// Finds and sites on one canvas. Leaflet's own markers are objects, and too slow by the ten thousand.
const BOX_FROM_PX = 12; // a smaller find is a dot
const MANY_MARKS = 1500; // in view, which get no halo

class Marks {
  // `listed` gives the tables on the map: for each its `listing`, its `marks` by column, and the `rows` to draw.
  constructor(map, listed) {
    Object.assign(this, { map, listed, chosen: null });
    this.canvas = element("canvas", map.createPane("marks"), { className: "marks" });
    map.getPane("marks").style.zIndex = 450;
    map.on("move zoom", () => (this.frame ||= requestAnimationFrame(() => this.draw())));
    map.on("moveend resize", () => this.draw());
  }

  placed({ x, y, width, height }, row) {
    const { west, north, scale } = this.view;
    return { left: (x[row] - west) * scale, top: (north - y[row]) * scale, width: width[row] * scale, height: height[row] * scale };
  }

  draw() {
    const { map, canvas } = this;
    const [size, corner] = [map.getSize(), map.containerPointToLatLng([0, 0])];
    cancelAnimationFrame(this.frame);
    this.frame = null;
    this.view = { west: corner.lng, north: corner.lat, scale: 2 ** map.getZoom() };
    this.inView = [];
    for (const { listing, marks, rows } of this.listed()) {
      for (const row of rows) {
        const { left, top, width, height } = this.placed(marks, row);
        const isInView = Math.abs(left - size.x / 2) < (size.x + width) / 2 + 9 && Math.abs(top - size.y / 2) < (size.y + height) / 2 + 9;
        if (isInView && marks.x[row] !== null) this.inView.push({ listing, row, left, top, width, height });
      }
    }

    const sharpness = Math.max(devicePixelRatio, this.isPrinting ? 2 : 1);
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
    Object.assign(canvas, { width: size.x * sharpness, height: size.y * sharpness });
    Object.assign(canvas.style, { width: `${size.x}px`, height: `${size.y}px` });
    const pen = canvas.getContext("2d");
    pen.scale(sharpness, sharpness);
    // The first rows matter most, so they are drawn last.
    for (let place = this.inView.length - 1; place >= 0; place--) this.drawMark(pen, this.inView[place]);
    if (this.chosen) this.drawChoice(pen, this.placed(this.chosen.marks, this.chosen.row));
  }

  drawMark(pen, { listing, row, left, top, width, height }) {
    const { table, section } = listing;
    const colour = table.statuses[table.kinds[row]].colour;
    const [isSite, isBox] = [section.id === "register", Math.max(width, height) >= BOX_FROM_PX];
    const isFolded = row >= listing.rows.length - table.folded;
    if (this.inView.length > MANY_MARKS && !isBox && (!isSite || isFolded)) {
      pen.fillStyle = colour;
      return pen.fillRect(left - 1.25, top - 1.25, 2.5, 2.5);
    }
    pen.beginPath();
    if (isBox) pen.rect(left - width / 2, top - height / 2, width, height);
    else if (isSite) for (const [x, y] of [[0, -8], [8, 0], [0, 8], [-8, 0]]) pen.lineTo(left + x, top + y);
    else pen.arc(left, top, 4, 0, 2 * Math.PI);
    pen.closePath();
    Object.assign(pen, { strokeStyle: "white", lineWidth: isBox ? 4 : 3, fillStyle: colour });
    pen.stroke();
    Object.assign(pen, { strokeStyle: colour, lineWidth: 2 });
    if (isBox) pen.stroke();
    else pen.fill();
  }

  drawChoice(pen, { left, top, width, height }) {
    const [across, down] = [Math.max(width, 14) + 12, Math.max(height, 14) + 12];
    for (const [strokeStyle, lineWidth] of [["black", 5], ["#ffd60a", 3]]) {
      Object.assign(pen, { strokeStyle, lineWidth });
      pen.strokeRect(left - across / 2, top - down / 2, across, down);
    }
  }

  // A point inside a box counts as near it, though less near than a site's mark under the pointer.
  nearest({ x, y }, withinPx) {
    let [best, least] = [null, withinPx];
    for (const mark of this.inView) {
      const distance = Math.hypot(mark.left - x, mark.top - y);
      const isInside = Math.abs(mark.left - x) < mark.width / 2 && Math.abs(mark.top - y) < mark.height / 2;
      const merit = isInside ? Math.min(distance, 10 + distance / 1000) : distance;
      if (merit < least) [best, least] = [mark, merit];
    }
    return best;
  }
}
