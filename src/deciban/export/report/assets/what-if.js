// The panel in which the reader sets values.

if (data.controls.length) {
  const PAGE = 20;
  const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
  const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
  const counts = new Set(data.scorecard.formulas.filter(formula => formula.form === "RATE").map(formula => formula.column));
  const controlOf = new Map(data.controls.flatMap(control => control.parts.map(part => [part, control])));
  let shown = [];

  function line(name, inputs = "", className = "line") {
    const bar = element("i"), figure = element("span"), words = element("span", { className: "note" });
    const node = element("div", { className }, element("span", {}, name), element("span", { className: "inputs" }, ...inputs),
      element("span", { className: "signed" }, bar), element("span", { className: "odds" }, figure, words));
    function show(decibans, longest, note) {
      bar.className = decibans < 0 ? "against" : "";
      bar.style.width = `${50 * Math.min(Math.abs(decibans || 0) / longest, 1)}%`;
      figure.textContent = note ? "" : signed(decibans);
      words.textContent = note || odds(decibans);
      node.dataset.decibans = decibans;
    }
    return { node, show };
  }

  function menuOrField(control) {
    if (control.kind === "number") {
      return element("input", { type: "number", step: "any", ...(counts.has(control.name) && { min: 0 }) });
    }
    if (control.kind === "date") return element("input", { type: "datetime-local" });
    const levels = control.kind === "boolean" ? ["true", "false"] : scorecard.levelsOf(control.name);
    levels.sort(new Intl.Collator(undefined, { numeric: true }).compare);
    const menu = element("select", {}, element("option", { value: "" }, "(left out)"));
    for (const value of levels) menu.append(element("option", { value }, value));
    return menu;
  }

  // What the field holds: undefined when it is empty.
  function read(control, field) {
    if (!field.value.trim() || field.validity.rangeUnderflow) return undefined;
    return control.kind === "number" ? field.valueAsNumber : control.kind === "date" ? field.valueAsNumber / 1000 : field.value;
  }

  function slider(control) {
    const { numbers, continuous } = control, half = continuous ? (numbers[1] - numbers[0]) / 2 : 0;
    const stops = continuous ? numbers.map(middle => Number((middle - half).toPrecision(12))) : numbers;
    const node = element("input", { type: "range", min: 0, max: stops.length - 1, ariaLabel: `Slide ${control.name}` });
    node.addEventListener("input", () => set(control, stops[node.valueAsNumber]));
    const follow = value => { node.value = Math.max(stops.findLastIndex(stop => stop <= value), 0); };
    return { node, follow };
  }

  // Built only when first shown, since there may be thousands.
  function build(control) {
    const field = Object.assign(menuOrField(control), { ariaLabel: control.name });
    const sliding = control.kind === "number" && control.numbers.length > 1 ? slider(control) : null;
    const blank = element("input", { type: "checkbox", ariaLabel: `${control.name} is blank` });
    const tick = element("label", { className: "note", title: "In this column, a blank cell is itself evidence, unless the row has unusual blanks" }, blank, "blank");
    field.addEventListener("input", () => set(control, read(control, field), field));
    blank.addEventListener("input", () => set(control, blank.checked ? null : undefined));
    control.line = line(control.name, [field, sliding?.node ?? "", control.blankTells ? tick : ""]);
    control.display = source => {
      const { value } = control, isSet = value !== null && value !== undefined;
      if (source !== field) {
        field.value = !isSet ? "" : control.kind === "date" ? new Date(1000 * value).toISOString().slice(0, 16) : value;
      }
      blank.checked = value === null;
      sliding?.follow(value);
    };
    control.display();
  }

  function set(control, value, source) {
    control.value = value;
    control.display(source);
    update();
  }

  function setAll(valueOf) {
    for (const control of data.controls) {
      control.value = valueOf(control);
      control.display?.();
    }
    update();
  }

  function currentRow() {
    const row = new Map();
    for (const { kind, parts, value } of data.controls.filter(control => control.value !== undefined)) {
      const date = new Date(1000 * value);
      const values = kind === "date" && value !== null
        ? [value, MONTHS[date.getUTCMonth()], WEEKDAYS[date.getUTCDay()], date.getUTCHours()]
        : parts.map(() => value);
      parts.forEach((part, place) => row.set(part, values[place]));
    }
    return row;
  }

  function showVerdict(chances, label, hopeless) {
    const others = [...chances.keys()].filter(place => place !== label).sort((a, b) => chances[b] - chances[a]).slice(0, 3);
    const meter = element("i");
    meter.style.width = `${100 * chances[label]}%`;
    byId("verdict").replaceChildren(
      element("b", {}, `${data.classes[label]}: ${percent(chances[label])}`),
      element("span", { className: "note" }, others.map(place => `${clipped(data.classes[place], 30)}: ${percent(chances[place])}`).join(" · "),
        hopeless ? " · Every class is ruled out, so the priors stand." : ""),
      element("div", { className: "meter" }, meter));
    byId("verdict").dataset.probabilities = JSON.stringify(chances);
  }

  const heading = element("span", { className: "sides note" }), extras = element("div"), list = element("div");
  const prior = line("before any evidence"), verdict = line("in all", "", "line total");
  const headingLine = element("div", { className: "line heading" }, element("span"), element("span"), heading, element("span", { className: "note" }, "decibans"));
  byId("controls").append(headingLine, prior.node, list, extras, verdict.node);

  function update() {
    const row = currentRow(), label = Number(inFocus.value), { totals, correction, hopeless } = scorecard.scores(row);
    const rivals = [...totals.keys()].filter(place => place !== label || totals.length === 1);
    const rival = rivals.reduce((best, place) => (totals[place] > totals[best] ? place : best));
    const lead = nats => DECIBANS * (nats[label] - nats[rival]);
    const leads = new Map(), visible = new Set(shown);
    for (const [term, nats] of hopeless ? [] : scorecard.evidence(row, data.byColumn).terms) {
      const control = controlOf.get(term), owner = !control ? term : visible.has(control) ? control : "the other columns";
      leads.set(owner, (leads.get(owner) ?? 0) + lead(nats));
    }
    if (lead(correction)) leads.set("fixed correction", lead(correction));
    const longest = Math.max(5, ...[lead(scorecard.start), lead(totals), ...leads.values()].filter(Number.isFinite).map(Math.abs));
    showVerdict(scorecard.probabilities(row), label, hopeless);
    heading.replaceChildren(element("span", {}, `← ${clipped(data.classes[rival], 24)}`), element("span", {}, `${clipped(data.classes[label], 24)} →`));
    prior.show(lead(scorecard.start), longest);
    verdict.show(lead(totals), longest);
    for (const control of shown) {
      const note = control.value === undefined ? "left out" : leads.has(control) || hopeless ? "" : "counts in its group, below";
      control.line.show(leads.get(control) ?? 0, longest, note);
    }
    extras.replaceChildren(...[...leads].filter(([owner]) => typeof owner === "string").map(([name, decibans]) => {
      const extra = line(name);
      extra.show(decibans, longest);
      return extra.node;
    }));
  }

  // Only those on the first page, or values that the reader can't see would decide the answer.
  const typical = control => (shown.includes(control) ? (control.kind === "date" ? 60 * Math.floor(control.typical / 60) : control.typical) ?? undefined : undefined);
  paged(data.controls, byId("find-control"), byId("more-controls"), PAGE, controls => {
    shown = controls;
    shown.filter(control => !control.line).forEach(build);
    list.replaceChildren(...shown.map(control => control.line.node));
    update();
  });
  byId("typical").addEventListener("click", () => setAll(typical));
  byId("clear").addEventListener("click", () => setAll(() => undefined));
  inFocus.addEventListener("change", update);
  setAll(typical);
}
