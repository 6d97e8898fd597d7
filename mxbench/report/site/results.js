// The latest value of every series, and the search.
"use strict";

// A word such as batch=1 must be there whole; any other may be a part.
function matches(words, texts) {
  const text = texts.filter(Boolean).join(" ").toLowerCase();
  return words.every((word) => (/.=./.test(word) ? ` ${text} `.includes(` ${word} `) : text.includes(word)));
}

const searched = (series) => [
  series.benchmark, titleOf(series), caseOf(series), series.setup, setupLabel(SETUPS.get(series.setup)), SETUPS.get(series.setup).gpu,
  series.status, series.note, ...(series.warnings ?? []), series.noise && "noisy",
];

function commitsTable(commits) {
  const measuredOn = (hash) => joined([...SETUPS.values()].filter((setup) => setup.commits.includes(hash))
    .map((setup) => link({ view: "history", setup: setup.name, at: hash }, setupLabel(setup))), ", ");
  const change = ({ moves: [move], span, base }) => [`${moveSize(move)} in `, moveName(move), `, ${CAUSES[move.cause]}`, span !== 1 && [", here or since ", commitLink(base)]];
  const found = (hash) => (ENTRIES_AT.has(hash) ? joined(ENTRIES_AT.get(hash).map(change), "; ") : "none found");
  return table([
    ["Commit", commitLabel, "name"],
    ["Change", found],
    ["Measured on", measuredOn],
  ], commits, { page: 20 });
}

VIEWS.results = {
  title: "Results",
  draw(main, state) {
    const query = state.q ?? "";
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const isFound = ([, { hash, subject }]) => words.length && words.every((word) => hash.startsWith(word) || matches([word], [subject]));
    const commits = [...COMMITS].filter(isFound).sort(([, a], [, b]) => b.date - a.date).map(([short]) => short);
    const problems = DATA.problems.filter((text) => words.length && matches(words, [text, "left out"]));
    const earlier = (series) => !matches(words, searched(series)) && series.past_warnings.find(([text]) => matches(words, [...searched(series), text]));
    const found = DATA.series.filter((series) => matches(words, searched(series)) || earlier(series));
    const tally = `${found.length} of ${DATA.series.length} series`;
    add(main, dim(words.length ? `${problems.length ? `${count(problems.length, "file problem")}, ` : ""}${count(commits.length, "commit")} and ${tally} match “${query}”.` : `${found.length} series.`),
      filesLeftOut(problems),
      commits.length > 0 && [el("h2", {}, "Commits"), commitsTable(commits)]);
    const extra = [
      ["Noisy", (series) => series.noise && el("span", { class: "warning" }, plusMinus(series.noise)), "number"],
      ["Earlier", (series) => earlier(series) && [historyLink(series, earlier(series)[1], earlier(series)[1]), " ", prose(earlier(series)[0])]],
    ];
    add(main, unknownMachine(state));
    for (const setup of unique([SETUPS.get(state.setup), ...SETUPS.values()]).filter(Boolean)) {
      const own = found.filter((series) => series.setup === setup.name);
      if (own.length) add(main, el("h2", {}, `${setupLabel(setup)} `, deviceBadge(setup)), seriesTable(own, extra));
    }
  },
};
