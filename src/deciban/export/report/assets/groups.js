// A joint group's evidence in one cell, from its counts: scorecard/blurred.py.

const groupEvidence = (() => {
  const MOST_KEPT = 2000; // Answers that each blur remembers. Charts ask for the same few cells again and again.
  const nClasses = data.classes.length;

  function entriesOf(group) {
    const gaps = narrowAt(group.gaps), cells = new Int32Array(gaps.length), labels = new Int32Array(gaps.length);
    for (let entry = 0, place = 0; entry < gaps.length; entry++) {
      place += gaps[entry];
      cells[entry] = place / nClasses;
      labels[entry] = place % nClasses;
    }
    return { cells, labels, counts: narrowAt(group.counts) };
  }

  // Each class's blurred count. An axis whose bin is null is summed out.
  function blurred({ axes, group }, mixings, bins) {
    const { cells, labels, counts } = (group.entries ??= entriesOf(group)), totals = new Float64Array(nClasses);
    const shares = (group.shares ??= new Float64Array(axes.reduce((n, axis) => n * (axis.size + 1), 1)));
    shares[0] = 1; // Of each cell's count, how much reaches the wanted cell. It grows by an axis at a time.
    for (let i = axes.length - 1, filled = 1; i >= 0; filled *= axes[i--].size + 1) {
      for (let size = axes[i].size + 1, from = size - 1; from >= 0; from--) {
        const share = bins[i] === null ? 1 : blob[mixings[i][0] + bins[i] * size + from];
        for (let cell = 0; cell < filled; cell++) shares[from * filled + cell] = share * shares[cell];
      }
    }
    for (let entry = 0; entry < cells.length; entry++) totals[labels[entry]] += shares[cells[entry]] * counts[entry];
    return totals;
  }

  return (table, bins) => {
    const nats = new Float64Array(nClasses);
    for (const blur of table.group.blurs) {
      const own = bins.map((bin, i) => (blur.mixings[i] && bin < table.axes[i].size ? bin : null)), key = own.join();
      if (own.every(bin => bin === null)) continue;
      if (!(blur.kept?.size < MOST_KEPT)) blur.kept = new Map();
      if (!blur.kept.has(key)) {
        const counts = blurred(table, blur.mixings, own);
        blur.kept.set(key, counts.map((count, label) => blur.weight * Math.log1p(count / blob[blur.priors[0] + label])));
      }
      blur.kept.get(key).forEach((value, label) => { nats[label] += value; });
    }
    return nats;
  };
})();
