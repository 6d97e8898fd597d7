// Two machines, environments or branches, as the ratios of their results.
"use strict";

const AT = { shared: "a commit that both measured", latest: "each one's latest commit" };
const caseKey = (series) => [series.benchmark, series.case].join("\n");

// The readings of two series at the newest commit that both have, or else their latest.
function readingsOf(a, b, at) {
  const [ours, theirs] = [a, b].map((series) => [series, ...series.in_common.map((point) => ({ ...series, note: "", warnings: [], quartiles: null, disturbed: false, ...point }))]);
  const shared = at === "shared" && ours.find((point) => theirs.some((other) => other.commit === point.commit));
  return shared ? { a: shared, b: theirs.find((point) => point.commit === shared.commit) } : { a, b };
}

// Each case that either setup has now: with a series of each, or with the reason why it cannot be compared.
function matchedCases(a, b) {
  const [ours, theirs] = [a, b].map((setup) => Map.groupBy(setup.series.toSorted((x, y) => y.current - x.current), caseKey));
  return unique([a, b].flatMap(latestOf).map(caseKey)).map((key) => {
    const [own, other] = [ours.get(key) ?? [], theirs.get(key) ?? []];
    const first = own.find((series) => other.some((each) => each.version === series.version));
    if (first) return { series: first, a: first, b: other.find((each) => each.version === first.version) };
    const why = own.length && other.length ? "with different versions of the benchmark" : `that only ${setupLabel(own.length ? a : b)} has`;
    return { series: own[0] ?? other[0], why };
  });
}

// The geometric mean weighs twice as fast and twice as slow alike.
function typicalRatio(found) {
  const [{ of }] = found;
  if (found.some((each) => each.of.unit !== of.unit || each.of.direction !== of.direction)) return null;
  const ratio = Math.exp(found.reduce((sum, each) => sum + Math.log(each.ratio), 0) / found.length);
  const words = Math.max(ratio, 1 / ratio) <= SAME_WITHIN ? `about the same (${percent(ratio)})` : ratioInWords(ratio, of);
  return el("p", { class: "typical" }, "Typically ", el("b", {}, words), `, by the geometric mean of ${count(found.length, "ratio")}.`);
}

function leftOut(cases) {
  const reasons = [...Map.groupBy(cases, (each) => each.why)].map(([why, own]) => `${own.length} ${why}`);
  const listing = () => table([["Benchmark", ({ series }) => [historyLink(series), ` ${caseOf(series)}`], "name"], ["Why", (each) => each.why, "name"]], cases);
  return cases.length > 0 && filled(folded(`Left out: ${reasons.join("; ")}`, listing), { class: "left-out" }, []);
}

function chooseTwo(menus, state) {
  const isPartner = (setup, other) => setup !== other && matchedCases(setup, other).some((each) => !each.why);
  // The machine that the reader came with is held against another.
  if (state.setup !== undefined && state.setup !== state.a) state.b ??= state.setup;
  const given = SETUPS.get(state.b) ?? [...SETUPS.values()].find((setup) => setup.name !== state.a);
  const b = menus.pickSetup({ key: "b", label: "Machine", prefer: (setup) => setup === given });
  const a = menus.pickSetup({ key: "a", label: "Against", prefer: (setup) => isPartner(setup, b) });
  state.setup = b.name;
  const swap = el("button", { class: "swap" }, "Swap");
  swap.onclick = () => go({ ...state, a: b.name, b: a.name, setup: a.name }, "a");
  add(menus.node, swap);
  if (isPartner(a, b)) return [a, b];
  const partners = [...SETUPS.values()].filter((setup) => isPartner(setup, b)).map((setup) => link({ ...state, a: setup.name }, setupLabel(setup)));
  const why = a === b ? `${setupLabel(a)} is on both sides.` : `${setupLabel(b)} and ${setupLabel(a)} have no case in common.`;
  throw new Nothing(why, partners.length > 0 && [` Compare ${setupLabel(b)} with `, joined(partners, " or "), "."], a !== b && leftOut(matchedCases(a, b)));
}

VIEWS.compare = {
  title: "Compare",
  isOffered: DATA.setups.length > 1,
  draw(main, state, changed) {
    if (!this.isOffered) throw new Nothing(prose("This needs two machines, environments or branches. Copy another machine's folder into `results/`."));
    const menus = new Menus(main, state, changed);
    const [a, b] = chooseTwo(menus, state);
    const [nameOfA, nameOfB] = [a, b].map(setupLabel);
    const everyCase = matchedCases(a, b);
    const family = menus.pick("family", "Family", ["", ...unique(everyCase.map((each) => each.series.family)).sort(inOrder)], {
      describe: (name) => name || "all", missing: () => menus.notStored(b),
    });
    const cases = everyCase.filter((each) => !family || each.series.family === family);
    const shared = cases.filter((each) => !each.why);
    if (!shared.length) throw new Nothing(`These two have no case of ${family} in common. `, link({ ...state, family: undefined }, "Show all families"), ".", leftOut(cases));
    const kinds = unique(shared.map((each) => each.series.kind)).sort(byKind);
    const kind = menus.pick("kind", "Series", kinds, { fallback: kinds.find((name) => shared.some((each) => each.series.kind === name && judge(each.a, each.b))) ?? kinds[0] });
    // Two branches differ in their code, which is then the point of comparing them.
    const hasChoice = a.branch === b.branch && shared.some((each) => each.a.commit !== each.b.commit);
    const at = menus.pick("commits", "At", hasChoice || state.commits ? Object.keys(AT) : ["latest"], { describe: (key) => AT[key] });

    const pairs = shared.filter((each) => each.series.kind === kind).map((each) => readingsOf(each.a, each.b, at)).map((pair) => ({ ...pair, found: judge(pair.a, pair.b) }));
    const hasFailed = (pair) => [pair.a, pair.b].some((side) => side.status === "failed");
    pairs.sort((x, y) => hasFailed(y) - hasFailed(x) || (y.found?.harm ?? 0) - (x.found?.harm ?? 0));
    const ratios = pairs.map((pair) => pair.found).filter(Boolean);
    const words = Map.groupBy(pairs, (pair) => pair.found?.word ?? (hasFailed(pair) ? "failed" : "without a ratio"));
    const mark = ratioMarks(ratios);
    const commits = ({ a: one, b: other }) => (one.commit === other.commit ? ["Both are at ", commitLabel(one.commit)]
      : [`${nameOfB} is at `, commitLink(other.commit), ` and ${nameOfA} at `, commitLink(one.commit), ", so the code may differ too"]);
    const isOneCommitPair = unique(pairs.map((pair) => `${pair.a.commit} ${pair.b.commit}`)).length === 1;
    const remarksOf = (name, series) => remarks(series).length > 0 && [el("b", {}, `${name}: `), remarks(series)];
    const bothRemarks = ({ a, b }) => (JSON.stringify([a.note, a.warnings]) === JSON.stringify([b.note, b.warnings])
      ? [remarksOf("Both", b)] : [remarksOf(nameOfB, b), remarksOf(nameOfA, a)]);
    const facts = unique(pairs.flatMap((pair) => differingFacts(pair.a, pair.b)));
    const valuesIn = (side) => (fact) => unique(pairs.map((pair) => pair[side].facts[fact]).filter(Boolean)).join(" or ");
    const reading = (series) => [historyLink(series, valueCell(series, series.unit), series.commit), el("span", { class: "dim" }, ` ${spread(series)}`)];
    const otherKinds = shared.filter((each) => each.series.kind !== kind).map((each) => ({ ...each, why: `in series other than ${kind}` }));
    add(main,
      el("h2", {}, `${nameOfB} against ${nameOfA}: ${[...words].map(([word, own]) => `${own.length} ${word}`).join("; ")}`),
      ratios.length > 1 && typicalRatio(ratios),
      el("p", {}, `${nameOfB} `, deviceBadge(b), ` ${nameOfA} `, deviceBadge(a)),
      isOneCommitPair && el("p", { class: pairs[0].a.commit === pairs[0].b.commit ? "dim" : "notice" }, commits(pairs[0]), "."),
      leftOut([...cases.filter((each) => each.why), ...otherKinds]),
      table([
        ["Benchmark", (pair) => `${wholeMemberOf(pair.b)} ${caseOf(pair.b)}`, "name"],
        ["Ratio", (pair) => ratioCell(pair.found)],
        ["", (pair) => pair.found && mark(pair.found), "mark"],
        [nameOfB, (pair) => reading(pair.b), "number"],
        [nameOfA, (pair) => reading(pair.a), "number"],
        ["Remarks", (pair) => joined([!isOneCommitPair && commits(pair), ...bothRemarks(pair)], " · "), "name"],
      ], pairs),
      dim(prose("Two results differ where their ratio is over 5% from 1 and their quartiles do not overlap. They did not take turns; `mxbench gate` does that.")),
      directionNote(pairs.flatMap((pair) => [pair.a, pair.b])),
      facts.length > 0 && [el("h2", {}, "What differs"), table([["Fact", (fact) => fact, "name"], [nameOfB, valuesIn("b")], [nameOfA, valuesIn("a")]], facts)]);
  },
};
