// The chance of the class in focus, given two columns and nothing else.

{
  const columnNamed = new Map(data.columns.map(column => [column.name, column]));

  function heatMap(pair, label) {
    // The column with the longer labels goes down the side, where there is room for them.
    const longest = column => Math.max(...column.probes.map(([text]) => text.length));
    const [down, across] = pair.map(name => columnNamed.get(name)).sort((a, b) => longest(b) - longest(a));
    const heads = across.probes.map(([text]) => element("th", { scope: "col", title: text }, element("span", {}, text)));
    const lines = down.probes.map(([text, value]) => element("tr", {}, element("th", { scope: "row" }, clipped(text, 40)),
      ...across.probes.map(([, other]) => {
        const chance = scorecard.probabilities(new Map([[down.name, value], [across.name, other]]))[label];
        const cell = element("td", { className: chance > 0.65 ? "dark" : "", title: percent(chance) }, Math.round(100 * chance));
        cell.style.setProperty("--share", chance);
        return cell;
      })));
    const corner = element("td", { className: "corner" }, `${clipped(across.name, 24)} →`);
    const className = longest(across) * across.probes.length > 24 ? "heat crowded" : "heat";
    return element("div", { className: "card" },
      element("h3", {}, `${down.name} × ${across.name}`),
      element("p", { className: "note" }, `The chance of ${data.classes[label]}, in percent, when only these two are known.`),
      element("div", { className: "scrolls" }, element("table", { className }, element("tr", {}, corner, ...heads), ...lines)));
  }

  withFocus(label => byId("heat-maps").replaceChildren(...data.pairs.map(pair => heatMap(pair, label))));
}
