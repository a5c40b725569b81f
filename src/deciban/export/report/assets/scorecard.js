// Looks values up in the model's scorecard, and adds. A row is a Map from column to a number, a category, a
// text, or null for a blank. A column that isn't in the Map is left out.

const scorecard = (() => {
  const { tables, formulas, blocks, levelLists, offsets } = data.scorecard;
  const restored = value => (value <= -1e300 ? -Infinity : value);
  const start = data.scorecard.priors.map(restored);

  const levelIndices = levelLists.map(levels => new Map(levels.map((level, index) => [level, index])));

  function bin(axis, value, blanksCount) {
    if (value === undefined) return axis.size;
    if (value === null) return blanksCount ? axis.filled : axis.size;
    if (axis.cuts) return axis.cuts.filter(cut => cut <= asNumber(value)).length;
    const place = levelIndices[axis.levels].get(String(value));
    return place === undefined ? axis.unlisted : axis.bins ? numbersAt(axis.bins)[place] : place;
  }

  function listedRow(table, bins) {
    if (!table.rows) {
      const cells = numbersAt(table.cells), n = bins.length;
      table.rows = new Map();
      for (let i = 0; i < cells.length; i += n) table.rows.set(cells.subarray(i, i + n).join(), i / n);
    }
    const pattern = () => bins.reduce((bits, each, i) => 2 * bits + (each === table.axes[i].size), 0);
    return table.rows.get(bins.join()) ?? table.rows.size + (table.byPattern ? pattern() : 0);
  }

  function lookUp(table, bins) {
    if (table.group) return groupEvidence(table, bins);
    const row = table.cells ? listedRow(table, bins) : bins.reduce((at, each, i) => at * (table.axes[i].size + 1) + each, 0);
    const first = table.nats[0] + row * table.width;
    return table.width < start.length ? [0, blob[first]] : blob.subarray(first, first + table.width);
  }

  // Poisson's log(x!) is the same for every class, and is left out.
  const FORMS = {
    BELL: (x, a, b, c) => a - b * (x - c) ** 2,
    FLAG: (x, a, b) => (x > 0 ? a : b),
    RATE: (x, a, b) => (x > 0 ? a * x : 0) - b,
  };

  // What each axis adds, on average over all orders of learning them.
  function shapleyValues(table, bins) {
    const n = bins.length, shares = bins.map(() => start.map(() => 0));
    const factorial = k => (k > 1 ? k * factorial(k - 1) : 1);
    const orders = size => (factorial(size) * factorial(n - 1 - size)) / factorial(n);
    for (let subset = 0; subset < 2 ** n; subset++) {
      const held = bins.map((_, i) => (subset >> i) & 1), size = sum(held);
      const nats = lookUp(table, bins.map((each, i) => (held[i] ? each : table.axes[i].size)));
      shares.forEach((share, i) => {
        const weight = (held[i] ? orders(size - 1) : -orders(size)) + (subset ? 0 : 1 / n);
        nats.forEach((value, label) => { share[label] += weight * value; });
      });
    }
    return shares;
  }

  // Each term's name, its weighted nats for each class and a text's words; and the offsets. With `byColumn`, a
  // group's evidence is shared among its columns.
  function evidence(row, byColumn = false) {
    const blanksCount = blanksWereAsked(row), known = new Set(), found = [];
    const binned = tables.filter(table => table.axes.some(axis => row.has(axis.column)))
      .map(table => [table, table.axes.map(axis => bin(axis, row.get(axis.column), blanksCount))]);
    for (const [{ weight, axes }, bins] of binned) {
      if (weight !== null && weight < partial.columns.length && bins[0] < axes[0].size) known.add(weight);
    }
    for (const { column, form, parameters, weight } of formulas.filter(each => (row.get(each.column) ?? null) !== null)) {
      const nats = parameters.map(own => FORMS[form](asNumber(row.get(column)), ...own.map(restored)));
      if (weight !== null && nats.some(value => value !== 0)) known.add(weight);
      found.push([column, nats, weight]);
    }
    for (const block of blocks) found.push(...blockEvidence(block, row, byColumn));
    for (const text of data.texts.filter(each => row.get(each.column))) {
      for (const { nats, weight, words } of textEvidence(text, row.get(text.column))) {
        if (weight !== null && nats.some(value => value !== 0)) known.add(weight);
        found.push([text.column, nats, weight, words]);
      }
    }
    const { full, weights } = rowWeights(known);
    const nothing = start.map(() => 0);
    found.unshift(...binned.flatMap(([table, bins]) => {
      const counts = (weights[table.weight] ?? full) !== 0;
      if (!byColumn) return [[table.term, counts ? lookUp(table, bins) : nothing, table.weight]];
      return (counts ? shapleyValues(table, bins) : bins.map(() => nothing)).map((nats, i) => [table.axes[i].column, nats, table.weight]);
    }));
    const weighted = (nats, weight) => Array.from(nats, value => (weight ? weight * value : 0));
    const terms = found.map(([term, nats, index, words = []]) => {
      const weight = weights[index] ?? full;
      return { term, nats: weighted(nats, weight), words: words.map(word => ({ ...word, nats: weighted(word.nats, weight) })) };
    });
    return { terms, correction: weighted(offsets, full) };
  }

  // A row that every class rules out gets the priors.
  function scores(row) {
    const { terms, correction } = evidence(row);
    const totals = start.map((prior, label) => prior + correction[label] + sum(terms.map(({ nats }) => nats[label])));
    const hopeless = totals.every(total => total === -Infinity);
    return { totals: hopeless ? start : totals, correction, hopeless };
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

  // How far knowing only that a column has one of these values moves the odds of a class against all the others.
  function decibansAlone(column, values, label) {
    const each = values.map(value => logOdds(scores(new Map([[column, value]])).totals, label));
    const logChance = sign => Math.log(sum(each.map(odds => 1 / (1 + Math.exp(-sign * odds)))));
    return DECIBANS * ((each.length > 1 ? logChance(1) - logChance(-1) : each[0]) - logOdds(start, label)) || 0;
  }

  // For each of the values or ranges in a column's chart.
  const decibansByEntry = (column, label) => column.values.map((value, entry) => decibansAlone(column.name, column.samples[entry] ?? [value], label));

  const levelAxes = column => tables.flatMap(table => table.axes).filter(axis => axis.column === column && !axis.cuts);
  const levelsOf = column => [...new Set(levelAxes(column).flatMap(axis => levelLists[axis.levels]))];
  const poolsUnlisted = column => levelAxes(column).some(axis => axis.unlisted < axis.size);

  return { start, evidence, scores, probabilities, decibansAlone, decibansByEntry, levelsOf, poolsUnlisted };
})();
