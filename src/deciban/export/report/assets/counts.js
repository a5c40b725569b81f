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
  return foldedTable(column.expected ? "Expected rows" : "Counts of rows", () => {
    const evidence = column.scored ? [["decibans", ...scorecard.decibansByEntry(column, label).map(signed)]] : [];
    return [
      [column.name, ...groups.map(group => group.name), ...evidence.map(cells => cells[0])],
      ...column.labels.map((text, entry) => line(text, group => group.rows[entry], ...evidence.map(cells => cells[entry + 1]))),
      ...lineIfAny("other values", group => group.total - sum(group.rows)),
      ...lineIfAny("left out", group => group.all - group.total),
      line("all rows", group => group.all),
    ];
  });
}
