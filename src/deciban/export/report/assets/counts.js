// The counts behind a column's charts, as a table.

// Every class where there are few; else the one in focus, and the rest as one.
function series(label) {
  const others = [...data.classes.keys()].filter(place => place !== label);
  const rest = others.length < COLOURS.length ? others.map(place => [data.classes[place], [place]]) : [["all other classes", others]];
  return [[data.classes[label], [label]], ...rest];
}

function countsOf(column, label) {
  const groups = series(label).map(([name, members]) => ({ name, ...rowsOf(column, members), all: sum(members.map(place => data.counts[place])) }));
  const line = (name, rowsIn, ...more) => [name, ...groups.map(group => count(Math.max(rowsIn(group), 0))), ...more];
  const lineIfAny = (name, rowsIn) => (groups.some(group => rowsIn(group) > 1e-5 * group.all) ? [line(name, rowsIn)] : []);
  const evidence = entry => (column.scored ? [signed(scorecard.decibansAlone(column.name, column.values[entry], label))] : []);
  return foldedTable(column.expected ? "Expected rows" : "Counts of rows", () => [
    [column.name, ...groups.map(group => group.name), ...(column.scored ? ["decibans"] : [])],
    ...column.labels.map((text, entry) => line(text, group => group.rows[entry], ...evidence(entry))),
    ...lineIfAny("other values", group => group.total - sum(group.rows)),
    ...lineIfAny("left out", group => group.all - group.total),
    line("all rows", group => group.all),
  ]);
}
