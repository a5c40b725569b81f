// The weights that follow what is known: scorecard/weights.py and blanks.py, for one row.
const partial = data.scorecard.partial;

// Whether the row's pattern of blanks is like training's. If not, its blanks are left out.
function blanksWereAsked(row) {
  if (!partial?.readsBlanks) return false;
  const { columns, parents, logChances, logFactorials: logs } = partial;
  const states = columns.map(column => (row.has(column) ? Number(row.get(column) === null) : 2)); // Filled, blank, absent.
  const [filled, blank] = [0, 1].map(state => states.filter(own => own === state).length);
  const least = partial.logUnaskedOdds + logs[filled] + logs[blank] - logs[filled + blank + 1];
  return sum(states.map((own, i) => logChances[i][states[parents[i]]][own])) > least;
}

// From the set of sources that are known: the full model's weight; and the sources', then the pairs'.
function rowWeights(known) {
  if (!partial) return { full: 1, weights: [] };
  const { information, required, leaders, pairs } = partial, overlap = numbersAt(partial.overlap);
  const brought = [...known].map(source => information[source]), most = Math.max(0, ...brought);
  const fill = (sum(brought) - most) / Math.max(sum(information) - most, 1e-300);
  const full = known.size && required.every((needed, source) => !needed || known.has(source)) ? 1 : fill ** partial.power;
  const others = known.size - leaders.filter(leader => known.has(leader)).length;
  function load(source) {
    const own = overlap.subarray(source * (leaders.length + 1));
    return 1 + sum(leaders.map((leader, i) => own[i] * known.has(leader))) + own[leaders.length] * (others - !leaders.includes(source));
  }
  const isLive = pair => pair.every(source => known.has(source)), shares = information.map(() => 1);
  for (const source of pairs.filter(isLive).flat()) shares[source]++;
  const alone = information.map((_, source) => (known.has(source) ? (1 + partial.boost * fill) / load(source) : 0));
  const together = pairs.map(([a, b]) => (isLive([a, b]) ? partial.pairScale * (1 / shares[a] + 1 / shares[b]) : 0));
  return { full, weights: [...alone, ...together].map(weight => (1 - full) * weight) };
}
