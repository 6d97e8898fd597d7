// A family's benchmarks against one of their parameters.
"use strict";

const rate = (what) => (series) => (series.value && series.work[what] ? digits(series.work[what] / series.value / 1e9) : "");
const RATES = [["GFLOP/s", rate("flops"), "number"], ["GB/s", rate("bytes"), "number"]];

const valuesAlong = (list, name) => unique(list.map((series) => valueOf(series, name))).filter((value) => value !== undefined);
const isNumeric = (list, name) => valuesAlong(list, name).every((value) => Number(value) > 0);

// The values of the other parameters, those with the longest line first.
function linesAlong(list, axis) {
  return [...Map.groupBy(list, (series) => caseOf(series, axis))].map(([held, own]) => ({ held, length: valuesAlong(own, axis).length, size: own.length }))
    .sort((a, b) => b.length - a.length || b.size - a.size);
}

function namesDownTheSide(title, names, members, width) {
  const texts = names.map((name) => lines(name, Math.floor(width / 20)));
  const row = 16 * Math.max(...texts.map((text) => text.length)) + 10;
  const legend = 24 * Math.ceil((members * 190) / width);
  return {
    height: Math.max(200, names.length * row + legend + 90),
    yaxis: { title: { text: label(title) }, tickvals: names.map((_, i) => i), ticktext: texts.map((text) => text.map(label).join("<br>")), range: [names.length - 0.5, -0.5] },
  };
}

VIEWS.scaling = {
  title: "Scaling",
  isOffered: DATA.series.some((series) => series.params.length),
  async draw(main, state, changed) {
    const menus = new Menus(main, state, changed, (all) => all.some((series) => series.params.length && series.value > 0));
    const { setup, list } = menus.pickLatest(main, (series) => series.params.length);
    const names = namesIn(list);
    if (!names.length) throw menus.unsuited(`${state.family} has no parameters.`);
    const reach = (name) => [isNumeric(list, name) && valuesAlong(list, name).length > 1, linesAlong(list, name)[0].length, valuesAlong(list, name).length];
    const [best] = names.toSorted((a, b) => reach(b).map((value, i) => value - reach(a)[i]).find(Boolean) ?? 0);
    const axis = menus.pick("axis", "Against", names, { fallback: best });
    const along = list.filter((series) => valueOf(series, axis) !== undefined);
    const held = linesAlong(along, axis);
    const chosen = menus.pickHeld("With", along, held.map((line) => line.held), { fallback: held[0].length > 1 ? held[0].held : "", axis });

    // Where other parameters vary too, each tick names them, and no line joins the points.
    const others = varyingIn(chosen).filter((name) => name !== axis);
    const tick = (series) => [axis, ...others].map((name) => valueOf(series, name) && setting([name, valueOf(series, name)])).filter(Boolean);
    chosen.sort((a, b) => inOrder(tick(a).join(), tick(b).join()) || (a.value ?? Infinity) - (b.value ?? Infinity));
    const figure = el("div");
    const alone = valuesAlong(along, axis).length < 2 ? `${axis} has only one value here, so nothing shows how it scales.`
      : held[0].length < 2 && `${axis} was never varied alone: ${others.join(" and ") || "another parameter"} changed with it, so this does not show its effect.`;
    add(main, alone && el("p", { class: "notice" }, alone), mixedConditions(chosen), figure, seriesTable(chosen, RATES));
    const drawn = chosen.filter((series) => series.value > 0 && series.unit === chosen.find((each) => each.value > 0).unit);
    if (!drawn.length) return add(figure, notice(menus.notStored(setup)));

    const isScale = !others.length && isNumeric(drawn, axis);
    const [size, symbol] = scaleFor(drawn.map((series) => series.value).sort((a, b) => a - b)[drawn.length >> 1], drawn[0].unit);
    const name = (series) => (others.length ? tick(series).join(" ") : valueOf(series, axis));
    const labels = unique(drawn.map(name));
    const place = (series) => (isScale ? Number(valueOf(series, axis)) : labels.indexOf(name(series)));
    const value = (series) => series.value / size;
    // Names go down the side, each with room of its own, so that none overprints another.
    const [x, y] = isScale ? [place, value] : [value, place];
    const traces = [...Map.groupBy(drawn, memberOf)].sort(([a], [b]) => inOrder(a, b)).map(([member, own]) => ({
      name: label(member), mode: isScale ? "lines+markers" : "markers", marker: { size: 9 }, line: isFloor(own[0]) ? { dash: "dash", color: colour("text") } : {},
      x: own.map(x), y: own.map(y), customdata: own.map((series) => drawn.indexOf(series)),
    }));
    const width = Math.min(figure.clientWidth, SAVED_WIDTH - 200);
    const layout = isScale
      ? { xaxis: logAxis(axis, drawn.map(place), { ticks: unique(drawn.map(place)), room: width - 100 }), yaxis: logAxis(symbol, drawn.map(value), { room: 180, isUpright: true }) }
      : { xaxis: logAxis(symbol, drawn.map(value), { room: width * 0.4 }), ...namesDownTheSide(axis, labels, traces.length, width) };
    const describe = (series) => [`${titleOf(series)} ${caseOf(series)}: `, el("b", {}, shown(series, series.unit)), ` ${spread(series)}`];
    const same = caseOf(drawn[0], axis, ...others);
    await chart(figure, traces, layout, { items: drawn, describe, setup, title: `${state.family} ${state.kind} against ${axis}${same && `, with ${same}`}` });
  },
};
