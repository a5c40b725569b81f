// The way in which each important column pushes the class in focus, when nothing else is known.

{
  const COMMON = 0.02; // A value that has less of the rows than this doesn't speak for its column.
  const STEADY = 0.8; // The least correlation of evidence with rank at which a number is said to push one way.
  const everyClass = [...data.classes.keys()];

  function covariance(entries, x, y) {
    const mean = of => sum(entries.map(entry => entry.share * of(entry))) / sum(entries.map(entry => entry.share));
    return mean(entry => entry[x] * entry[y]) - mean(entry => entry[x]) * mean(entry => entry[y]);
  }

  function pushOf(column, label) {
    const { rows, total } = rowsOf(column, everyClass);
    let below = 0;
    const entries = column.values.map((value, entry) => {
      const share = rows[entry] / total, decibans = scorecard.decibansAlone(column.name, value, label) || 0;
      return { value, share, decibans, text: column.labels[entry], rank: (below += share) - share / 2, bounded: Math.max(-30, Math.min(30, decibans)) };
    });
    const commonest = Math.max(...entries.map(entry => entry.share)), common = entries.filter(entry => entry.share >= Math.min(COMMON, commonest / 2));
    const numbers = column.ordered ? entries.filter(entry => entry.value !== null) : [];
    const trend = numbers.length > 2 ? covariance(numbers, "rank", "bounded") / Math.sqrt(covariance(numbers, "rank", "rank") * covariance(numbers, "bounded", "bounded")) : 0;
    const [most, least] = [1, -1].map(sign => largest(common, entry => sign * entry.decibans));
    return { column, trend, most, least, reach: most.bounded - least.bounded };
  }

  function direction(name, label) {
    const className = clipped(data.classes[label], 30), words = tellingWords(name, label).slice(0, 3);
    if (words.length) return `For ${className}: ${words.map(word => `“${word}”`).join(", ")}.`;
    const pushes = data.columns.filter(column => column.source === name && column.scored).map(column => pushOf(column, label));
    if (!pushes.length) return "";
    const { column, trend, most, least, reach } = largest(pushes, push => push.reach); // Of a date's parts, the strongest.
    if (reach < 2 * NEGLIGIBLE) return `Alone, it says next to nothing about ${className}.`;
    if (Math.abs(trend) >= STEADY) {
      const [low, high] = (trend > 0 ? [least, most] : [most, least]).map(entry => signed(entry.decibans));
      return `The ${column.isDate ? "later" : "higher"}${column.name === name || column.isDate ? "" : ` ${column.name} is`}, the ${trend > 0 ? "more" : "less"} likely ${className} (from ${low} to ${high}).`;
    }
    const named = entry => `${clipped(entry.text, 40)} (${signed(entry.decibans)})`;
    return `${column.name === name ? "" : `${column.name}: `}${className} is likeliest with ${named(most)}, and least likely with ${named(least)}.`;
  }

  withFocus(label => document.querySelectorAll(".direction").forEach(node => { node.textContent = direction(node.dataset.column, label); }));
}
