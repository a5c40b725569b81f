// Looks values up in the model's scorecard, and adds. A row is a Map from column to a number, a category, or
// null for a blank. A column that isn't in the Map is left out.

const scorecard = (() => {
  const { grids, formulas, levelLists, offsets } = data.scorecard;
  const restored = value => (value <= -1e300 ? -Infinity : value);
  const start = data.scorecard.priors.map(restored);

  function loose(text) {
    const bare = text.trim().replace(/\s+/g, " ").toLowerCase();
    return bare.length < 16 && /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/.test(bare) ? String(Number(bare)) : bare;
  }

  const lookups = [];
  function placeAmong(list, text) {
    if (!lookups[list]) {
      const exact = new Map(), loosely = new Map();
      levelLists[list].forEach((level, place) => {
        exact.set(level, place);
        loosely.set(loose(level), loosely.has(loose(level)) ? undefined : place);
      });
      lookups[list] = { exact, loosely };
    }
    return lookups[list].exact.get(text) ?? lookups[list].loosely.get(loose(text));
  }

  const asNumber = value => (value === "true" ? 1 : value === "false" ? 0 : Number(value));

  function bin(axis, value) {
    if (value === undefined) return axis.size;
    if (value === null) return axis.filled;
    if (axis.cuts) return axis.cuts.filter(cut => cut <= asNumber(value)).length;
    const place = placeAmong(axis.levels, String(value));
    return place === undefined ? axis.size : axis.bins ? numbersAt(axis.bins)[place] : place;
  }

  function listedRow(grid, bins) {
    if (!grid.rows) {
      const cells = numbersAt(grid.cells), n = bins.length;
      grid.rows = new Map();
      for (let i = 0; i < cells.length; i += n) grid.rows.set(cells.subarray(i, i + n).join(), i / n);
    }
    const pattern = () => bins.reduce((bits, each, i) => 2 * bits + (each === grid.axes[i].size), 0);
    return grid.rows.get(bins.join()) ?? grid.rows.size + (grid.byPattern ? pattern() : 0);
  }

  function lookUp(grid, bins) {
    const row = grid.cells ? listedRow(grid, bins) : bins.reduce((at, each, i) => at * (grid.axes[i].size + 1) + each, 0);
    const first = grid.nats[0] + row * grid.width;
    return grid.width < start.length ? [0, blob[first]] : blob.subarray(first, first + grid.width);
  }

  // Poisson's log(x!) is the same for every class, and is left out.
  const FORMS = {
    BELL: (x, a, b, c) => a - b * (x - c) ** 2,
    FLAG: (x, a, b) => (x > 0 ? a : b),
    RATE: (x, a, b) => (x > 0 ? a * x : 0) - b,
  };

  // What each axis adds, on average over all orders of learning them.
  function shapleyValues(grid, bins) {
    const n = bins.length, shares = bins.map(() => start.map(() => 0));
    const factorial = k => (k > 1 ? k * factorial(k - 1) : 1);
    const orders = size => (factorial(size) * factorial(n - 1 - size)) / factorial(n);
    for (let subset = 0; subset < 2 ** n; subset++) {
      const held = bins.map((_, i) => (subset >> i) & 1), size = sum(held);
      const nats = lookUp(grid, bins.map((each, i) => (held[i] ? each : grid.axes[i].size)));
      shares.forEach((share, i) => {
        const weight = (held[i] ? orders(size - 1) : -orders(size)) + (subset ? 0 : 1 / n);
        nats.forEach((value, label) => { share[label] += weight * value; });
      });
    }
    return shares;
  }

  // Each term's name and its nats for each class. With `byColumn`, a group's are shared among its columns.
  function* evidence(row, byColumn = false) {
    for (const grid of grids) {
      if (!grid.axes.some(axis => row.has(axis.column))) continue;
      const bins = grid.axes.map(axis => bin(axis, row.get(axis.column)));
      if (byColumn) yield* shapleyValues(grid, bins).map((nats, i) => [grid.axes[i].column, nats]);
      else yield [grid.term, lookUp(grid, bins)];
    }
    for (const { column, form, parameters } of formulas) {
      const value = row.get(column) ?? null;
      if (value !== null) yield [column, parameters.map(own => FORMS[form](asNumber(value), ...own.map(restored)))];
    }
  }

  // The offsets count only where there is some evidence. A row that every class rules out gets the priors.
  function scores(row) {
    const given = start.map(() => 0);
    for (const [, nats] of evidence(row)) nats.forEach((value, label) => { given[label] += value; });
    const correction = offsets.map(offset => (given.some(nats => nats !== 0) ? offset : 0));
    const hopeless = given.every((nats, label) => nats + start[label] === -Infinity);
    const totals = start.map((prior, label) => prior + correction[label] + (hopeless ? 0 : given[label]));
    return { totals, correction, hopeless };
  }

  function probabilities(row) {
    const { totals } = scores(row), best = Math.max(...totals);
    const powers = totals.map(total => Math.exp(total - best)), whole = sum(powers);
    return powers.map(power => power / whole);
  }

  function logOdds(totals, label) {
    const others = totals.filter((_, place) => place !== label), best = Math.max(...others);
    return totals[label] - (best === -Infinity ? best : best + Math.log(sum(others.map(each => Math.exp(each - best)))));
  }

  // How far one value, on its own, moves the odds of a class against all the others.
  function decibansAlone(column, value, label) {
    const { totals, correction } = scores(new Map([[column, value]]));
    return DECIBANS * (logOdds(totals, label) - logOdds(start.map((prior, place) => prior + correction[place]), label));
  }

  function levelsOf(column) {
    const axes = grids.flatMap(grid => grid.axes).filter(axis => axis.column === column && !axis.cuts);
    return [...new Set(axes.flatMap(axis => levelLists[axis.levels]))];
  }

  return { start, evidence, scores, probabilities, decibansAlone, levelsOf };
})();
