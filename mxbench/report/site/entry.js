// One change on the overview: what moved, how sure that is, and whether it is still so.
"use strict";

const MOST_EXPLAINED = 3;
const MOST_MACHINES = 4;
const CAUSES = { confirmed: "confirmed by a gate", suspected: "suspected", conditions: "conditions changed", machine: "probably the machine" };
const ENTRIES_AT = Map.groupBy(DATA.entries, (entry) => entry.commit);
// The entries that each commit undid, in whole or in part.
const UNDONE_AT = Map.groupBy(DATA.entries.filter(({ moves: [lead] }) => lead.undone_by), ({ moves: [lead] }) => lead.undone_by.commit);

const moveName = (move, at = move.commit) => (move.id ? historyLink(SERIES.get(move.id), titleOf(move), at) : titleOf(move));
const moveCase = (move) => (move.id ? caseOf(SERIES.get(move.id)) : move.case);
const afterName = (move) => (moveCase(move) ? ` ${moveCase(move)}` : "");
const moveSize = (move) => (move.ratio ? percent(move.ratio) : bothValues(move));
const moveInterval = (move) => (move.low ? `${percent(move.low)} to ${percent(move.high)}` : "");
const moveTone = (move) => toneOfChange(move.rises, move);
const bothValues = ({ old, new: now, unit }) => (typeof old === "number" && typeof now === "number" ? `${readable(old, unit)} → ${readable(now, unit)}` : "");
const inWords = (move) => joined([changeInWords(move.rises, move), moveSize(move)], ": ");

// A gate's ratio comes from pairs, which cancels the machine's drift. Its two medians keep that drift, and are shown
// together only where they agree with the ratio.
function moveValues(move) {
  if (!move.ratio || !move.old) return "";
  const disagreement = Math.abs(Math.log(move.new / move.old / move.ratio));
  return disagreement <= Math.abs(Math.log(move.ratio)) / 5 ? bothValues(move) : `from ${readable(move.old, move.unit)}`;
}

function howSure(move) {
  if (move.cause === "confirmed") {
    return move.ratio && `The 95% interval is ${moveInterval(move)}, from ${count(move.pairs, "pair")} of processes.`;
  }
  const isMeasured = DATA.setups.some((setup) => setup.commits.includes(move.commit));
  const command = isMeasured ? "mxbench confirm" : `mxbench gate ${move.base} ${move.commit} --store`;
  const ungated = move.is_rough ? "The gate does not judge this series." : `No gate has judged it yet. Run \`${command}\` to be sure.`;
  const lead = {
    suspected: !hasDirection(move) ? "" : move.gated ? `The gate said “${move.gated}”, which does not settle it.` : ungated,
    conditions: move.is_cleared ? "A gate has cleared the code." : "The code is the same.",
    machine: "The code and all that is recorded are the same.",
  }[move.cause];
  const both = move.cause === "suspected" && move.conditions.length > 0 && "The commit and the conditions changed together.";
  return joined([both, lead, !hasDirection(move) && whichIsBetter(move), ...move.warnings].map((text) => text && prose(text)), " ");
}

// A short answer to "is it still so?", its tone, and the evidence.
function stillSo(move) {
  const [series, setup, by] = [SERIES.get(move.id), SETUPS.get(move.setup), move.undone_by];
  const before = typeof move.stored_before === "number" && `${readable(move.stored_before, move.unit)} before, and `;
  const lag = series && behind(setup, series.commit);
  const latest = series && ["Stored: ", before, `${shown(series, series.unit)} at `, commitLink(series.commit), lag && `, ${lag}`, "."];
  const inPart = move.left && [commitLabel(by.commit), ` took back a part of it, and ${percent(move.left)} is left. `];
  const elsewhere = by && (by.setup === move.setup ? "In another series," : `On ${setupLabel(SETUPS.get(by.setup))},`);
  const [answer, tone, evidence] = {
    still: ["still so", moveTone(move)],
    "partly undone": ["partly undone", moveTone(move)],
    "still when measured": ["still so when last measured", "warning"],
    unmeasured: ["not measured since", "warning"],
    "no value": [`now ${series?.status}`, "warning"],
    "other version": ["the benchmark has changed since", "dim"],
    "not in the latest": ["not seen in the latest value", "warning", !by && "No commit is known to have undone it. "],
    undone: ["undone", "dim", by && [commitLabel(by.commit), " undid it. "]],
    "probably undone": ["probably undone", "dim", by && [`${elsewhere} `, commitLabel(by.commit), " undid it, and this series has not reached that commit. "]],
  }[move.state];
  return [answer, tone, [inPart, evidence, latest]];
}

function smallPlot({ before, after }, unit) {
  const values = [...before, ...after];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const x = (place) => (4 + (152 * place) / (values.length - 1)).toFixed(1);
  const y = (value) => (40 - (36 * (value - low)) / (high - low || 1)).toFixed(1);
  const described = `History between ${readable(low, unit)} and ${readable(high, unit)}; the dot is where it changed`;
  return svg("svg", { class: "plot", viewBox: "0 0 160 44", role: "img", "aria-label": described },
    svg("polyline", { points: values.map((value, place) => `${x(place)},${y(value)}`).join(" ") }),
    svg("circle", { cx: x(before.length), cy: y(after[0]), r: 3.5 }));
}

function blame(move, isLead) {
  const rises = move.explanation.tables[0]?.filter((row) => row.change.startsWith("+")).slice(0, 3) ?? [];
  const answer = rises.length ? rises.map((row) => `${Object.values(row)[0]} ${row.change}`).join(", ") : move.explanation.lines[0];
  const node = folded(`Why${isLead ? "" : `, in ${titleOf(move)} ${moveCase(move)}`}: ${answer}`, () => explanation(move.explanation));
  return filled(node, { class: "why" }, []);
}

function movesTable(moves) {
  return table([
    ["Benchmark", (move) => [moveName(move), ` ${moveCase(move)}`], "name"],
    ["Change", (move) => el("span", { class: moveTone(move) }, moveSize(move) || changeInWords(move.rises, move)), "number"],
    ["95% interval", moveInterval, "number"],
    ["Before and after", moveValues, "number"],
    ["How sure", (move) => CAUSES[move.cause]],
    ["Accepted", (move) => move.accepted && `up to ${percent(move.accepted.up_to)}`],
    ["Now", (move) => [stillSo(move)[0], move.left && `: ${percent(move.left)}`]],
    ["Machine", (move) => setupLabel(SETUPS.get(move.setup))],
    ["Compared with", (move) => commitLink(move.base)],
    ["Seen at", (move) => commitLink(move.commit)],
  ], moves);
}

function onMachine(move, isLead) {
  const setup = SETUPS.get(move.setup);
  const [answer, tone, evidence] = stillSo(move);
  const what = !isLead && [`${moveSize(move)} in `, moveName(move), `${afterName(move)}, ${CAUSES[move.cause]}; `];
  return el("p", { class: "machine" }, setupLabel(setup), (setup.gpu || setup.is_cpu) && [" ", deviceBadge(setup)], ": ", what, el("b", { class: tone }, answer), ". ", evidence);
}

// What the entry is put down to. Only a commit that may be the cause has its subject here.
function culprit({ commit, span, moves: [lead] }) {
  const conditions = (lead.conditions ?? []).join("; ");
  if (!lead.blames) return conditions || `on ${setupLabel(SETUPS.get(lead.setup))}`;
  const commits = lead.is_creep ? `little by little${span ? `, over ${count(span, "commit")}` : ""}`
    : span > 1 ? [`one of ${span} commits, up to `, commitLink(commit), " ", commitDate(commit)] : commitLabel(commit);
  return conditions ? [conditions, ", or ", commits] : commits;
}

function whereItLies({ commit, base, span, moves: [lead] }) {
  if (lead.is_creep) return ["It builds up from ", commitLabel(base), " to ", commitLabel(commit), "."];
  if (!lead.blames) return base === commit ? ["It showed when ", commitLink(commit), " was measured again."] : ["It first showed at ", commitLink(commit), " ", commitDate(commit), "."];
  if (span === 1) return null;
  if (!span) return ["It is compared with ", commitLabel(base), ", so any commit between the two may be the cause."];
  return ["It came after ", commitLabel(base), ", and by ", commitLabel(commit), ". ", prose(`\`mxbench bisect ${base} ${commit}\` finds the commit.`)];
}

// The commit's other effects: what moved the other way, and the earlier changes that it took back.
function alsoAt(entry) {
  const [lead] = entry.moves;
  if (!lead.blames || lead.is_creep) return null;
  const beside = ENTRIES_AT.get(entry.commit).flatMap((each) => each.moves).filter((move) => move.blames && !move.is_creep);
  const others = unique(beside.map((move) => move.worse)).filter((worse) => worse !== lead.worse).map((worse) => beside.find((move) => move.worse === worse));
  const undone = (UNDONE_AT.get(entry.commit) ?? []).filter(({ moves: [earlier] }) => earlier.worse !== lead.worse || !hasDirection(lead));
  return [
    others.map((move) => el("p", { class: "also" }, "At the same commit, ", el("b", { class: moveTone(move) }, inWords(move)), " in ", moveName(move), `${afterName(move)}.`)),
    undone.map(({ commit, moves: [earlier] }) => el("p", {}, `It takes back ${earlier.is_over ? "" : "a part of "}the ${moveSize(earlier)} of `, commitLabel(commit),
      earlier.benchmark !== lead.benchmark && [" in ", moveName(earlier)], ".")),
  ];
}

function acceptance({ moves, is_accepted, exceeds }) {
  if (exceeds.length > 0) {
    const limits = unique(exceeds.map((each) => `up to ${percent(each.up_to)}: ${each.reason}`));
    return el("p", { class: "accepted" }, el("span", { class: "badge" }, "more than is accepted"), " ", limits.join("; "));
  }
  const reasons = unique(moves.filter((move) => move.accepted).map((move) => move.accepted.reason));
  const badge = el("span", { class: "badge" }, is_accepted ? "accepted" : "accepted in some series");
  return reasons.length > 0 && el("p", { class: "accepted" }, badge, " ", reasons.join("; "));
}

function entryCard(entry) {
  const { moves, commit } = entry;
  const [lead] = moves;
  const tone = lead.is_over || lead.ends_a_spike || lead.cause === "machine" || entry.is_accepted ? "past" : moveTone(lead);
  const leads = [...Map.groupBy(moves, (move) => move.setup).values()].map(([first]) => first);
  const story = entry.story && { view: "history", series: entry.story, at: commit };
  const isOpposite = (move) => (hasDirection(move) ? move.worse !== lead.worse : move.rises !== lead.rises);
  const others = moves.filter(isOpposite).length;
  const all = `All ${moves.length} series${others ? `, of which ${others} moved the other way` : ""}`;
  const size = lead.left ? `${changeInWords(lead.rises, lead)}: ${percent(lead.left)} now, ${moveSize(lead)} at first` : inWords(lead);
  const told = story && SERIES.get(entry.story);
  const name = told && told.benchmark === lead.benchmark && told.case === lead.case ? link(story, titleOf(lead)) : moveName(lead, commit);
  return el("article", { class: `entry ${lead.cause} ${tone}`, "data-commit": commit },
    el("h3", {}, el("span", { class: "size" }, size), " ", culprit(entry)),
    entry.plot && link(story, smallPlot(entry.plot, told.unit)),
    el("p", {}, name, afterName(lead), moveValues(lead) && `: ${moveValues(lead)}${lead.cause === "confirmed" ? " in the gate" : ""}`),
    el("p", {}, el("span", { class: `badge ${lead.cause}` }, CAUSES[lead.cause]), " ", howSure(lead)),
    acceptance(entry),
    whereItLies(entry) && el("p", {}, whereItLies(entry)),
    leads.slice(0, MOST_MACHINES).map((move) => onMachine(move, move === lead)),
    leads.length > MOST_MACHINES && dim(`The table below has ${leads.length - MOST_MACHINES} more machines or environments.`),
    alsoAt(entry),
    moves.filter((move) => move.explanation).slice(0, MOST_EXPLAINED).map((move) => blame(move, move === lead)),
    moves.length > 1 && folded(all, () => movesTable(moves)));
}
