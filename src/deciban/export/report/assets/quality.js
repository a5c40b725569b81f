// How honest the model's probabilities are, and what comes of answering only when sure.

{
  const { calibration, coverage, baseline } = data.quality;
  const dashed = (label, points) => ({ label, data: points, showLine: true, pointRadius: 0, pointHitRadius: 0, borderColor: COLOURS[1], borderDash: DASHES[1], borderWidth: 1.5, backgroundColor: "white" });
  const solid = { label: "the model", showLine: true, borderColor: COLOURS[0], backgroundColor: COLOURS[0], borderWidth: 2, clip: false };
  const scatter = (datasets, x, y, describe) => ({
    type: "scatter",
    data: { datasets },
    options: { scales: { x, y }, plugins: { legend: { labels: { boxHeight: 1 } }, tooltip: { filter: item => !item.datasetIndex, callbacks: { label: item => describe(item.dataIndex) } } } },
  });
  const least = calibration[0].low, most = Math.max(...calibration.map(bin => bin.rows));
  byId("calibration").append(chart("Calibration", () => scatter(
    [
      { ...solid, showLine: false, data: calibration.map(bin => ({ x: bin.probability, y: bin.accuracy })), pointRadius: calibration.map(bin => 2 + 5 * Math.sqrt(bin.rows / most)) },
      dashed("honest", [{ x: least, y: least }, { x: 1, y: 1 }]),
    ],
    percentAxis("how sure it was", { min: least, max: 1 }), percentAxis("how often it was right", { max: 1 }),
    i => `${count(calibration[i].rows)} rows: ${percent(calibration[i].probability)} sure, ${percent(calibration[i].accuracy)} right`)),
    foldedTable("As a table", () => [
      ["how sure", "rows", "right"],
      ...calibration.map(bin => [percent(bin.probability), count(bin.rows), percent(bin.accuracy)]),
    ]));
  byId("coverage").append(chart("Accuracy against coverage", () => scatter(
    [
      { ...solid, data: coverage.map(cutoff => ({ x: cutoff.coverage, y: cutoff.precision })), pointRadius: 1, pointHitRadius: 6 },
      dashed("baseline", [{ x: 0, y: baseline }, { x: 1, y: baseline }]),
    ],
    percentAxis("rows answered, the surest first", { min: 0, max: 1 }), percentAxis("answers that are right", { max: 1 }),
    i => `at least ${percent(coverage[i].min_probability)} sure: ${percent(coverage[i].coverage)} answered, ${percent(coverage[i].precision)} right`)),
    foldedTable("As a table", () => [
      ["at least this sure", "answered", "right"],
      ...coverage.filter((cutoff, i) => cutoff.coverage !== coverage[i + 1]?.coverage)
        .map(cutoff => [cutoff.min_probability, cutoff.coverage, cutoff.precision].map(percent)),
    ]));
}
