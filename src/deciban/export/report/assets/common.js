// The page's data, and what its parts share. Users' text enters the page only through `element`, as text.

const data = JSON.parse(document.getElementById("data").textContent);
const DECIBANS = 10 / Math.LN10;
const blob = (() => {
  const text = atob(data.blob), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Float32Array(bytes.buffer);
})();
const blobBytes = new DataView(blob.buffer);

const byId = id => document.getElementById(id);
const numbersAt = span => span && blob.subarray(...span);
const narrowAt = ([start, length, width]) => new { 1: Uint8Array, 2: Uint16Array, 4: Float32Array }[width](blob.buffer, 4 * start, length);
const doubleAt = (span, index) => blobBytes.getFloat64(4 * span[0] + 8 * index, true);
const asNumber = value => (value === "true" ? 1 : value === "false" ? 0 : Number(value));
const sum = values => values.reduce((total, value) => total + value, 0);
const largest = (items, size) => items.reduce((best, item) => (size(item) > size(best) ? item : best));

// For some classes together: the rows with each of a column's values, and with any value.
function rowsOf(column, members) {
  const counts = numbersAt(column.counts), rowsAt = entry => sum(members.map(place => counts[entry * data.classes.length + place]));
  return { rows: column.values.map((_, entry) => rowsAt(entry)), total: rowsAt(column.values.length) };
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const note = (...text) => element("p", { className: "note" }, ...text);

// The first row and the first cell of each row are headings.
function table([heads, ...rows], className = "") {
  const line = ([name, ...cells]) => element("tr", {}, element("th", { scope: "row" }, name), ...cells.map(cell => element("td", {}, cell)));
  return element("table", { className }, element("tr", {}, ...heads.map(head => element("th", { scope: "col" }, head))), ...rows.map(line));
}

// Of two classes, the rarer is usually the one that the reader is looking for.
const inFocus = byId("focus");
data.classes.forEach((label, place) => inFocus.append(element("option", { value: place }, label)));
inFocus.value = data.counts.indexOf((data.classes.length === 2 ? Math.min : Math.max)(...data.counts));

// Calls `show` with the class in focus, now and whenever it changes.
function withFocus(show) {
  inFocus.addEventListener("change", () => show(Number(inFocus.value)));
  show(Number(inFocus.value));
}

// The styles keep what has the keyboard's focus clear of the parts that stick to the top.
function publishHeight(node, property) {
  new ResizeObserver(() => document.documentElement.style.setProperty(property, `${node.offsetHeight}px`)).observe(node);
}
publishHeight(document.querySelector("nav"), "--nav");
