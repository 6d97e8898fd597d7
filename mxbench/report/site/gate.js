// The verdicts of a gate.
"use strict";

const TONES = { regressed: "worse", failed: "worse", improved: "better", inconclusive: "warning" };
const toneOf = (verdict) => (Object.hasOwn(TONES, verdict) ? TONES[verdict] : "dim");

function verdictCell(row) {
  const { verdict } = row.text;
  const rises = (verdict === "regressed") === (row.direction === "lower");
  const word = ["regressed", "improved"].includes(verdict) && `: ${movement(rises, row)}`;
  return el("b", { class: toneOf(verdict) }, verdict, word);
}

const gateDate = ({ date }) => date && `${date.slice(0, 16).replace("T", " ")} UTC`;
const gateName = (gate) => joined([`${gate.sides[1]}, against ${gate.sides[0]}`, gateDate(gate), gate.name], " · ").join("");

VIEWS.gate = {
  title: "Gate",
  isOffered: DATA.gates.length > 0,
  needsNoResults: true,
  draw(main, state, changed) {
    if (!this.isOffered) {
      throw new Nothing(prose("No gate's result was given. To add one: `mxbench gate BASE --json > gate.json; mxbench report --gate gate.json`"));
    }
    const places = DATA.gates.map((_, i) => String(i));
    const gate = DATA.gates[new Menus(main, state, changed).pick("gate", "Result", places, { describe: (i) => gateName(DATA.gates[i]) })];
    const mark = ratioMarks(gate.rows.filter((row) => row.low), 1 + gate.threshold / 100);
    const number = (name) => [name[0].toUpperCase() + name.slice(1), (row) => row.text[name], "number"];
    const hasMemory = gate.rows.some((row) => row.ratio && /\.(gpu|host)_memory$/.test(row.text.benchmark));
    add(main, el("h2", {}, gate.headline), gate.context.map((line) => dim(line)), gate.date && dim(`It ended at ${gateDate(gate)}.`),
      table([
        ["Benchmark", ({ text }) => `${titleOf(text)} ${text.case}`, "name"],
        ["Verdict", verdictCell],
        ...["ratio", "95% interval"].map(number),
        ["", (row) => row.low && mark({ ...row, tone: toneOf(row.text.verdict) }), "mark"],
        ...["base", "head", "pairs", "threshold"].map(number),
      ], gate.rows),
      dim(DATA.pairing, ` The shaded band is the threshold of ${gate.threshold}%.`, hasMemory && " For memory, the interval is the whole range of the readings' ratios."),
      gate.notes.map((note) => el("p", {}, prose(note))),
      gate.explanations.map((why, i) => el("details", { class: "why", ...(i < 3 && { open: "" }) }, el("summary", {}, why.title), explanation(why))));
  },
};
