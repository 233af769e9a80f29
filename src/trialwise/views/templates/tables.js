const collator = new Intl.Collator("en", { numeric: true });

function compare(a, b) {
  return typeof a === "number" ? a - b : collator.compare(a, b);
}

for (const figure of document.querySelectorAll("figure.table")) {
  // For each column on the page, its columns in a spreadsheet. Each starts with its heading.
  const columns = data.tables[figure.dataset.table];
  const body = figure.querySelector("tbody");
  const headings = [...figure.querySelectorAll("thead th")];
  const lines = new Map([...body.rows].map((row, position) => [row, position + 1]));

  // Clicks go round: rising, falling, and back to the report's own order. Blanks stay last.
  const sortBy = (heading, [values]) => {
    const order = { ascending: "descending", descending: null, null: "ascending" }[heading.getAttribute("aria-sort")];
    for (const other of headings) other.removeAttribute("aria-sort");
    const rows = [...lines.keys()];
    if (order) {
      heading.setAttribute("aria-sort", order);
      const sign = order === "ascending" ? 1 : -1;
      rows.sort((first, second) => {
        const [a, b] = [first, second].map((row) => values[lines.get(row)]);
        return a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b);
      });
    }
    body.append(...rows);
  };
  if (lines.size > 1 && !figure.querySelector(".matrix")) {
    headings.forEach((heading, position) => {
      const button = Object.assign(document.createElement("button"), { type: "button", title: "Sort" });
      button.append(...heading.childNodes);
      button.addEventListener("click", () => sortBy(heading, columns[position]));
      heading.append(button);
    });
  }

  const text = (separator) => {
    const quoted = (value) => (/[",;]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value);
    const line = (at) => columns.flat().map((column) => quoted(`${column[at] ?? ""}`)).join(separator);
    return [0, ...[...body.rows].map((row) => lines.get(row))].map((at) => `${line(at)}\n`).join("");
  };
  addButtons(figure, {
    Copy: async (button) => {
      const copied = navigator.clipboard?.writeText(text("\t")) ?? Promise.reject();
      button.textContent = await copied.then(() => "Copied", () => "Not allowed here: use CSV");
      setTimeout(() => (button.textContent = "Copy"), 2000);
    },
    // The byte order mark tells Excel that this is UTF-8.
    CSV: () => download(figure, "csv", new Blob(["\ufeff", text(",")], { type: "text/csv" })),
  });
}
