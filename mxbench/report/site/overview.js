// What got slower, what fails, and how far each machine can be trusted.
"use strict";

const isTooNoisy = ({ noise }) => noise.noisy > 0 && noise.noisy >= noise.timed / 2;

function sectionOf({ moves: [lead] }) {
  if (!lead.blames) return "Moved with no change of code";
  if (!hasDirection(lead)) return "Changed, for better or worse";
  if (!lead.worse) return "Faster or leaner";
  return lead.undone ? "Slower, and since undone" : "Slower or hungrier";
}

function entrySection(title, otherwise) {
  const entries = DATA.entries.filter((entry) => sectionOf(entry) === title);
  const list = el("div");
  if (!entries.length) return otherwise && el("section", {}, el("h2", {}, title), dim(otherwise));
  return el("section", {}, el("h2", {}, title), list, paged(list, entries, entryCard, 15));
}

function nothingSlower() {
  if (DATA.setups.every((setup) => setup.commits.length < 2)) {
    const start = ["No machine has measured two commits yet, so there is no change to find. ", link({ view: "results" }, "Results")];
    return DATA.series.length ? [start, " has the numbers."] : "No gate found a regression.";
  }
  if (DATA.entries.some(({ moves: [lead] }) => lead.blames && !hasDirection(lead))) return "Nothing is known to be worse, but the changes below may be.";
  return DATA.setups.some((setup) => setup.noise.noisy) ? "Nothing stands out, but noise could hide it." : "Nothing is confirmed or suspected.";
}

function noiseNotice(setup) {
  const { noisy, timed, size } = setup.noise;
  return el("p", { class: "notice noise" }, el("b", {}, `${setupLabel(setup)} is too noisy to tell. `),
    link({ view: "results", q: `noisy ${setup.name}` }, `${noisy} of its ${timed} timed series`),
    ` vary by about ${plusMinus(size)}, which can hide a slowdown of ${Math.round(200 * size)}%. `,
    prose("Stop other work there, or let `mxbench gate` judge in pairs."));
}

function noiseCell(setup) {
  const { noisy, timed, size } = setup.noise;
  if (!timed) return "not known";
  if (!noisy) return plusMinus(size);
  return link({ view: "results", q: `noisy ${setup.name}` },
    el("span", { class: "warning" }, `${isTooNoisy(setup) ? "too noisy: " : ""}${plusMinus(size)} in ${noisy} of ${timed} series`));
}

function machinesTable() {
  const latest = ({ commits }) => commits.length > 0 && [code(commits.at(-1)), ` ${day(COMMITS.get(commits.at(-1)).date)} `,
    el("span", { class: "warning" }, behind(commits.at(-1)))];
  return table([
    ["Machine", (setup) => [link({ view: "results", setup: setup.name, q: setup.name }, setup.machine), " ", deviceBadge(setup)], "name"],
    ["Noise", noiseCell],
    ["Latest commit", latest],
    ["Commits", (setup) => setup.commits.length, "number"],
    ["Environment", (setup) => setup.environment],
    ["Framework", (setup) => setup.frameworks.join(", ")],
    ["Driver", (setup) => setup.facts.driver],
    ["CPU", (setup) => setup.cpu],
    ["Threads", (setup) => setup.facts.threads, "number"],
  ], DATA.setups);
}

function failingTable(failed) {
  const groups = [...Map.groupBy(failed, (series) => [series.setup, series.member, series.note].join("\n")).values()];
  const all = ({ member, setup }) => ({ view: "results", setup, q: `failed ${member} ${setup}` });
  return table([
    ["Benchmark", (own) => link(all(own[0]), own[0].member), "name"],
    ["Cases", (own) => unique(own.map((series) => series.case)).length, "number"],
    ["Machine", ([series]) => setupLabel(SETUPS.get(series.setup))],
    ["Commit", ([series]) => [code(series.commit), ` ${behind(series.commit)}`]],
    ["Why", ([series]) => prose(series.note ?? ""), "name"],
  ], groups, { page: 10 });
}

function clearedTable() {
  return [table([
    ["Commit", (row) => commitLabel(row.commit), "name"],
    ["Benchmark", (row) => [moveName(row), ` ${moveCase(row)}`], "name"],
    ["Verdict", (row) => `${row.verdict}, at ${row.threshold}%`],
    ["Change", moveSize, "number"],
    ["95% interval", moveInterval, "number"],
    ["Compared with", (row) => code(row.base)],
    ["Machine", (row) => setupLabel(SETUPS.get(row.setup))],
  ], DATA.cleared), directionNote(DATA.cleared.filter((row) => row.verdict === "inconclusive"))];
}

VIEWS.overview = {
  title: "Overview",
  draw(main, state) {
    const failed = DATA.series.filter((series) => series.current && series.status === "failed");
    add(main,
      unknownMachine(state),
      DATA.setups.filter(isTooNoisy).map(noiseNotice),
      entrySection("Slower or hungrier", nothingSlower()),
      failed.length > 0 && [el("h2", {}, "Failing"), failingTable(failed)],
      ["Changed, for better or worse", "Slower, and since undone", "Faster or leaner", "Moved with no change of code"].map((title) => entrySection(title)),
      DATA.cleared.length > 0 && folded(`Gated, with no change confirmed: ${DATA.cleared.length}`, clearedTable),
      el("h2", {}, "Machines"),
      machinesTable(),
      DATA.problems.length > 0 && [el("h2", {}, "Files left out"), DATA.problems.map((text) => el("p", { class: "warning" }, prose(text)))]);
  },
};
