// A table that sorts, filters and pages. Only one page is ever in the document, and all values go in as text.
const PAGE_ROWS = 100;
const collator = new Intl.Collator(undefined, { numeric: true });

function element(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function asText(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return value === null ? "" : String(value);
}

class Listing {
  constructor(section, table) {
    Object.assign(this, { section, table, page: 0, chosen: null, onFilter: () => {} });
    this.order = table.rows.map((_, index) => index);
    this.texts = table.rows.map((row) => row.map(asText).join("\n").toLowerCase());
    this.isNumber = table.headings.map((_, column) => table.rows.some((row) => typeof row[column] === "number"));
    this.search = this.part("input");
    this.search.oninput = () => this.filter();
    this.choices = table.filters.map((column) => this.addChoice(column));
    this.part(".previous").onclick = () => this.show(this.page - 1);
    this.part(".next").onclick = () => this.show(this.page + 1);
    this.part(".controls").hidden = table.rows.length <= 10 && !table.points;
    for (const [heading] of table.pictures ?? []) element("th", this.part("thead tr"), { textContent: heading });
    table.headings.forEach((heading, column) => {
      const cell = element("th", this.part("thead tr"), { className: this.isNumber[column] ? "number" : "" });
      element("button", cell, { type: "button", textContent: heading });
      cell.onclick = () => this.sort(column, cell);
    });
    this.filter();
  }

  part(selector) {
    return this.section.querySelector(selector);
  }

  addChoice(column) {
    const heading = this.table.headings[column];
    const select = element("select", this.part(".choices"), { ariaLabel: heading, onchange: () => this.filter() });
    element("option", select, { value: "", textContent: `any ${heading}` });
    for (const value of new Set(this.table.rows.map((row) => asText(row[column])))) {
      if (value) element("option", select, { value, textContent: value });
    }
    return { column, select };
  }

  sort(column, cell) {
    const sign = cell.ariaSort === "ascending" ? -1 : 1;
    for (const other of cell.parentNode.children) other.ariaSort = null;
    cell.ariaSort = sign > 0 ? "ascending" : "descending";
    this.order.sort((first, second) => {
      const [a, b] = [this.table.rows[first][column], this.table.rows[second][column]];
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (this.isNumber[column] ? a - b : collator.compare(a, b));
    });
    this.filter();
  }

  filter() {
    const words = this.search.value.toLowerCase().split(/\s+/);
    const chosen = this.choices.filter(({ select }) => select.value).map(({ column, select }) => [column, select.value]);
    this.visible = this.order.filter(
      (index) =>
        words.every((word) => this.texts[index].includes(word)) &&
        chosen.every(([column, value]) => asText(this.table.rows[index][column]) === value),
    );
    this.show(0);
    this.onFilter();
  }

  show(page) {
    this.page = page;
    const [start, total] = [page * PAGE_ROWS, this.visible.length];
    const end = Math.min(start + PAGE_ROWS, total);
    this.part("tbody").replaceChildren(...this.visible.slice(start, end).map((index) => this.row(index)));
    this.part(".scroll").scrollTop = 0;
    const [first, last, all] = [start + 1, end, total].map((number) => number.toLocaleString("en"));
    this.part(".shown").textContent = total ? `${first} to ${last} of ${all}` : "None";
    Object.assign(this.part(".previous"), { disabled: !page, hidden: total <= PAGE_ROWS });
    Object.assign(this.part(".next"), { disabled: end === total, hidden: total <= PAGE_ROWS });
  }

  row(index) {
    const row = Object.assign(document.createElement("tr"), { className: index === this.chosen ? "chosen" : "" });
    for (const [heading, pictures] of this.table.pictures ?? []) {
      const cell = element("td", row, { className: "quiet", textContent: pictures[index] ? "" : "no picture" });
      if (pictures[index]) {
        const picture = element("img", cell, { src: `data:image/jpeg;base64,${pictures[index]}`, alt: heading });
        picture.onclick = () => picture.classList.toggle("large");
      }
    }
    this.table.rows[index].map(asText).forEach((text, column) => {
      const className = this.isNumber[column] ? "number" : text.length <= 16 ? "short" : "";
      element("td", row, { textContent: text, className });
    });
    return row;
  }

  reveal(index) {
    this.chosen = index;
    this.show(Math.floor(this.visible.indexOf(index) / PAGE_ROWS));
    this.part("tr.chosen").scrollIntoView({ block: "center" });
  }
}
