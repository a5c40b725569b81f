// A card for each column: how the classes are spread over its values, and the evidence of each value.

const CURVE_STEPS = 4; // Points of an evidence curve in each range of its histogram.

// In up to two lines, which leave a phone room for the bars.
const folded = text => clipped(text, 36).match(/\S.{0,17}(?=\s|$)|\S{1,18}/gu)?.slice(0, 2) ?? text;

// A number line runs across the chart; levels are listed down it.
function columnChart(column, datasets, measure, plugins) {
  const { isDate } = column;
  if (column.continuous) {
    const half = (column.values[1] - column.values[0]) / 2;
    const x = titled(clipped(column.name, 50), {
      type: "linear", min: column.values[0] - half, max: column.values.at(-1) + half, grid: { display: false },
      ticks: { callback: x => showNumber(x, isDate), maxTicksLimit: isDate ? 5 : 9, maxRotation: 0, includeBounds: false },
    });
    const options = { plugins, scales: { x, y: measure }, elements: { point: { radius: 0 } }, interaction: { mode: "index", intersect: false } };
    return { type: "line", data: { datasets }, options };
  }
  const y = { grid: { display: false }, ticks: { autoSkip: false, callback: place => folded(column.labels[place]) } };
  const options = { indexAxis: "y", plugins, scales: { x: measure, y }, interaction: { mode: "index", axis: "y", intersect: false } };
  return { type: "bar", data: { labels: column.labels, datasets }, options };
}

function distributionChart(column, label) {
  const datasets = series(label).map(([name, members], style) => {
    const { rows, total } = rowsOf(column, members), shares = rows.map(each => each / (total || 1));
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

function evidenceAlong(column, label) {
  if (!column.continuous) return { decibans: scorecard.decibansByEntry(column, label) };
  const step = (column.values[1] - column.values[0]) / CURVE_STEPS;
  const values = Array.from({ length: CURVE_STEPS * column.values.length + 1 }, (_, i) => Number((column.values[0] + (i - CURVE_STEPS / 2) * step).toPrecision(12)));
  return { values, decibans: values.map(value => scorecard.decibansAlone(column.name, [value], label)) };
}

function evidenceChart(column, label, { values, decibans }) {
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

function columnCard(column, label) {
  const { name, labels, continuous, hidden } = column;
  const caption = hidden ? ` the commonest ${labels.length} of ${count(labels.length + hidden)} values`
    : column.expected ? " as the fitted curves have it" : column.samples.length ? " in ranges of unequal width" : "";
  const card = (...parts) => element("div", { className: "card" }, element("h3", { tabIndex: -1 }, name, element("span", { className: "note" }, caption)), ...parts);
  if (labels.length + hidden < 2) return card(note(`It is always ${labels[0]}, so it tells nothing.`));
  const lineHeight = Math.max(labels.some(text => text.length > 18) ? 30 : 20, 8 * series(label).length);
  const height = continuous ? undefined : 90 + lineHeight * labels.length;
  const along = column.scored && evidenceAlong(column, label);
  const evidence = !along ? note("This page can't work out its evidence.")
    : along.decibans.every(value => Math.abs(value) < NEGLIGIBLE) ? note(`On its own, it says nothing about ${data.classes[label]}.`)
    : chart(`Evidence from ${name}`, () => evidenceChart(column, label, along), height);
  const spread = chart(`Spread of ${name}`, () => distributionChart(column, label), height);
  return card(element("div", { className: "two" }, spread, evidence), countsOf(column, label));
}

{
  const holder = element("div");
  let shown = [];
  const redraw = () => replaceCharts(holder, ...shown.map(column => columnCard(column, Number(inFocus.value))));
  byId("column-cards").append(holder);
  paged(data.columns, byId("find-column"), holder, 15, columns => { shown = columns; redraw(); });
  inFocus.addEventListener("change", redraw);
}
