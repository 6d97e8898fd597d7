// What got slower, what fails, and how far each machine can be trusted.
"use strict";

const isTooNoisy = ({ noise }) => noise.noisy > 0 && noise.noisy >= noise.timed / 2;

const SECTIONS = {
  worse: "Slower or hungrier",
  unknown: "Changed, for better or worse",
  accepted: "Slower, and accepted",
  undone: "Slower, and since undone",
  better: "Faster or leaner",
  back: "Back as before, after a single measurement",
  machine: "Moved with no change of code",
  apart: "Gated, on no branch",
};

function sectionOf({ moves: [lead], is_accepted }) {
  if (SETUPS.get(lead.setup).branch.is_apart) return SECTIONS.apart;
  if (lead.cause === "machine") return SECTIONS.machine;
  if (lead.ends_a_spike) return SECTIONS.back;
  if (!hasDirection(lead)) return SECTIONS.unknown;
  if (!lead.worse) return SECTIONS.better;
  return lead.is_over ? SECTIONS.undone : is_accepted ? SECTIONS.accepted : SECTIONS.worse;
}

function entrySection(title, otherwise) {
  const entries = DATA.entries.filter((entry) => sectionOf(entry) === title);
  const list = el("div");
  if (!entries.length) return otherwise && el("section", {}, el("h2", {}, title), dim(otherwise));
  return el("section", {}, el("h2", {}, title), list, paged(list, entries, entryCard, 15));
}

function nothingSlower() {
  const open = DATA.entries.filter(({ moves: [lead] }) => lead.worse !== false && !lead.is_over && !lead.ends_a_spike).map(sectionOf);
  if (open.includes(SECTIONS.unknown)) return "Nothing is known to be worse, but the changes below may be.";
  if (open.length && open.every((title) => title === SECTIONS.accepted)) return "Nothing but what was accepted, below.";
  if (open.length) return `No commit on a branch is suspected, but something is worse: see “${open.find((title) => title !== SECTIONS.accepted)}” below.`;
  if (!DATA.entries.length && [...SETUPS.values()].every((setup) => setup.branch.is_apart || setup.commits.length < 2)) {
    const start = [`No machine has measured two commits ${BRANCHES.at(-1).commits.size ? "of a branch " : ""}yet, so there is no change to find. `, link({ view: "results" }, "Results")];
    return DATA.series.length ? [start, " has the numbers."] : "No gate found a regression.";
  }
  return DATA.setups.some((setup) => setup.noise.noisy) ? "Nothing stands out, but noise could hide it." : "Nothing is confirmed or suspected.";
}

const guessedOrder = () => BRANCHES.filter((branch) => branch.guessed > 1).map((branch) => dim(
  `The order of ${count(branch.guessed, "commit")} is guessed, so branches may be mixed. Build this in a full clone to follow git.`));

function commitsApart() {
  const apart = unique([...SETUPS.values()].filter((setup) => setup.branch.is_apart).flatMap((setup) => setup.commits));
  const names = BRANCHES.filter((branch) => branch.name).map((branch) => branch.name).join(" or ");
  return apart.length > 0 && dim(`${count(apart.length, "measured commit")} on no branch: not among the first parents of ${names}. `,
    prose("No change is sought there. To follow another branch, add it to `branches` in the configuration."));
}

const filesLeftOut = (problems) => problems.length > 0 && [el("h2", {}, "Files left out"), problems.map((text) => el("p", { class: "warning" }, prose(text)))];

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
  const latest = (setup) => setup.commits.slice(-1).map((hash) => [commitLink(hash), " ", commitDate(hash), " ", el("span", { class: "warning" }, behind(setup, hash))]);
  return table([
    ["Machine", (setup) => [link({ view: "results", setup: setup.name, q: setup.name }, setup.machine), " ", deviceBadge(setup)], "name"],
    ["Branch", (setup) => branchLabel(setup.branch)],
    ["Noise", noiseCell],
    ["Latest commit", latest],
    ["Commits", (setup) => setup.commits.length, "number"],
    ["Environment", (setup) => setup.environment],
    ["Framework", (setup) => setup.frameworks.join(", ")],
    ["Driver", (setup) => setup.facts.driver],
    ["CPU", (setup) => setup.cpu],
    ["Threads", (setup) => setup.facts.threads, "number"],
  ], [...SETUPS.values()]);
}

function failingTable() {
  const failures = DATA.failures.map((failure) => ({ ...SERIES.get(failure.id), ...failure }));
  const groups = [...Map.groupBy(failures, (each) => [each.setup, each.member, each.first, each.note].join("\n")).values()];
  const all = ({ member, setup }) => ({ view: "results", setup, q: `failed ${member} ${setup}` });
  return table([
    ["Benchmark", (own) => link(all(own[0]), wholeMemberOf(own[0])), "name"],
    ["Cases", (own) => unique(own.map((series) => series.case)).length, "number"],
    ["Machine", ([series]) => setupLabel(SETUPS.get(series.setup))],
    ["Fails since", ([series]) => commitLabel(series.first)],
    ["Last worked at", ([series]) => (series.last_good ? commitLink(series.last_good) : SETUPS.get(series.setup).branch.is_apart ? "not known off a branch" : "never")],
    ["Last tried at", ([series]) => [commitLink(series.commit), ` ${behind(SETUPS.get(series.setup), series.commit)}`]],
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
    ["Compared with", (row) => commitLink(row.base)],
    ["Machine", (row) => setupLabel(SETUPS.get(row.setup))],
  ], DATA.cleared), directionNote(DATA.cleared.filter((row) => row.verdict === "inconclusive"))];
}

function acceptedTable() {
  return table([
    ["Benchmark", (row) => `${titleOf(row)} ${row.case}`, "name"],
    ["Worse by", (row) => percent(row.ratio), "number"],
    ["Accepted up to", (row) => percent(row.up_to), "number"],
    ["Measured on", (row) => row.measured_on],
    ["Reason", (row) => row.reason, "name"],
  ], DATA.accepted);
}

VIEWS.overview = {
  title: "Overview",
  draw(main, state) {
    add(main,
      unknownMachine(state),
      DATA.notices.map((text) => el("p", { class: "notice" }, text)),
      DATA.problems.length > 0 && el("p", { class: "warning" }, link({ view: "results", q: "left out" }, "Some of the stored results could not be read"), "."),
      guessedOrder(),
      entrySection(SECTIONS.worse, nothingSlower()),
      [...SETUPS.values()].filter(isTooNoisy).map(noiseNotice),
      DATA.failures.length > 0 && [el("h2", {}, "Failing"), failingTable()],
      Object.values(SECTIONS).slice(1).map((title) => entrySection(title)),
      DATA.accepted.length > 0 && folded(`All accepted slowdowns: ${DATA.accepted.length}`, acceptedTable),
      DATA.cleared.length > 0 && folded(`Gated, with no change confirmed: ${DATA.cleared.length}`, clearedTable),
      el("h2", {}, "Machines"),
      machinesTable(),
      commitsApart(),
      filesLeftOut(DATA.problems));
  },
};
