// The way in which each important column pushes the class in focus, when nothing else is known.

{
  const STEADY = 0.8; // The least correlation of evidence with rank at which a number is said to push one way.
  const SLIGHT = 0.5; // Decibans, as the root mean square over the rows.
  const everyClass = [...data.classes.keys()];

  function covariance(entries, x, y) {
    const mean = of => sum(entries.map(entry => entry.share * of(entry))) / sum(entries.map(entry => entry.share));
    return mean(entry => entry[x] * entry[y]) - mean(entry => entry[x]) * mean(entry => entry[y]);
  }

  // A value's `say` grows with its evidence and with how common it is.
  function pushOf(column, label) {
    const { rows, total } = rowsOf(column, everyClass);
    let below = 0;
    const entries = scorecard.decibansByEntry(column, label).map((decibans, entry) => {
      const share = rows[entry] / total, bounded = Math.max(-30, Math.min(30, decibans));
      return { share, decibans, bounded, say: Math.sqrt(share) * bounded, text: column.labels[entry], rank: (below += share) - share / 2 };
    });
    const numbers = column.ordered ? entries.filter((_, entry) => column.values[entry] !== null) : [];
    const trend = numbers.length > 2 ? covariance(numbers, "rank", "bounded") / Math.sqrt(covariance(numbers, "rank", "rank") * covariance(numbers, "bounded", "bounded")) : 0;
    return { column, entries, trend, strength: Math.sqrt(sum(entries.map(entry => entry.say ** 2))) };
  }

  function direction(name, label) {
    const className = quoted(data.classes[label]), words = tellingWords(name, label).slice(0, 3);
    if (words.length) return `Toward ${className}: ${words.map(quoted).join(", ")}.`;
    const pushes = data.columns.filter(column => column.source === name && column.scored).map(column => pushOf(column, label));
    if (!pushes.length) return "";
    const { column, entries, trend, strength } = largest(pushes, push => push.strength); // Of a date's parts, the strongest.
    const part = column.name === name || column.isDate ? "" : `By ${column.name}. `;
    if (Math.abs(trend) >= STEADY && strength >= NEGLIGIBLE) {
      const way = `${strength < SLIGHT ? "slightly " : ""}${trend > 0 ? "toward" : "away from"}`;
      return `${part}${column.isDate ? "Later dates" : "Higher values"} push ${way} ${className}.`;
    }
    const [toward, away] = [1, -1].map(sign => entries.filter(entry => entry.share && sign * entry.decibans >= NEGLIGIBLE)
      .sort((a, b) => sign * (b.say - a.say)).slice(0, 2).map(entry => `${clipped(entry.text, 40)} (${signed(entry.decibans)})`).join(", "));
    if (!toward && !away) return `Alone, it says next to nothing about ${className}.`;
    return `${part}${toward && `Toward ${className}: ${toward}. `}${away && `Away${toward ? "" : ` from ${className}`}: ${away}.`}`;
  }

  withFocus(label => document.querySelectorAll(".direction").forEach(node => { node.textContent = direction(node.dataset.column, label); }));
}
