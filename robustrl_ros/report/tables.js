// Tables sort by a click on a heading, and a long one shows its first rows until it is unfolded.
{
  const SHOWN = 15, FOLDED_FROM = 25;
  const UNITS = { ms: 1e-3, mm: 1e-3, cm: 1e-2 };

  const number = text => {
    const found = /^[×+]?([-−]?[\d,]*\.?\d+(?:e[-+]?\d+)?) ?(\w*)/.exec(text);
    return found ? parseFloat(found[1].replace("−", "-").replaceAll(",", "")) * (UNITS[found[2]] ?? 1) : NaN;
  };

  const sort = (table, heading) => {
    const column = heading.cellIndex, way = heading.ariaSort === "ascending" ? -1 : 1;
    const keyed = [...table.tBodies[0].rows].map(row => {
      const text = row.cells[column]?.textContent ?? "";
      return { row, text, value: number(text) };
    });
    // Cells without a number come last, either way.
    keyed.sort((a, b) => isNaN(a.value) - isNaN(b.value)
      || way * (a.value - b.value || a.text.localeCompare(b.text, "en", { numeric: true })));
    table.tBodies[0].append(...keyed.map(each => each.row));
    for (const each of heading.parentElement.cells) each.ariaSort = null;
    heading.ariaSort = way > 0 ? "ascending" : "descending";
  };

  for (const table of document.querySelectorAll("table")) {
    for (const heading of table.tHead.rows[0].cells) {
      heading.tabIndex = 0;
      heading.addEventListener("click", () => sort(table, heading));
      heading.addEventListener("keydown", event => event.key === "Enter" && sort(table, heading));
    }
    const count = table.tBodies[0].rows.length;
    if (count >= FOLDED_FROM) {
      const button = Object.assign(document.createElement("button"), { className: "fold" });
      const toggle = () => {
        button.textContent = table.classList.toggle("folded") ? `Show all ${count.toLocaleString("en")} rows` : `Show ${SHOWN} rows`;
      };
      button.addEventListener("click", toggle);
      table.parentElement.after(button);
      toggle();
    }
  }
}
