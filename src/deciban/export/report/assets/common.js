// The page's data, and what its parts share. Users' text enters the page only through `element`, as text.

const data = JSON.parse(document.getElementById("data").textContent);
const DECIBANS = 10 / Math.LN10;
const blob = (() => {
  const text = atob(data.blob), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Float32Array(bytes.buffer);
})();

const byId = id => document.getElementById(id);
const numbersAt = span => span && blob.subarray(...span);
const sum = values => values.reduce((total, value) => total + value, 0);
const clipped = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function percent(share) {
  if (share === 0 || share === 1) return `${100 * share}%`;
  return share >= 0.9995 ? ">99.9%" : share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function signed(decibans) {
  const size = Math.abs(decibans);
  if (!(size >= 0.05)) return "0.0";
  return (decibans < 0 ? "−" : "+") + (size === Infinity ? "∞" : size < 1e4 ? size.toFixed(1) : size.toExponential(0));
}

function odds(decibans) {
  const size = Math.abs(decibans), factor = 10 ** (size / 10);
  if (!(size >= 0.05)) return "no difference";
  if (size === Infinity) return decibans > 0 ? "rules the other out" : "rules it out";
  const times = size > 60 ? "a million+" : Number(factor.toPrecision(factor < 1.1 ? 3 : 2)).toLocaleString("en");
  return `${times} times ${decibans > 0 ? "as" : "less"} likely`;
}

// Of two classes, the rarer is usually the one that the reader is looking for.
const inFocus = byId("focus");
data.classes.forEach((label, place) => inFocus.append(element("option", { value: place }, label)));
inFocus.value = data.counts.indexOf((data.classes.length === 2 ? Math.min : Math.max)(...data.counts));

// Shows a page of the items at a time, and only those whose name has what is typed in `search`.
function paged(items, search, more, pageSize, show) {
  let most = pageSize;
  function update() {
    const found = items.filter(item => item.name.toLowerCase().includes(search.value.trim().toLowerCase()));
    show(found.slice(0, most));
    more.hidden = found.length <= most;
    more.textContent = `Show more columns (${found.length - most} left)`;
  }
  search.hidden = items.length <= pageSize;
  search.addEventListener("input", () => { most = pageSize; update(); });
  more.addEventListener("click", () => { most += pageSize; update(); });
  update();
}
