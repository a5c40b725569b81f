// What the charts share. Series differ in pattern as well as in colour, and a chart is drawn when it comes into view.

const COLOURS = ["#0072b2", "#8a949e", "#e69f00", "#009e73"], AGAINST = "#d55e00";
const DASHES = [[], [7, 4], [2, 3], [10, 3, 2, 3]];
const PRINTED_WIDTH = 330; // Half of a card on A4 or Letter, in CSS pixels.

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: "#3d4750", locale: "en" });
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;

const waiting = new Map();
const watcher = new IntersectionObserver(entries => entries.forEach(entry => entry.isIntersecting && draw(entry.target)), { rootMargin: "600px" });

function draw(canvas) {
  if (waiting.has(canvas)) new Chart(canvas, waiting.get(canvas)());
  waiting.delete(canvas);
  watcher.unobserve(canvas);
}

function chart(description, configure, height = 230) {
  const canvas = element("canvas", { role: "img", ariaLabel: description }), frame = element("div", { className: "chart" }, canvas);
  frame.style.height = `${height}px`;
  waiting.set(canvas, configure);
  watcher.observe(canvas);
  return frame;
}

function replaceCharts(holder, ...children) {
  for (const canvas of holder.querySelectorAll("canvas")) {
    Chart.getChart(canvas)?.destroy();
    waiting.delete(canvas);
    watcher.unobserve(canvas);
  }
  holder.replaceChildren(...children);
}

// No script runs once the paper is laid out, so every chart is drawn at its printed size beforehand.
addEventListener("beforeprint", () => {
  [...waiting.keys()].forEach(draw);
  for (const each of Object.values(Chart.instances)) {
    each.options.devicePixelRatio = 2;
    each.resize(PRINTED_WIDTH, each.canvas.parentNode.offsetHeight);
  }
});
addEventListener("afterprint", () => Object.values(Chart.instances).forEach(each => each.resize()));

// A chart's figures, for those who can't use the chart. The rows are made when it is first opened.
function foldedTable(title, makeRows) {
  const details = element("details", {}, element("summary", {}, title));
  details.addEventListener("toggle", () => details.append(table(makeRows(), "counts")), { once: true });
  return details;
}

function hatched(colour, style) {
  if (!style) return colour;
  const tile = element("canvas", { width: 6, height: 6 }), pen = tile.getContext("2d");
  pen.fillStyle = colour;
  pen.fillRect(0, 0, 6, 6);
  pen.strokeStyle = "white";
  pen.stroke(new Path2D(["M0 6L6 0", "M3 0V6", "M0 6L6 0M0 0L6 6"][style - 1]));
  return pen.createPattern(tile, "repeat");
}

const titled = (text, axis = {}) => ({ title: { display: true, text }, ...axis });
const percentAxis = (text, axis = {}) => titled(text, { ticks: { format: { style: "percent", minimumFractionDigits: 0, maximumFractionDigits: 1 }, maxTicksLimit: 7 }, ...axis });
const tooltip = (title, label) => ({ callbacks: { title: ([item]) => title(item), label } });
