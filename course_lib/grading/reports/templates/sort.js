for (const button of document.querySelectorAll("#class th button")) {
  button.addEventListener("click", () => {
    const header = button.parentElement, body = header.closest("table").tBodies[0];
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = (a, b) => {
      const [x, y] = [a, b].map((row) => row.cells[header.cellIndex]);
      if ("number" in x.dataset) return x.dataset.number - y.dataset.number;
      return x.textContent.trim().localeCompare(y.textContent.trim(), undefined, { numeric: true });
    };
    body.append(...[...body.rows].sort((a, b) => sign * compare(a, b)));
  });
}
