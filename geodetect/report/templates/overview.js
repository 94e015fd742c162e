// The map. Its coordinates are metres on a plane, which Leaflet takes as latitude and longitude.
const ZOOMS = { minZoom: -17, maxZoom: 4 }; // a zoom of 0 is a metre a pixel
const WORLD_UNTIL_ZOOM = -8; // nearer than this, the coasts are too rough to place anything by
const REGION_ZOOM = -12;
const PRINTED_SIZE = { width: "700px", height: "440px" };
const FINGER_PX = 16;
const ALL_DATES = -1;
const STYLES = {
  seen: { color: "#0a84ff", weight: 1.5, fillOpacity: 0 },
  hidden: { color: "#c026d3", weight: 1.5, fillColor: "#e879f9", fillOpacity: 0.3 },
  zone: { color: "#ff8a00", weight: 2, dashArray: "6 4", fillOpacity: 0 },
};

function line(flat, metres = 1) {
  return Array.from({ length: flat.length / 2 }, (_, point) => [flat[2 * point + 1] * metres, flat[2 * point] * metres]);
}

function polygon(polygons, options) {
  return L.polygon(polygons.map((rings) => rings.map((ring) => line(ring))), options);
}

class Overview {
  constructor(section, data, listings) {
    Object.assign(this, { section, data, listings, date: data.showsOneDate ? 1 : ALL_DATES });
    const stretch = (y) => (data.earthRadius ? Math.cosh(y / data.earthRadius) : 1);
    const distance = (a, b) => L.CRS.Simple.distance(a, b) / stretch(a.lat);
    const crs = L.extend({}, L.CRS.Simple, { distance });
    this.map = L.map("map", { crs, ...ZOOMS, zoomSnap: 0, zoomAnimation: false, preferCanvas: true, wheelPxPerZoomLevel: 40 });
    this.map.attributionControl.setPrefix("Leaflet");
    L.control.scale({ imperial: false }).addTo(this.map);
    this.addWorld();
    this.addScenes();
    this.addZones();
    this.addViewButtons();
    this.addDateMenu();
    this.addKey();
    this.marks = new Marks(this.map, () => this.listed());
    this.map.on("moveend", () => this.showBackground());
    this.map.on("click", ({ containerPoint }) => this.chooseAt(containerPoint, FINGER_PX));
    this.map.on("keydown", ({ originalEvent: { key, target } }) => {
      if (key === "Enter" && target.id === "map") this.chooseAt(this.map.getSize().divideBy(2), Infinity);
    });
    for (const listing of listings) {
      listing.onFilter = () => this.marks.draw();
      listing.onChoose = (row) => this.goTo(listing, row);
    }
    this.fit();
    this.showDate(this.date);
  }

  part(selector) {
    return this.section.querySelector(selector);
  }

  addWorld() {
    const { world } = this.data;
    if (!world) return;
    this.map.createPane("world").style.zIndex = 200;
    const common = { renderer: L.canvas({ pane: "world" }), interactive: false, weight: 0.7, fillOpacity: 1 };
    const [land, lakes, borders] = [world.land, world.lakes, world.borders].map((lines) => lines.map((flat) => line(flat, 1000)));
    const layers = [
      L.polygon(land.map((ring) => [ring]), { ...common, color: "#9db4c4", fillColor: "#f7f5ee" }),
      L.polygon(lakes.map((ring) => [ring]), { ...common, color: "#9db4c4", fillColor: "#dcebf5" }),
      L.polyline(borders, { ...common, color: "#b3a9a0" }),
    ];
    this.world = L.layerGroup(layers, { attribution: world.credit });
  }

  addScenes() {
    this.map.createPane("imagery").style.zIndex = 300;
    this.images = this.data.scenes.flatMap(({ date, images }) =>
      images.map(({ box, source }) => ({ date, layer: L.imageOverlay(source, line(box), { pane: "imagery", zIndex: date + 1 }) })),
    );
    this.outlines = L.layerGroup().addTo(this.map);
  }

  addZones() {
    const listing = this.listings.find(({ section }) => section.id === "zones");
    for (const { row, rings } of this.data.zones.filter(({ rings }) => rings.length)) {
      const name = () => Object.assign(document.createElement("span"), { textContent: listing.nameOf(row) });
      const zone = polygon(rings, STYLES.zone).addTo(this.map).bindTooltip(name, { sticky: true });
      zone.on("click", () => (this.clickedZone = { listing, row }));
    }
  }

  addViewButtons() {
    const views = [["All", "Show all that was scanned", () => this.fit()]];
    if (this.world) views.push(["Region", "Show where this is", () => this.map.setZoom(Math.min(REGION_ZOOM, this.map.getZoom()))]);
    const bar = L.DomUtil.create("div", "leaflet-bar views");
    for (const [textContent, title, show] of views) {
      element("a", bar, { href: "#", role: "button", textContent, title }).onclick = (event) => {
        event.preventDefault();
        show();
      };
    }
    L.DomEvent.disableClickPropagation(bar);
    Object.assign(L.control({ position: "topright" }), { onAdd: () => bar }).addTo(this.map);
  }

  addDateMenu() {
    const menu = this.part("#map-date select");
    if (!this.data.showsOneDate) element("option", menu, { value: ALL_DATES, textContent: "the latest date of each place" });
    for (const [value, textContent] of Object.entries(this.data.dates)) element("option", menu, { value, textContent });
    this.part("#map-date").hidden = Object.keys(this.data.dates).length < 2;
    menu.onchange = () => this.showDate(+menu.value);
  }

  addKey() {
    const add = (text, style) => {
      const item = element("li", this.part(".key"));
      Object.assign(element("i", item).style, style);
      item.append(text);
    };
    add("ground that was seen", { color: STYLES.seen.color });
    if (this.data.scenes.some(({ hidden }) => hidden.length)) add("cloud or masked", { color: STYLES.hidden.color, background: "#f8d7fd" });
    if (this.data.zones.length) add("zone", { color: STYLES.zone.color, borderStyle: "dashed" });
    for (const { section, table } of this.listings) {
      for (const { name, colour } of table.statuses.filter(({ name }) => name !== "no coordinates")) {
        const style = { color: colour, background: colour };
        if (section.id === "register") add(`site, ${name}`, { ...style, transform: "rotate(45deg) scale(0.85)" });
        else add(this.data.showsOneDate ? name : `find, ${name}`, { ...style, borderRadius: "50%" });
      }
    }
  }

  // What moves is drawn only on the imagery of its own date.
  listed() {
    return this.listings
      .filter(({ table }) => table.statuses.length)
      .map((listing) => {
        const marks = this.data.marks[listing.section.id];
        const isDated = this.data.findsMove && listing.section.id === "finds" && marks.date;
        const rows = isDated ? listing.visible.filter((row) => this.showsDateOf(marks, row)) : listing.visible;
        return { listing, marks, rows };
      });
  }

  showsDateOf(marks, row) {
    if (!marks.date || marks.date[row] < 0) return true;
    return this.date === ALL_DATES ? !marks.isPast[row] : marks.date[row] === this.date;
  }

  showDate(date) {
    this.date = this.part("#map-date select").value = date;
    const scenes = this.data.scenes.filter((scene) => date === ALL_DATES || scene.date === date);
    const outlines = (name) => scenes.flatMap((scene) => scene[name]);
    const options = { interactive: false, fillRule: "nonzero" };
    this.outlines.clearLayers();
    for (const [name, style] of [["seen", STYLES.seen], [date === ALL_DATES ? "hiddenOnTop" : "hidden", STYLES.hidden]]) {
      if (outlines(name).length) polygon(outlines(name), { ...style, ...options }).addTo(this.outlines);
    }
    this.showBackground();
    this.marks.draw();
  }

  // There may be thousands of images, so only those that can be seen are in the document.
  showBackground() {
    const { map } = this;
    const [view, scale] = [map.getBounds(), 2 ** map.getZoom()];
    const show = (layer, isShown) => (isShown ? layer.addTo(map) : layer.remove());
    for (const { date, layer } of this.images) {
      const bounds = layer.getBounds();
      const isVisible = view.intersects(bounds) && (bounds.getEast() - bounds.getWest()) * scale > 3;
      show(layer, isVisible && (this.date === ALL_DATES || date === this.date));
    }
    const showsWorld = Boolean(this.world) && map.getZoom() <= WORLD_UNTIL_ZOOM;
    if (this.world) show(this.world, showsWorld);
    map.getContainer().classList.toggle("shows-world", showsWorld);
  }

  fit() {
    const bounds = L.latLngBounds([]);
    for (const scene of this.data.scenes) {
      for (const [ring] of [...scene.seen, ...scene.hidden]) bounds.extend(L.latLngBounds(line(ring)));
    }
    // Scenes far apart are only marks, which the buttons and the credit must not hide.
    const padding = this.data.scenes.length > 1 ? [70, 28] : [16, 16];
    if (bounds.isValid()) this.map.fitBounds(bounds, { padding, animate: false });
    else this.map.setView([0, 0], ZOOMS.minZoom + 1);
  }

  chooseAt(point, withinPx) {
    const mark = this.marks.nearest(point, withinPx) ?? this.clickedZone;
    this.clickedZone = null;
    if (mark) this.choose(mark.listing, mark.row);
  }

  goTo(listing, row) {
    this.choose(listing, row);
    const { x, y, width, height } = this.data.marks[listing.section.id];
    if (x[row] !== null) {
      const sideM = Math.max(width[row], height[row]) * (listing.section.id === "zones" ? 1.2 : 5) || 3000;
      const isFolded = row >= listing.rows.length - listing.table.folded;
      const { x: widthPx, y: heightPx } = this.map.getSize();
      const zoom = isFolded ? WORLD_UNTIL_ZOOM - 2 : Math.log2(Math.min(widthPx, heightPx) / sideM);
      this.map.setView([y[row], x[row]], Math.min(zoom, 1), { animate: false });
    }
    this.part(".map-and-panel").scrollIntoView();
    this.part("#chosen .row").focus({ preventScroll: true });
  }

  choose(listing, row) {
    const marks = this.data.marks[listing.section.id];
    for (const other of this.listings) other.highlight(null);
    listing.reveal(row);
    this.marks.chosen = marks.x[row] === null ? null : { marks, row };
    if (!this.showsDateOf(marks, row)) this.showDate(marks.date[row]);
    this.marks.draw();
    this.describe(listing, row);
  }

  describe(listing, row) {
    const [panel, { table }, cells, name] = [this.part("#chosen"), listing, listing.cellsOf(row), listing.nameOf(row)];
    panel.replaceChildren();
    element("h3", panel, { textContent: name });
    const status = table.statuses[table.kinds[row]];
    if (status) element("b", panel, { textContent: status.name }).style.color = status.colour;
    const pictures = element("div", panel, { className: "pictures" });
    listing.imagesOf(row).forEach((image, column) => {
      if (!image) return;
      const figure = element("figure", pictures);
      pictureButton(image, figure, name);
      const heading = table.pictures.length > 1 ? `${table.pictures[column]}: ` : "";
      element("figcaption", figure, { className: "quiet", textContent: heading + image.alt });
    });
    const facts = table.columns.map(({ heading }, column) => cells[column] && `${heading}: ${cells[column]}`);
    element("p", panel, { className: "quiet", textContent: facts.slice(status ? 2 : 1).filter(Boolean).slice(0, 3).join("; ") });
    element("button", panel, { type: "button", className: "row", textContent: "Go to its row", onclick: () => listing.goTo(row) });
  }

  // Paper has another width, and the map must show the same ground on it.
  setPrinting(isPrinting) {
    const { map } = this;
    if (isPrinting === Boolean(this.marks.isPrinting)) return;
    this.marks.isPrinting = isPrinting;
    if (isPrinting) this.onScreen = { bounds: map.getBounds(), centre: map.getCenter(), zoom: map.getZoom() };
    Object.assign(map.getContainer().style, isPrinting ? PRINTED_SIZE : { width: "", height: "" });
    map.invalidateSize({ animate: false });
    if (isPrinting) map.fitBounds(this.onScreen.bounds, { animate: false });
    else map.setView(this.onScreen.centre, this.onScreen.zoom, { animate: false });
    // Chromium prints a canvas that was just drawn as if it were opaque, so a picture of each stands in for it.
    for (const copy of this.section.querySelectorAll(".printed-canvas")) copy.remove();
    for (const canvas of this.section.querySelectorAll("canvas")) {
      canvas.hidden = isPrinting;
      if (!isPrinting) continue;
      const copy = element("img", canvas.parentNode, { className: "printed-canvas", alt: "", src: canvas.toDataURL() });
      copy.style.cssText = `${canvas.style.cssText}; position: absolute`;
    }
  }
}
