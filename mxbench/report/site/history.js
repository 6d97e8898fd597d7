// One series across commits. `at` is the commit that the reader came for.
"use strict";

// A link names a series by its id. The menus name it by its parts, which hold on other machines too.
function chooseSeries(main, state, changed) {
  const linked = SERIES.get(state.series);
  if (state.series !== undefined && !linked) {
    const start = link({ view: "history", setup: state.setup }, "Choose another");
    throw new Nothing(`These results have no series “${state.series}”. It may have been removed, or its machine renamed. `, start, ".");
  }
  delete state.series;
  if (linked) {
    state.setup ??= linked.setup;
    state.benchmark ??= linked.benchmark;
    if (state.benchmark === linked.benchmark) state.case ??= linked.case;
    if (state.benchmark === linked.benchmark && state.setup === linked.setup) state.version ??= linked.version;
  }
  // The family that the reader came with only suggests a benchmark.
  const { family } = state;
  delete state.family;
  const menus = new Menus(main, state, changed);
  const setup = menus.pickSetup({ prefer: (each) => each.commits.length > 1 });
  const moved = DATA.entries.filter((entry) => !state.at || entry.commit === state.at).flatMap((entry) => entry.moves)
    .map((move) => SERIES.get(move.id)).find((series) => series?.setup === setup.name && (!family || series.family === family));
  const prefer = [(series) => series.family === family, (series) => series === moved, (series) => series.kind === KIND_ORDER[0]];
  const cases = menus.narrow(setup, setup.series, "benchmark", "Benchmark", { prefer, describe: (benchmark) => titleOf({ benchmark }) });
  const describe = (name) => caseOf(cases.find((series) => series.case === name)) || name;
  const versions = menus.narrow(setup, cases, "case", "Case", { describe, prefer }).sort((a, b) => b.current - a.current);
  if (!versions.length) throw menus.notStored(setup);
  if (changed && changed !== "version") delete state.version;
  const version = menus.pick("version", "Version", versions.map((series) => series.version), { describe: (text) => text.slice(0, 16) });
  state.family = versions[0].family;
  return { menus, setup, series: versions.find((series) => series.version === version) };
}

// Commits that are on no branch do not follow from each other, so no line joins them.
function historyTraces(all, size, isApart) {
  const points = all.filter((point) => !point.replaced);
  const y = (point) => (point.value === null ? null : point.value / size);
  const banded = points.filter((point) => point.quartiles && !isApart);
  const edge = (side) => ({
    x: banded.map((point) => point.place), y: banded.map((point) => point.quartiles[side] / size),
    mode: "lines", line: { width: 0 }, name: "quartiles", showlegend: side === 1,
  });
  const trace = (name, chosen, at = y) => ({
    name, x: chosen.map((point) => point.place), y: chosen.map(at), customdata: chosen.map((point) => point.index),
  });
  const marks = (name, test, symbol, tone, at) => ({
    ...trace(name, points.filter(test), at), mode: "markers", marker: { symbol, size: 13, color: colour(tone), line: { width: 2, color: colour(tone) } },
  });
  return [
    edge(0),
    { ...edge(1), fill: "tonexty", fillcolor: "rgba(59,130,214,0.2)" },
    { ...trace("median", points), mode: isApart ? "markers" : "lines+markers", line: { color: PALETTE[0] }, marker: { size: points.length > 150 ? 3 : 7 } },
    { ...trace("replaced", all.filter((point) => point.replaced)), mode: "markers", marker: { symbol: "circle-open", size: 8, color: colour("dim") } },
    marks("confirmed change", (point) => point.move?.cause === "confirmed" && point.move.worse, "circle-open", "worse"),
    marks("confirmed improvement", (point) => point.move?.cause === "confirmed" && !point.move.worse, "circle-open", "better"),
    marks("conditions changed", (point) => point.changed, "diamond-open", "text"),
    marks("has a warning", (point) => point.warnings?.length, "triangle-up-open", "unsure"),
    marks("failed", (point) => point.status === "failed", "x", "worse", () => 0),
  ].filter((each) => each.x.length);
}

function historyLayout(points, size, symbol, { branch }, at) {
  const values = points.flatMap((point) => [point.value ?? 0, ...(point.quartiles ?? [])]);
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)]; // a track_* may go below 0
  const margin = 0.06 * (most - least || size);
  const [ticks, marked] = [points.slice(0, 1), branch.commits.get(at)];
  for (const point of points) {
    if (point.place - ticks.at(-1).place > (points.at(-1).place - points[0].place) / (isPhone() ? 3 : 9)) ticks.push(point);
  }
  const tick = ({ commit }) => `${label(commit)}<br>${day(COMMITS.get(commit).date)}`;
  const title = branch.is_apart ? branchLabel(branch) : branch.name ? `commits of ${branch.name}` : "commits";
  const line = { type: "line", yref: "paper", y0: 0, y1: 1, line: { color: colour("link"), width: 2, dash: "dot" } };
  return {
    xaxis: { title: { text: label(title) }, tickvals: ticks.map((point) => point.place), ticktext: ticks.map(tick), tickangle: 0 },
    yaxis: { title: { text: label(symbol) }, range: [(least - margin) / size, (most + margin) / size] },
    shapes: marked ? [{ ...line, x0: marked.place, x1: marked.place, name: label(at), showlegend: true }] : [],
  };
}

function remarksInHistory(point) {
  const changed = (point.changed ?? []).join("; ");
  const replaced = point.replaced && `Replaced by a later reading${changed && `, with ${changed}`}`;
  return joined([replaced || changed, remarks(point).length > 0 && remarks(point)], " · ");
}

VIEWS.history = {
  title: "History",
  async draw(main, state, changed) {
    const { menus, setup, series } = chooseSeries(main, state, changed);
    const moves = new Map(DATA.entries.flatMap((entry) => entry.moves).filter((move) => move.id === series.id).map((move) => [move.commit, move]).reverse());
    const points = (await pointsOf(series)).map((point, index) => ({
      ...point, ...setup.branch.commits.get(point.commit), index, move: point.replaced ? undefined : moves.get(point.commit),
    }));
    const marked = points.findLast((point) => point.commit === state.at);
    const change = ({ move }) => move && el("span", { class: move.blames ? moveTone(move) : "" }, `${moveSize(move)}${move.is_creep ? ` since ${move.base}` : ""}, ${CAUSES[move.cause]}`);
    const lag = behind(setup, series.commit);
    const figure = el("div");
    add(main,
      el("p", {}, deviceBadge(setup), ` ${whichIsBetter(series)} `, lag && `Its latest result is ${lag}. `,
        series.noise && el("span", { class: "warning" }, `It varies by ${plusMinus(series.noise)}, too much to show a small change.`)),
      state.at && !marked && el("p", { class: "notice" }, "This series was not measured at ", commitLabel(state.at), "."),
      figure,
      table([
        ["Commit", (point) => commitLabel(point.commit), "name"],
        ["Value", (point) => valueCell(point, series.unit), "number"],
        ["Spread", spread, "number"],
        ["Change", change],
        ["Remarks", remarksInHistory, "name"],
      ], points.toReversed(), {
        page: Math.max(50, marked ? points.length - marked.index + 5 : 0),
        attributes: (point) => (point === marked ? { "aria-current": "true" } : point.replaced ? { class: "replaced" } : {}),
      }));
    if (!points.some(hasNumber)) return add(figure, notice(menus.notStored(setup, series.note ? [series.note] : [])));

    const [size, symbol] = scaleFor(Math.max(...points.map((point) => Math.abs(point.value))), series.unit);
    const describe = (point) => [commitLabel(point.commit), ": ", el("b", {}, shown(point, series.unit)), " ", joined([spread(point), change(point), remarksInHistory(point).length > 0 && remarksInHistory(point)], " · ")];
    const title = `${titleOf(series)} ${caseOf(series)}`;
    await chart(figure, historyTraces(points, size, setup.branch.is_apart), historyLayout(points, size, symbol, setup, state.at), { items: points, describe, first: marked, title, setup });
  },
};
