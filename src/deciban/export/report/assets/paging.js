// Shows a page of the items at a time, and only those whose name has what is typed in `search`.
// `show` gives `list` a child for each item.

function paged(items, search, list, pageSize, show) {
  const more = element("button", { type: "button" }), status = element("p", { className: "note", role: "status" });
  let most = pageSize;
  function update() {
    const wanted = search.value.trim(), found = items.filter(item => item.name.toLowerCase().includes(wanted.toLowerCase()));
    show(found.slice(0, most));
    more.hidden = found.length <= most;
    more.textContent = `Show more columns (${found.length - most} left)`;
    status.textContent = found.length ? "" : `No column's name has ${quoted(wanted)} in it.`;
  }
  list.after(status, more);
  search.hidden = items.length <= pageSize;
  search.addEventListener("input", () => { most = pageSize; update(); });
  more.addEventListener("click", () => {
    most += pageSize;
    update();
    list.children[most - pageSize].querySelector("h3, input, select, textarea").focus();
  });
  update();
}
