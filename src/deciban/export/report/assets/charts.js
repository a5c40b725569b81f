// The charts. Series differ in pattern as well as in colour, and each chart is drawn when it comes into view.

const COLOURS = ["#0072b2", "#8a949e", "#e69f00", "#009e73"], AGAINST = "#d55e00";
const DASHES = [[], [7, 4], [2, 3], [10, 3, 2, 3]];
const CURVE_STEPS = 4; // Points of an evidence curve in each range of its histogram.

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: "#3d4750", locale: "en" });
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;

const waiting = new Map();
const watcher = new IntersectionObserver(entries => {
  for (const { target, isIntersecting } of entries.filter(entry => waiting.has(entry.target))) {
    if (!isIntersecting) continue;
    new Chart(target, waiting.get(target)());
    waiting.delete(target);
    watcher.unobserve(target);
  }
}, { rootMargin: "600px" });

function drawLater(canvas, configure) {
  waiting.set(canvas, configure);
  watcher.observe(canvas);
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

// A number line runs across the chart; levels are listed down it.
function columnChart(column, datasets, measure, plugins) {
  const { isDate } = column;
  const showValue = x => (isDate ? new Date(1000 * x).toISOString().slice(0, 10) : x.toLocaleString("en", { maximumSignificantDigits: 8 }));
  if (column.continuous) {
    const half = (column.values[1] - column.values[0]) / 2;
    const x = titled(clipped(column.name, 50), {
      type: "linear", min: column.values[0] - half, max: column.values.at(-1) + half, grid: { display: false },
      ticks: { callback: showValue, maxTicksLimit: isDate ? 5 : 9, maxRotation: 0, includeBounds: false },
    });
    const options = { plugins, scales: { x, y: measure }, elements: { point: { radius: 0 } }, interaction: { mode: "index", intersect: false } };
    return { type: "line", data: { datasets }, options };
  }
  const y = { grid: { display: false }, ticks: { autoSkip: false, callback: place => clipped(column.labels[place], 20) } };
  const options = { indexAxis: "y", plugins, scales: { x: measure, y }, interaction: { mode: "index", axis: "y", intersect: false } };
  return { type: "bar", data: { labels: column.labels, datasets }, options };
}

// Every class where there are few; else the one in focus, and the rest as one.
function series(label) {
  const others = [...data.classes.keys()].filter(place => place !== label);
  const rest = others.length < COLOURS.length ? others.map(place => [data.classes[place], [place]]) : [["all other classes", others]];
  return [[data.classes[label], [label]], ...rest];
}

function distributionChart(column, label) {
  const counts = numbersAt(column.counts), n = data.classes.length;
  const datasets = series(label).map(([name, members], style) => {
    const rows = entry => sum(members.map(place => counts[entry * n + place]));
    const shares = column.values.map((_, entry) => rows(entry) / (rows(column.values.length) || 1));
    const common = { label: clipped(name, 30), borderColor: COLOURS[style] };
    return column.continuous
      ? { ...common, data: shares.map((y, entry) => ({ x: column.values[entry], y })), borderDash: DASHES[style], borderWidth: 2, fill: !style, backgroundColor: `${COLOURS[style]}${style ? "00" : "22"}` }
      : { ...common, data: shares, backgroundColor: hatched(COLOURS[style], style), barPercentage: 1 };
  });
  return columnChart(column, datasets, percentAxis("share of the class's rows", { beginAtZero: true }), {
    legend: { labels: { boxWidth: 24, boxHeight: 10 } },
    tooltip: tooltip(item => column.labels[item.dataIndex], item => `${item.dataset.label}: ${percent(item.raw.y ?? item.raw)}`),
  });
}

function evidenceChart(column, label) {
  const step = (column.values[1] - column.values[0]) / CURVE_STEPS;
  const values = !column.continuous ? column.values
    : Array.from({ length: CURVE_STEPS * column.values.length + 1 }, (_, i) => Number((column.values[0] + (i - CURVE_STEPS / 2) * step).toPrecision(12)));
  const decibans = values.map(value => scorecard.decibansAlone(column.name, value, label) || 0);
  const furthest = 1.2 * Math.max(3, ...decibans.filter(Number.isFinite).map(Math.abs));
  const drawn = decibans.map(value => Math.max(-furthest, Math.min(furthest, value)));
  const dataset = column.continuous
    ? { data: drawn.map((y, i) => ({ x: values[i], y })), borderColor: "#1c2329", borderWidth: 1.5, fill: { target: "origin", above: `${COLOURS[0]}66`, below: `${AGAINST}55` } }
    : { data: drawn, backgroundColor: drawn.map(value => (value < 0 ? hatched(AGAINST, 1) : COLOURS[0])) };
  const grid = { color: ({ tick }) => (tick?.value === 0 ? "#59636e" : "#e6e9ec") };
  return columnChart(column, [dataset], titled("decibans", { suggestedMin: -2, suggestedMax: 2, grid, ticks: { maxTicksLimit: 7 } }), {
    legend: { display: false },
    title: { display: true, text: `evidence for ${clipped(data.classes[label], 40)}`, font: { weight: "normal" }, padding: 9 },
    tooltip: tooltip(item => item.label, ({ dataIndex }) => `${signed(decibans[dataIndex])}: ${odds(decibans[dataIndex])}`),
  });
}

function columnCard(column) {
  const label = Number(inFocus.value), lineHeight = Math.max(20, 8 * series(label).length);
  const charts = [[distributionChart, "Spread of"], ...(column.scored ? [[evidenceChart, "Evidence from"]] : [])].map(([chart, what]) => {
    const canvas = element("canvas", { role: "img", ariaLabel: `${what} ${column.name}` });
    const frame = element("div", { className: "chart" }, canvas);
    if (!column.continuous) frame.style.height = `${90 + lineHeight * column.labels.length}px`;
    drawLater(canvas, () => chart(column, label));
    return frame;
  });
  const note = column.hidden ? ` the commonest ${column.labels.length} of ${(column.labels.length + column.hidden).toLocaleString("en")} values` : "";
  const title = element("h3", {}, column.name, element("span", { className: "note" }, note));
  return element("div", { className: "card" }, title, element("div", { className: "two" }, ...charts));
}

if (data.columns.length) {
  const holder = byId("column-cards");
  let shown = [];
  const redraw = () => {
    for (const canvas of holder.querySelectorAll("canvas")) {
      Chart.getChart(canvas)?.destroy();
      waiting.delete(canvas);
      watcher.unobserve(canvas);
    }
    holder.replaceChildren(...shown.map(columnCard));
  };
  paged(data.columns, byId("find-column"), byId("more-columns"), 15, columns => { shown = columns; redraw(); });
  inFocus.addEventListener("change", redraw);
}

if (data.quality) {
  const { calibration, coverage, baseline } = data.quality;
  const dashed = (label, points) => ({ label, data: points, showLine: true, pointRadius: 0, pointHitRadius: 0, borderColor: COLOURS[1], borderDash: DASHES[1], borderWidth: 1.5, backgroundColor: "white" });
  const solid = { label: "the model", showLine: true, borderColor: COLOURS[0], backgroundColor: COLOURS[0], borderWidth: 2, clip: false };
  const scatter = (datasets, x, y, describe) => ({
    type: "scatter",
    data: { datasets },
    options: { scales: { x, y }, plugins: { legend: { labels: { boxHeight: 1 } }, tooltip: { filter: item => !item.datasetIndex, callbacks: { label: item => describe(item.dataIndex) } } } },
  });
  const least = calibration[0].low, most = Math.max(...calibration.map(bin => bin.rows));
  drawLater(byId("calibration"), () => scatter(
    [
      { ...solid, showLine: false, data: calibration.map(bin => ({ x: bin.probability, y: bin.accuracy })), pointRadius: calibration.map(bin => 2 + 5 * Math.sqrt(bin.rows / most)) },
      dashed("honest", [{ x: least, y: least }, { x: 1, y: 1 }]),
    ],
    percentAxis("how sure it was", { min: least, max: 1 }), percentAxis("how often it was right", { max: 1 }),
    i => `${calibration[i].rows.toLocaleString("en")} rows: ${percent(calibration[i].probability)} sure, ${percent(calibration[i].accuracy)} right`));
  drawLater(byId("coverage"), () => scatter(
    [
      { ...solid, data: coverage.map(cutoff => ({ x: cutoff.coverage, y: cutoff.precision })), pointRadius: 1, pointHitRadius: 6 },
      dashed("baseline", [{ x: 0, y: baseline }, { x: 1, y: baseline }]),
    ],
    percentAxis("rows answered, the surest first", { min: 0, max: 1 }), percentAxis("answers that are right", { max: 1 }),
    i => `at least ${percent(coverage[i].min_probability)} sure: ${percent(coverage[i].coverage)} answered, ${percent(coverage[i].precision)} right`));
}
