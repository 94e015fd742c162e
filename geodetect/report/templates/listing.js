// A table that sorts, filters and pages. Its rows are the HTML in the section's <noscript>, whose text is escaped.
const PAGE_ROWS = 50;
const FEW_ROWS = 5; // which need no filter
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&#39;": "'" };
const collator = new Intl.Collator(undefined, { numeric: true });

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function grouped(number) {
  return number.toLocaleString("en");
}

class Listing {
  constructor(section, table) {
    Object.assign(this, { section, table, page: 0, chosen: null, isUnfolded: false, isOnMap: false });
    Object.assign(this, { onFilter: () => {}, onChoose: () => {} });
    const bodies = this.part("noscript").textContent.split("<tbody>").slice(1);
    this.rows = bodies.flatMap((body) => body.slice(0, body.lastIndexOf("</tbody>")).split("<tr").slice(1));
    this.order = this.rows.map((_, index) => index);
    this.addFilters();
    this.addSorting();
    this.part(".previous").onclick = () => this.turn(-1);
    this.part(".next").onclick = () => this.turn(1);
    this.part(".folded button").onclick = () => {
      this.isUnfolded = !this.isUnfolded;
      this.filter();
    };
    this.part("tbody").onclick = ({ target }) => {
      const isSelectingText = !getSelection().isCollapsed && !target.closest("button");
      if (this.isOnMap && !target.closest(".picture") && !isSelectingText) this.onChoose(+target.closest("tr").dataset.row);
    };
  }

  part(selector) {
    return this.section.querySelector(selector);
  }

  cellsOf(index) {
    const cells = this.rows[index].split("<td>").slice(1 + this.table.pictures.length);
    return cells.map((cell) => (cell.includes("&") ? cell.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity]) : cell));
  }

  // Rows are taken apart only when they are first sorted or filtered, so that a long table opens at once.
  get cells() {
    return (this.allCells ??= this.rows.map((_, index) => this.cellsOf(index)));
  }

  get plainCells() {
    const known = new Map();
    const plainOnce = (text) => known.get(text) ?? known.set(text, plain(text)).get(text);
    return (this.allPlainCells ??= this.cells.map((cells) => cells.map(plainOnce)));
  }

  addFilters() {
    const { columns, menus, statuses } = this.table;
    [this.search, this.within] = [this.part("input"), this.part(".within")];
    element("option", this.within, { value: "", textContent: "in any column" });
    columns.forEach(({ heading }, column) => element("option", this.within, { value: column, textContent: `in ${heading}` }));
    this.menus = menus.map((column) => {
      const { heading, choices } = columns[column];
      const select = element("select", this.part(".menus"), { ariaLabel: heading });
      select.setAttribute("autocomplete", "off");
      element("option", select, { value: "", textContent: `${heading}: any` });
      const values = statuses.length && column === 1 ? statuses.map(({ name }) => name) : choices.sort(collator.compare);
      for (const value of values) element("option", select, { value, textContent: value });
      return { column, select };
    });
    this.part(".controls").hidden = this.rows.length <= FEW_ROWS;
    this.part(".controls").oninput = this.part(".controls").onchange = ({ target }) => target.matches(".order") || this.filter();
    this.part(".clear").onclick = () => {
      this.clear();
      this.search.focus();
    };
  }

  clear() {
    for (const control of [this.search, this.within, ...this.menus.map(({ select }) => select)]) control.value = "";
    this.filter();
  }

  // A phone shows no headings, and has a menu in their place.
  addSorting() {
    const menu = this.part(".order");
    element("option", menu, { value: "", textContent: "sort by", disabled: true, selected: true });
    this.headings = [...this.section.querySelectorAll("thead th")].slice(this.table.pictures.length);
    this.headings.forEach((cell, column) => {
      const { heading } = this.table.columns[column];
      cell.replaceChildren();
      element("button", cell, { type: "button", textContent: heading });
      cell.onclick = () => this.sort(column, cell.ariaSort === "ascending" ? -1 : 1);
      element("option", menu, { value: [column, 1], textContent: `${heading}, rising` });
      element("option", menu, { value: [column, -1], textContent: `${heading}, falling` });
    });
    menu.onchange = () => this.sort(...menu.value.split(",").map(Number));
  }

  sort(column, sign) {
    for (const cell of this.headings) cell.ariaSort = null;
    this.headings[column].ariaSort = sign > 0 ? "ascending" : "descending";
    const texts = this.cells.map((cells) => cells[column]);
    const compare = this.table.columns[column].isNumber ? (a, b) => a - b : collator.compare;
    this.order.sort((first, second) => {
      const [a, b] = [texts[first], texts[second]];
      return a === b ? 0 : !a || !b ? !a - !b : sign * compare(a, b);
    });
    this.filter();
  }

  // Whoever filters has asked for the folded rows too.
  filter() {
    const { columns, folded, foldedLine } = this.table;
    const within = this.within.value === "" ? null : +this.within.value;
    const search = searchOf(this.search.value, within, columns, () => this.plainCells);
    const picked = this.menus.filter(({ select }) => select.value).map(({ column, select }) => [column, select.value]);
    const rules = picked.map(([column, value]) => `${columns[column].heading} is “${value}”`).concat(search?.words ?? []);
    const end = this.rows.length - (this.isUnfolded || rules.length ? 0 : folded);
    const plainCells = search && this.plainCells;
    const visible = this.order.filter(
      (index) =>
        index < end &&
        picked.every(([column, value]) => this.cells[index][column] === value) &&
        (!search || search.test(plainCells[index])),
    );
    // Leaving a control reports its change again, and must not replace the row that is being clicked.
    const isAsBefore = visible.length === this.visible?.length && visible.every((index, place) => index === this.visible[place]);
    this.visible = visible;
    this.rule = rules.length ? ` where ${rules.join(" and ")} (${grouped(this.rows.length)} in all)` : "";
    this.part(".shown").classList.toggle("filtered", rules.length > 0);
    this.part(".clear").hidden = !rules.length;
    this.part(".folded").hidden = !folded || rules.length > 0;
    this.part(".folded span").textContent = `${this.isUnfolded ? "Listed too" : "Not listed"}: ${foldedLine}.`;
    this.part(".folded button").textContent = this.isUnfolded ? "Hide them" : "Show them";
    if (isAsBefore) return this.count(this.page * PAGE_ROWS, PAGE_ROWS);
    this.show(0);
    this.onFilter();
  }

  turn(step) {
    this.show(this.page + step);
    this.part(".shown").scrollIntoView();
    this.part("tbody button")?.focus({ preventScroll: true });
  }

  show(page) {
    this.page = page;
    this.render(page * PAGE_ROWS, PAGE_ROWS);
    for (const row of this.part("tbody").rows) this.addButtons(row);
    this.part(".scroll").scrollTop = 0;
    this.part(".pages").hidden = this.visible.length <= PAGE_ROWS;
    this.part(".previous").disabled = !page;
    this.part(".next").disabled = (page + 1) * PAGE_ROWS >= this.visible.length;
    this.highlight(this.chosen);
  }

  showAll() {
    this.render(0, this.visible.length);
  }

  render(start, count) {
    const rows = this.visible.slice(start, start + count).map((index) => `<tr data-row=${index}${this.rows[index]}`);
    this.part("tbody").innerHTML = rows.join("");
    this.part(".scroll").hidden = !rows.length;
    this.count(start, count);
  }

  count(start, count) {
    const total = this.visible.length;
    const some = `Rows ${grouped(start + 1)} to ${grouped(Math.min(start + count, total))} of ${grouped(total)}`;
    const all = `${total ? grouped(total) : "No"} ${total === 1 ? "row" : "rows"}`;
    this.part(".shown").textContent = total <= FEW_ROWS && !this.rule ? "" : (total > count ? some : all) + this.rule;
  }

  addButtons(row) {
    const name = this.nameOf(+row.dataset.row);
    for (const image of row.querySelectorAll("img")) pictureButton(image, image.parentNode, name);
    if (!this.isOnMap) return;
    const cell = row.cells[this.table.pictures.length];
    const { textContent } = cell;
    cell.replaceChildren();
    element("button", cell, { type: "button", className: "name", textContent, title: "Show on the map" });
  }

  nameOf(index) {
    const [name] = this.cellsOf(index);
    return this.table.columns[0].isNumber ? `Number ${name}` : name;
  }

  // One for each column of pictures, or null.
  imagesOf(index) {
    const holder = Object.assign(document.createElement("tbody"), { innerHTML: `<tr${this.rows[index]}` });
    return this.table.pictures.map((_, column) => holder.rows[0].cells[column].querySelector("img"));
  }

  highlight(index) {
    this.chosen = index;
    for (const row of this.part("tbody").rows) row.classList.toggle("chosen", +row.dataset.row === index);
  }

  // Turns to the row's page.
  reveal(index) {
    if (!this.visible.includes(index)) {
      this.isUnfolded ||= index >= this.rows.length - this.table.folded;
      this.clear();
    }
    const page = Math.floor(this.visible.indexOf(index) / PAGE_ROWS);
    if (page !== this.page) this.show(page);
    this.highlight(index);
  }

  goTo(index) {
    this.reveal(index);
    this.part("tr.chosen").scrollIntoView({ block: "center" });
    this.part("tr.chosen .name").focus({ preventScroll: true });
  }
}

function pictureButton(image, parent, name) {
  const button = element("button", parent, { type: "button", className: "picture", ariaLabel: `Enlarge the picture of ${name}` });
  button.append(image);
  button.onclick = () => {
    const dialog = document.getElementById("enlarged");
    const large = Object.assign(dialog.querySelector("img"), { src: image.src, alt: image.alt, className: "" });
    large.style.setProperty("--side", `${Math.max(image.naturalWidth, 560)}px`);
    large.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
    large.onclick = () => large.classList.toggle("whole");
    dialog.querySelector("p").textContent = `${name}. ${image.alt}`;
    dialog.onclick = ({ target }) => target === dialog && dialog.close();
    dialog.showModal();
  };
}
