// A long table shows one page of its rows, since laying out thousands would stall the browser.
for (const holder of document.querySelectorAll("[data-page-rows]")) {
  const size = Number(holder.dataset.pageRows);
  const rows = [...holder.querySelector("tbody").rows];
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const search = make("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const previous = make("button", { textContent: "Previous" });
  const next = make("button", { textContent: "Next" });
  const place = make("span");
  let texts, matching = rows, visible = rows.slice(0, size), start = 0;

  const show = (from) => {
    start = from;
    for (const row of visible) row.hidden = true;
    visible = matching.slice(start, start + size);
    for (const row of visible) row.hidden = false;
    const end = start + visible.length;
    place.textContent = end ? `${start + 1} to ${end} of ${matching.length}` : "No row matches";
    previous.disabled = start === 0;
    next.disabled = end === matching.length;
  };
  search.oninput = () => {
    texts ??= rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
    matching = rows.filter((_, index) => texts[index].includes(search.value.trim().toLowerCase()));
    show(0);
  };
  previous.onclick = () => show(start - size);
  next.onclick = () => show(start + size);

  const pager = make("div", { className: "pager" });
  pager.append(search, previous, next, place);
  holder.before(pager);
  show(0);
}
