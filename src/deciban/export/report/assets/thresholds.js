// Choosing a threshold for the class in focus, from what each threshold flagged among the scored rows.

{
  const [aim, least, missCost, alarmCost] = ["aim", "least", "miss-cost", "alarm-cost"].map(byId);

  // The threshold that meets the aim, or why there is none.
  function choose(steps) {
    const share = least.valueAsNumber / 100, ROUNDING = 1e-9;
    if (aim.value === "cost") {
      if (!missCost.validity.valid || !alarmCost.validity.valid) return "Give two costs, of 0 or more.";
      const costed = steps.map(step => ({ ...step, cost: step.missed * missCost.valueAsNumber + step.alarms * alarmCost.valueAsNumber }));
      const best = largest(costed.reverse(), step => -step.cost);
      return best.cost <= (best.found + best.missed) * missCost.valueAsNumber ? best : "At those costs, it is cheapest to flag nothing.";
    }
    if (!least.validity.valid) return "Give a share from 0 to 100.";
    if (aim.value === "recall") return steps.findLast(step => step.recall >= share - ROUNDING);
    // As in `Evaluation.threshold`, it takes enough rows for one false alarm to be within that precision.
    const isEnough = step => share === 1 || (step.found + step.alarms) * (1 - share) >= 1 - ROUNDING;
    const lowest = steps.find(step => step.precision >= share - ROUNDING && isEnough(step));
    return lowest ? steps.findLast(step => step.found === lowest.found) : "No threshold shows that precision on these rows.";
  }

  function answer({ threshold, found, missed, alarms, passed, precision, recall, cost }, name) {
    return [
      element("p", {}, "Flag a row at a probability of ", element("b", {}, threshold.toLocaleString("en", { maximumFractionDigits: 15 })), " or more. ",
        `Precision is then ${found + alarms ? percent(precision) : "unknown"} and recall ${percent(recall)}`, cost === undefined ? "." : `, at a cost of ${count(cost)} on these rows.`),
      table([["rows", "flagged", "not flagged"], [name, count(found), count(missed)], ["the others", count(alarms), count(passed)]]),
    ];
  }

  function curves(steps, chosen) {
    const curve = (measure, style) => ({
      label: measure, data: steps.filter(step => step.found + step.alarms).map(step => ({ x: step.threshold, y: step[measure] })),
      borderColor: COLOURS[2 * style], backgroundColor: "white", borderDash: DASHES[style], borderWidth: 2, pointRadius: 0, clip: false,
    });
    const marker = { label: "chosen", data: [0, 1].map(y => ({ x: chosen.threshold, y })), borderColor: "#1c2329", backgroundColor: "white", borderWidth: 1, pointRadius: 0 };
    const scales = { x: titled("threshold", { type: "linear", min: 0, max: 1 }), y: percentAxis("share", { min: 0, max: 1 }) };
    const datasets = [curve("precision", 0), curve("recall", 1), ...(typeof chosen === "string" ? [] : [marker])];
    return { type: "line", data: { datasets }, options: { scales, plugins: { legend: { labels: { boxHeight: 1 } }, tooltip: { enabled: false } } } };
  }

  function update() {
    const label = Number(inFocus.value), reached = data.quality.thresholds[label];
    byId("threshold-class").textContent = data.classes[label];
    document.querySelectorAll("[data-aims]").forEach(node => { node.hidden = !node.dataset.aims.includes(aim.value); });
    if (!reached) {
      byId("threshold-answer").replaceChildren(note("Too few of the scored rows are of this class."));
      return replaceCharts(byId("threshold-chart"));
    }
    const [, members, others] = reached[0]; // Every row reaches a threshold of 0.
    const steps = reached.map(([threshold, found, alarms]) => ({
      threshold, found, alarms, missed: members - found, passed: others - alarms, precision: found / (found + alarms), recall: found / members,
    }));
    const chosen = choose(steps);
    byId("threshold-answer").replaceChildren(...(typeof chosen === "string" ? [element("p", {}, chosen)] : answer(chosen, data.classes[label])));
    replaceCharts(byId("threshold-chart"), chart("Precision and recall by threshold", () => curves(steps, chosen)));
  }

  byId("threshold").addEventListener("input", update);
  withFocus(update);
}
