// Ratios within a family: across its benchmarks, across its series, or across the values of a parameter.
"use strict";

// The conditions that apply to every framework alike.
const SHARED_FACTS = ["threads", "tf32", "cache", "driver", "card_id", "power_limit", "cpu", "cores"];
const MOST_COLUMNS = 8;
// In the address, so that no parameter's name can be taken for them.
const ACROSS = { ".member": "benchmarks", ".kind": "series" };
const STEPS = ["forward_backward", "forward"]; // the warm times; a cold start is of the first that a case has

const isFloor = (series) => series.member === `${series.family}_floor` && STEPS.includes(series.kind);

function mixedConditions(list) {
  const mixed = SHARED_FACTS.filter((name) => unique(list.map((series) => series.facts[name]).filter(Boolean)).length > 1);
  if (unique(list.map((series) => series.commit)).length > 1) mixed.push("commit");
  return mixed.length > 0 && el("p", { class: "notice" }, `These results differ in ${mixed.join(", ")}. Ratios hold best within one run.`);
}

// The value that a parameter has in the cases of `list` that leave it out.
function defaultOf(list, name) {
  const declared = unique(list.flatMap((series) => BENCHMARKS.get(series.benchmark).defaults).filter(([key]) => key === name).map(([, value]) => value));
  return declared.length === 1 ? declared[0] : "default";
}

// For each way to compare: the series that take part, each one's column and row, and the usual baseline.
function dimension(across, { list, everyKind }) {
  const [same, hasMembers] = [sameIn(everyKind), unique(everyKind.map(memberOf)).length > 1];
  const member = (series) => hasMembers && memberOf(series);
  const name = (...parts) => parts.filter(Boolean).join(" ") || list[0].family;
  if (across === ".member") {
    const floor = list.find(isFloor);
    return { list, column: memberOf, row: (series) => name(caseOf(series, ...same)), usual: floor && memberOf(floor) };
  }
  if (across === ".kind") {
    const alike = everyKind.filter((series) => series.unit === list[0].unit);
    const usual = list[0].kind === "cold_start" ? STEPS.find((step) => alike.some((series) => series.kind === step)) : list[0].kind;
    return { list: alike, column: (series) => series.kind, row: (series) => name(member(series), caseOf(series, ...same)), usual };
  }
  const row = (series) => name(member(series), caseOf(series, across, ...same));
  const rows = new Set(list.filter((series) => valueOf(series, across) !== undefined).map(row));
  const [taking, unnamed] = [list.filter((series) => rows.has(row(series))), defaultOf(list, across)];
  const usual = taking.some((series) => valueOf(series, across) === undefined) ? unnamed : "float32";
  return { list: taking, column: (series) => valueOf(series, across) ?? unnamed, row, usual };
}

// Those in which some row has two columns. A few words, such as dtypes, make a better comparison than sizes do.
function waysToCompare(chosen) {
  const { list } = chosen;
  const names = varyingIn(list).filter((name) => valuesAlong(list, name).length <= MOST_COLUMNS)
    .sort((a, b) => isNumeric(list, a) - isNumeric(list, b) || valuesAlong(list, a).length - valuesAlong(list, b).length);
  const [words, sizes] = [names.filter((name) => !isNumeric(list, name)), names.filter((name) => isNumeric(list, name))];
  return [".member", ...words, ".kind", ...sizes].filter((across) => {
    const { list: taking, row } = dimension(across, chosen);
    return unique(taking.map(row)).length < taking.length;
  });
}

function hasSides(all) {
  const families = [...Map.groupBy(all, (series) => series.family).values()];
  return families.some((everyKind) => [...Map.groupBy(everyKind, (series) => series.kind).values()]
    .some((list) => list.some(hasNumber) && waysToCompare({ list, everyKind }).length > 0));
}

function comparison(base, other) {
  const unequal = base && other ? differingFacts(base, other).filter((name) => SHARED_FACTS.includes(name) && base.facts[name] && other.facts[name]) : [];
  return unequal.length ? { unequal } : judge(base, other);
}

// The marks of a row's best result, or of those that tie for best. A floor is no implementation, and does not compete.
function bestOf(cells) {
  const rivals = cells.filter((series) => series.value > 0 && !(series.member === `${series.family}_floor` && cells.some((each) => each.member !== series.member)));
  const [best, ...others] = rivals.toSorted((a, b) => (a.direction === "higher" ? b.value - a.value : a.value - b.value));
  const found = others.map((series) => comparison(best, series));
  if (!others.length || !found.every((each) => each?.ratio && hasDirection(each.of))) return new Map();
  const ties = [best, ...others.filter((_, i) => found[i].isTie)];
  const word = best.unit === "seconds" && isCost(best) ? "fastest" : "best";
  return new Map(ties.map((series) => [series, ties.length > 1 ? `tied for ${word}` : word]));
}

function ratioOrValue(base, series, { best }, against) {
  if (!series) return "";
  const found = comparison(base, series);
  return [
    found && el("div", {}, found.unequal ? el("span", { class: "warning" }, `other ${found.unequal.join(", ")}`) : [ratioCell(found), against]),
    el("div", {}, best.has(series) && [el("span", { class: "badge best" }, best.get(series)), " "], valueLink(series)),
  ];
}

VIEWS.side = {
  title: "Side by side",
  draw(main, state, changed) {
    const menus = new Menus(main, state, changed, hasSides);
    const own = [...PEERS.values()].filter((peers) => !state.family && peers.length > 1 && waysToCompare({ list: peers, everyKind: peers }).length);
    const comparable = new Set(own.flat());
    const chosen = menus.pickLatest(main, (series) => comparable.has(series));
    const ways = waysToCompare(chosen);
    if (!ways.length) throw menus.unsuited(`${state.family} has nothing to set side by side on ${setupLabel(chosen.setup)}.`);
    const across = menus.pick("across", "Across", ways, { describe: (way) => (Object.hasOwn(ACROSS, way) ? ACROSS[way] : way) });
    const { list: taking, column, row, usual } = dimension(across, chosen);
    const all = unique(taking.map(column)).sort(across === ".kind" ? byKind : inOrder);
    const measured = all.filter((name) => taking.some((series) => column(series) === name && series.value > 0));
    const baseline = menus.pick("baseline", "Baseline", all, { fallback: measured.includes(usual) ? usual : measured[0] ?? all[0] });
    const list = menus.pickHeld("Only", taking, singleSettings(taking, across));

    const rows = [...Map.groupBy(list, row)].map(([name, cells]) => ({
      name, cells: new Map(cells.map((series) => [column(series), series])), best: across === ".kind" ? new Map() : bestOf(cells),
    }));
    const isColdStart = (name) => across === ".kind" && name === "cold_start" && STEPS.includes(baseline);
    const baseOf = ({ cells }, name) => (isColdStart(name) ? STEPS.find((step) => cells.has(step)) : baseline);
    const ratio = (each, name) => comparison(each.cells.get(baseOf(each, name)), each.cells.get(name))?.harm;
    // The best first. One that has failed, or has no number, is not good.
    const typical = (name) => {
      const ratios = rows.map((each) => ratio(each, name)).filter(Boolean).sort((a, b) => a - b);
      return ratios[ratios.length >> 1] ?? Number.MAX_VALUE;
    };
    const others = all.filter((name) => name !== baseline).sort((a, b) => typical(a) - typical(b));
    const largest = (each) => Math.max(0, ...others.map((name) => ratio(each, name) ?? 0));
    // The fullest rows come first, since one with a single result compares nothing.
    rows.sort((a, b) => b.cells.size - a.cells.size || (others.length < 3 && largest(b) - largest(a)) || inOrder(a.name, b.name));
    const cell = (name) => (each) => ratioOrValue(each.cells.get(baseOf(each, name)), each.cells.get(name), each, baseOf(each, name) !== baseline && `, against ${baseOf(each, name)}`);
    const isOverTheFloor = across === ".member" && list.some((series) => column(series) === baseline && isFloor(series));
    add(main, mixedConditions(list),
      dim(`Each is held against ${baseline}`, isOverTheFloor && ", the matrix products alone",
        others.some(isColdStart) && ", and a cold start against the step that it is of", ". ",
        sameIn(chosen.everyKind).length > 0 && `All have ${caseOf(list[0], ...varyingIn(chosen.everyKind))}.`),
      table([
        ["Case", (each) => each.name, "name"],
        [baseline, (each) => ratioOrValue(null, each.cells.get(baseline), each), "number"],
        ...others.map((name) => [name, cell(name), "number"]),
      ], rows),
      directionNote(list),
      remarksList(list, (series) => `${column(series)}, ${row(series)}`));
  },
};

// Each remark once, with the results that have it.
function remarksList(list, name) {
  const pairs = list.flatMap((series) => [series.note, ...(series.warnings ?? [])].filter(Boolean).map((text) => ({ text, series })));
  return [...Map.groupBy(pairs, (pair) => pair.text)].map(([text, own]) => {
    const names = own.slice(0, 3).map((pair) => name(pair.series)).join("; ") + (own.length > 3 ? `; and ${own.length - 3} more` : "");
    return dim(`${names}: `, prose(text));
  });
}
