// A table sorts its rows, or its bodies where each holds a row and its expansion.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const sibling of headings) sibling.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const grouped = table.querySelector(".expandable") !== null;
      const items = [...(grouped ? table.tBodies : table.tBodies[0].rows)];
      const getSortValue = (item) => {
        const cell = (grouped ? item.rows[0] : item).cells[column];
        return cell.dataset.value ?? cell.textContent.trim();
      };
      items.sort((first, second) => {
        const [a, b] = [getSortValue(first), getSortValue(second)];
        if (a === "" || b === "") return (a === "") - (b === "");
        return sign * (isNaN(a - b) ? a.localeCompare(b, "en", { numeric: true }) : a - b);
      });
      for (const item of items) item.parentNode.append(item);
    });
  });
}

for (const row of document.querySelectorAll("tr.expandable")) {
  row.addEventListener("click", () => {
    const expansion = row.nextElementSibling;
    expansion.hidden = !expansion.hidden;
    row.querySelector("button").ariaExpanded = String(!expansion.hidden);
  });
}

// The figure shown is the one whose data-view lists the value of each pressed button.
for (const switches of document.querySelectorAll(".switches")) {
  switches.addEventListener("click", ({ target }) => {
    if (target.tagName !== "BUTTON") return;
    for (const sibling of target.parentNode.children) sibling.ariaPressed = String(sibling === target);
    const pressed = [...switches.querySelectorAll("[aria-pressed=true]")];
    const view = pressed.map((button) => button.value).join(" ");
    for (const figure of switches.parentNode.querySelectorAll("[data-view]")) {
      figure.hidden = figure.dataset.view !== view;
    }
  });
}
