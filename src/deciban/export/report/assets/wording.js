// Numbers in plain words, as runtime/wording.py writes them.

const NEGLIGIBLE = 0.05; // Decibans that round to 0.0.

const clipped = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);
const quoted = text => `“${clipped(text, 30)}”`;
const count = rows => rows.toLocaleString("en", { maximumFractionDigits: rows < 100 ? 1 : 0 });
const showNumber = (x, isDate) => (isDate ? new Date(1000 * x).toISOString().slice(0, 10) : x.toLocaleString("en", { maximumSignificantDigits: 8 }));

function percent(share) {
  if (share === 0 || share === 1) return `${100 * share}%`;
  return share >= 0.9995 ? ">99.9%" : share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

function signed(decibans) {
  const size = Math.abs(decibans);
  if (!(size >= NEGLIGIBLE)) return "0.0";
  return (decibans < 0 ? "−" : "+") + (size === Infinity ? "∞" : size < 1e4 ? size.toFixed(1) : size.toExponential(0));
}

function odds(decibans) {
  const size = Math.abs(decibans), factor = 10 ** (size / 10);
  if (!(size >= NEGLIGIBLE)) return "no difference";
  if (size === Infinity) return decibans > 0 ? "rules the other out" : "rules it out";
  const times = size > 60 ? "a million+" : Number(factor.toPrecision(factor < 1.1 ? 3 : 2)).toLocaleString("en");
  return `${times} times ${decibans > 0 ? "as" : "less"} likely`;
}
