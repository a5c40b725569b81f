// The panel in which the reader sets values.

{
  const PAGE = 20;
  const controlOf = new Map(data.controls.flatMap(control => control.parts.map(part => [part, control])));
  let shown = [], focusWasChosen = false;

  // Built only when first shown, since there may be thousands.
  function build(control) {
    control.field = makeField(control, update);
    control.line = evidenceLine(control.name, control.field.inputs, control.kind === "text" ? "line text" : "line");
    control.text = data.texts.find(text => text.column === control.name);
    control.words = element("div", { className: "by-word" });
    control.line.node.append(control.field.remarks, control.words);
  }

  function setAll(valueOf) {
    data.controls.forEach((control, place) => {
      control.value = valueOf(control, place);
      control.field?.display();
    });
    update();
  }

  function currentRow() {
    const row = new Map(), { months, weekdays } = data.calendar;
    for (const { kind, parts, value } of data.controls.filter(control => control.value !== undefined)) {
      const date = new Date(1000 * value);
      const values = kind === "date" && value !== null
        ? [value, months[date.getUTCMonth()], weekdays.at(date.getUTCDay() - 1), date.getUTCHours()]
        : parts.map(() => value);
      parts.forEach((part, place) => row.set(part, values[place]));
    }
    return row;
  }

  // Of two classes, the one in focus leads. Of more, the likeliest does, against the next or the reader's choice.
  function sides(totals) {
    const places = [...totals.keys()], chosen = Number(inFocus.value), best = some => largest(some, place => totals[place]);
    const label = places.length > 2 ? best(places) : chosen;
    return [label, (focusWasChosen && chosen !== label) || places.length < 2 ? chosen : best(places.filter(place => place !== label))];
  }

  const heading = element("span", { className: "sides note" }), extras = element("div"), list = element("div");
  const prior = evidenceLine("before any evidence"), verdict = evidenceLine("in all", [], "line total");
  const headingLine = element("div", { className: "line heading" }, element("span"), element("span"), heading, element("span", { className: "note" }, "decibans"));
  byId("controls").append(headingLine, prior.node, list, extras, verdict.node);

  function update() {
    const row = currentRow(), { totals, correction, hopeless } = scorecard.scores(row), [label, rival] = sides(totals);
    const lead = nats => DECIBANS * (nats[label] - nats[rival]);
    const leads = new Map(), wordsOf = new Map(), visible = new Set(shown);
    for (const { term, nats, words } of hopeless ? [] : scorecard.evidence(row, data.byColumn).terms) {
      const control = controlOf.get(term), owner = !control ? term : visible.has(control) ? control : "the other columns";
      leads.set(owner, (leads.get(owner) ?? 0) + lead(nats));
      wordsOf.set(owner, words.map((word, i) => ({ ...word, decibans: lead(word.nats) + (wordsOf.get(owner)?.[i]?.decibans ?? 0) })));
    }
    if (lead(correction)) leads.set("fixed correction", lead(correction));
    const longest = Math.max(5, ...[lead(scorecard.start), lead(totals), ...leads.values()].filter(Number.isFinite).map(Math.abs));
    showVerdict(scorecard.probabilities(row), label, rival, hopeless);
    bringWordsForward(label);
    heading.replaceChildren(element("span", {}, `← ${clipped(data.classes[rival], 24)}`), element("span", {}, `${clipped(data.classes[label], 24)} →`));
    prior.show(lead(scorecard.start), longest);
    verdict.show(lead(totals), longest);
    for (const control of shown) {
      const instead = control.value === undefined ? "left out" : leads.has(control) || hopeless ? "" : "counts in its group, below";
      control.line.show(leads.get(control) ?? 0, longest, instead);
      control.words.replaceChildren(...(control.text && wordsOf.has(control) ? wordByWord(control.text, wordsOf.get(control)) : []));
    }
    extras.replaceChildren(...[...leads].filter(([owner]) => typeof owner === "string").map(([name, decibans]) => {
      const extra = evidenceLine(name);
      extra.show(decibans, longest);
      return extra.node;
    }));
  }

  // Only those on the opening page, or values that the reader hasn't seen would decide the answer.
  const typical = ({ kind, typical: value }, place) => (place >= PAGE || value === null ? undefined : kind === "date" ? 60 * Math.ceil(value / 60) : value);
  paged(data.controls, byId("find-control"), list, PAGE, controls => {
    shown = controls;
    shown.filter(control => !control.line).forEach(build);
    list.replaceChildren(...shown.map(control => control.line.node));
    update();
  });
  byId("typical").addEventListener("click", () => setAll(typical));
  byId("typical").hidden = data.controls.every(control => control.typical === null);
  byId("clear").addEventListener("click", () => setAll(() => undefined));
  inFocus.addEventListener("change", () => { focusWasChosen = true; update(); });
  setAll(typical);
}
