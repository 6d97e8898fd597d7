// What changed, what fails, and on which machines; and the searchable list of everything.
"use strict";

const MOST_CHANGES = 30;

function cause(change) {
  const causes = [...(change.code_changed ? ["the workload's code"] : []), ...change.conditions];
  if (causes.length) return `Changed: ${causes.join("; ")}.`;
  return change.code_changed === null ? "" : "Same code and settings, so probably the machine itself.";
}

function changeCard(group) {
  const setup = SETUPS.get(group.setup);
  const commit = setup.commits[group.commit];
  const [worst] = group.series;
  const series = SERIES.get(worst.id);
  const direction = group.worse ? "worse" : "better";
  const span = (change) => [change.old, change.new].map((v) => readable(v, SERIES.get(change.id).unit)).join(" → ");
  const all = el("details", {}, el("summary", { class: "dim" }, `All ${group.series.length} series`));
  all.addEventListener("toggle", () => all.append(table({
    "#Change": (change) => percent(change.ratio),
    Benchmark: (change) => seriesLink(SERIES.get(change.id)),
    Case: (change) => SERIES.get(change.id).case,
    "#From and to": span,
    Since: (change) => el("code", {}, change.since),
    Remarks: (change) => [change.undone ? "Since undone." : "", cause(change), ...change.warnings].join(" "),
  }, group.series)), { once: true });
  return el("div", { class: `change ${direction}` },
    el("div", {}, el("span", { class: `size ${direction}` }, percent(worst.ratio)),
      el("code", {}, group.commit), " ", el("b", {}, commit.subject), worst.undone && " (since undone)"),
    el("div", {}, seriesLink(series), ` ${series.case}: ${span(worst)}`),
    el("div", { class: "dim" }, deviceBadge(setup), ` ${setup.machine}, ${day(commit.date)}. `,
      `Last measured before it: ${worst.since}. ${cause(worst)} ${worst.warnings.join(" ")}`),
    group.series.length > 1 && all);
}

function changeSection(title, groups, otherwise) {
  if (!groups.length && !otherwise) return [];
  const rest = el("details", {}, el("summary", {}, `${groups.length - MOST_CHANGES} more`));
  rest.addEventListener("toggle", () => rest.append(...groups.slice(MOST_CHANGES).map(changeCard)), { once: true });
  const cards = groups.length ? groups.slice(0, MOST_CHANGES).map(changeCard) : dim(otherwise);
  return [el("h2", {}, title), cards, groups.length > MOST_CHANGES && rest];
}

VIEWS.overview = {
  title: "Overview",
  draw(main) {
    const single = DATA.setups.every((setup) => Object.keys(setup.commits).length === 1);
    const none = single ? "One commit is measured so far; a change needs more. Results has its numbers." : "Nothing.";
    const explained = DATA.changes.filter((group) => group.explained);
    const failed = DATA.series.filter((series) => series.current && series.status === "failed");
    const lastDate = (setup) => day(Math.max(...Object.values(setup.commits).map((commit) => commit.date)));
    main.append(el("div", {},
      changeSection("Regressed", explained.filter((group) => group.worse), none),
      changeSection("Improved", explained.filter((group) => !group.worse)),
      changeSection("Moved with no change of code or settings", DATA.changes.filter((group) => !group.explained)),
      failed.length > 0 && [el("h2", {}, "Failing"), seriesTable(failed, { Machine: (series) => series.setup })],
      el("h2", {}, "Machines"),
      table({
        Machine: (setup) => el("a", { href: address({ view: "results", q: setup.name }) }, setup.machine),
        Device: deviceBadge,
        Driver: (setup) => setup.facts.driver,
        Framework: (setup) => setup.frameworks.join(", "),
        Environment: (setup) => setup.environment,
        CPU: (setup) => setup.cpu,
        "#Threads": (setup) => setup.facts.threads,
        "#Commits": (setup) => Object.keys(setup.commits).length,
        "#Latest": lastDate,
      }, DATA.setups),
      DATA.problems.length > 0 && [el("h2", {}, "Files left out"), DATA.problems.map((p) => el("p", { class: "warning" }, p))],
    ));
  },
};

function matches(series, query) {
  const text = `${series.benchmark} ${series.case} ${series.setup} ${series.status}`.toLowerCase();
  return query.toLowerCase().split(/\s+/).every((word) => text.includes(word));
}

VIEWS.results = {
  title: "Results",
  draw(main) {
    const query = state().q ?? "";
    const found = DATA.series.filter((series) => matches(series, query));
    main.append(dim(`${found.length} of ${DATA.series.length} series${query && ` match “${query}”`}.`));
    for (const setup of DATA.setups) {
      const own = found.filter((series) => series.setup === setup.name);
      if (own.length) main.append(el("h2", {}, `${setup.name} `, deviceBadge(setup)), seriesTable(own));
    }
  },
};
