// Looking up commits, machines and series, and naming them. A setup is a machine and an environment, on one branch.
"use strict";

const VIEWS = {};
const COMMITS = new Map(DATA.commits.map((commit) => [commit.hash.slice(0, 8), commit]));
const BENCHMARKS = new Map(DATA.benchmarks);
// Each of a branch's commits has its place there, and how far it is behind the newest that was measured.
const BRANCHES = DATA.branches.map((branch) => ({ ...branch, commits: new Map(branch.commits.map(([hash, behind], place) => [hash, { place, behind }])) }));
const SETUPS = new Map(DATA.setups.map((setup) => [setup.name, { ...setup, branch: BRANCHES[setup.branch], series: [] }]));
const SERIES = new Map(DATA.series.map((series) => [series.id, series]));
for (const series of DATA.series) {
  SETUPS.get(series.setup).series.push(series);
  for (const point of [series, ...series.in_common]) point.facts = DATA.facts[point.facts];
}

const peerKey = (series) => [series.setup, series.family, series.kind].join("\n");
const PEERS = Map.groupBy(DATA.series, peerKey);
const peersOf = (series) => PEERS.get(peerKey(series)).length;

const hasNumber = (series) => series.value !== null;
const latestOf = (setup) => setup.series.filter((series) => series.current);
const differingFacts = (a, b) => Object.keys({ ...a.facts, ...b.facts }).filter((name) => a.facts[name] !== b.facts[name]);

const setting = ([name, value]) => `${name}=${value}`;
const valueOf = (series, name) => series.params.find(([key]) => key === name)?.[1];
const caseOf = (series, ...without) =>
  (series.params.length ? series.params.filter(([name]) => !without.includes(name)).map(setting).join(" ") : series.case.replace(/^default$/, ""));
const namesIn = (list) => unique(list.flatMap((series) => series.params.map(([name]) => name)));
const varyingIn = (list) => namesIn(list).filter((name) => unique(list.map((series) => valueOf(series, name))).length > 1);
const sameIn = (list) => namesIn(list).filter((name) => unique(list.map((series) => valueOf(series, name))).length === 1);

// A benchmark goes by its pretty_name, if it has one.
const titleOf = ({ benchmark }) => BENCHMARKS.get(benchmark)?.title ?? benchmark;
// These name it without its series, and the second also without its class.
const wholeMemberOf = (series) => (titleOf(series) === series.benchmark ? series.member : titleOf(series).replace(new RegExp(`: ${series.kind}$`), ""));
function memberOf(series) {
  const whole = wholeMemberOf(series);
  return whole === series.member && whole.startsWith(`${series.family}.`) ? whole.slice(series.family.length + 1) : whole;
}

const branchLabel = (branch) => (branch.is_apart ? "commits on no branch" : branch.name);
const HAS_BRANCHES = unique(DATA.setups.map((setup) => setup.branch)).length > 1;

function setupLabel(setup) {
  const hasOneEnvironment = DATA.setups.every((other) => other.machine !== setup.machine || other.environment === setup.environment);
  const branch = (HAS_BRANCHES || setup.branch.is_apart) && ` (${branchLabel(setup.branch)})`;
  return `${setup.machine}${hasOneEnvironment ? "" : `/${setup.environment}`}${branch || ""}`;
}

const unknownMachine = ({ setup }) => setup && !SETUPS.has(setup) && el("p", { class: "notice nothing" }, `There is no machine “${setup}” in these results.`);

const deviceOf = (setup) => setup.gpu ?? (setup.is_cpu ? "CPU, not a GPU result" : "device not recorded");
const deviceBadge = (setup) => el("span", { class: `badge ${setup.is_cpu ? "warning" : ""}` }, deviceOf(setup));

function commitLink(hash) {
  const whole = COMMITS.get(hash)?.hash ?? hash;
  return DATA.commit_url ? el("a", { class: "commit", href: DATA.commit_url + encodeURIComponent(whole), rel: "noreferrer" }, code(hash)) : code(hash);
}

const commitDate = (hash) => COMMITS.has(hash) && el("time", { class: "dim" }, day(COMMITS.get(hash).date));
const commitLabel = (hash) => joined([commitLink(hash), COMMITS.get(hash)?.subject, commitDate(hash)], " ");

function behind(setup, hash) {
  const commits = setup.branch.commits.get(hash).behind;
  return commits ? `${count(commits, "commit")} behind` : "";
}

const historyLink = (series, text = titleOf(series), at = undefined) => link({ view: "history", series: series.id, at }, text);
const valueCell = (point, unit) => el("span", { class: point.status === "failed" ? "failed" : "" }, shown(point, unit));
const valueLink = (series) => [historyLink(series, valueCell(series, series.unit)), el("span", { class: "dim" }, ` ${spread(series)}`)];
const remarks = (point) => joined([point.note, ...(point.warnings ?? [])].map((text) => text && prose(text)), " · ");

function seriesTable(list, extra = []) {
  return table([
    ["Benchmark", (series) => historyLink(series), "name"],
    ["Case", (series) => caseOf(series) + (series.current ? "" : ` (old version ${series.version.slice(0, 16)})`), "name"],
    ["Latest", (series) => valueCell(series, series.unit), "number"],
    ["Spread", spread, "number"],
    ...extra,
    ["Commit", (series) => commitLink(series.commit)],
    ["Remarks", remarks, "name"],
  ], list);
}
