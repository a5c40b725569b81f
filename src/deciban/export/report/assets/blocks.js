// The evidence of several numbers together: scorecard/gaussian_block.py, for one row.

const blockEvidence = (() => {
  function transformed(x, transform, farthest) {
    if (!transform) return Math.max(-farthest, Math.min(farthest, x));
    const [knots, scores] = transform, above = knots.findIndex(knot => knot > x);
    if (above <= 0) return scores.at(above); // It is constant beyond the ends.
    return scores[above - 1] + ((scores[above] - scores[above - 1]) * (x - knots[above - 1])) / (knots[above] - knots[above - 1]);
  }

  // The Cholesky factor of a covariance's rows and columns at `places`. Only its lower triangle is stored.
  function cholesky(span, places) {
    const factor = [];
    places.forEach((row, i) => {
      const line = (factor[i] = []);
      for (let j = 0; j <= i; j++) {
        const whole = doubleAt(span, (row * (row + 1)) / 2 + places[j]);
        let rest = whole;
        for (let k = 0; k < j; k++) rest -= line[k] * factor[j][k];
        line[j] = j < i ? rest / factor[j][j] : Math.sqrt(Math.max(rest, 1e-14 * whole));
      }
    });
    return factor;
  }

  // `known` has the place and the transformed value of each column that the row has.
  function natsOf({ means, views, limit }, known) {
    const total = data.classes.map(() => 0);
    for (const { share, covariances, degrees } of views) {
      const factors = covariances.map(span => cholesky(span, known.map(each => each.place)));
      const densities = means.map((mean, label) => {
        const factor = factors[label] ?? factors[0], whitened = [];
        known.forEach(({ place, value }, i) => whitened.push((value - mean[place] - sum(whitened.map((each, j) => each * factor[i][j]))) / factor[i][i]));
        const squared = sum(whitened.map(each => each ** 2)), distance = degrees ? (degrees + known.length) * Math.log1p(squared / degrees) : squared;
        return -0.5 * (distance < 1e300 ? distance : 1e300) - sum(factor.map((line, i) => Math.log(line[i])));
      });
      const best = Math.max(...densities);
      densities.forEach((density, label) => { total[label] += share * Math.max(density - best, -(limit ?? Infinity)); });
    }
    return total;
  }

  // Pairs of a name and its nats. A column's share is the mean of what it adds to those before it and to those after.
  return (block, row, byColumn) => {
    const known = block.columns.flatMap((column, place) => {
      const x = asNumber(row.get(column) ?? NaN);
      return Number.isFinite(x) ? [{ column, place, value: transformed(x, block.transforms[place], block.farthest) }] : [];
    });
    if (!known.length || !byColumn) return known.length ? [[block.term, natsOf(block, known)]] : [];
    const cuts = [...known.keys(), known.length];
    const before = cuts.map(cut => natsOf(block, known.slice(0, cut))), after = cuts.map(cut => natsOf(block, known.slice(cut)));
    return known.map(({ column }, i) => [column, before[i].map((_, label) => (before[i + 1][label] - before[i][label] + after[i][label] - after[i + 1][label]) / 2)]);
  };
})();
