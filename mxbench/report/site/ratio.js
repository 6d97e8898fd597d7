// The ratio of two stored results, and how much it says.
"use strict";

const SAME_WITHIN = 1.05;

// A ratio as people say it: "1.94 times as fast", and never "0.515 faster".
function ratioInWords(ratio, of) {
  const [more, less] = [`${digits(ratio)} times as`, `${digits(100 * (1 - ratio))}%`];
  if (!isCost(of)) return (ratio > 1 ? `${more} high` : `${less} lower`) + (hasDirection(of) ? ` (${toneOfChange(ratio > 1, of)})` : "");
  if (of.unit === "seconds") return ratio > 1 ? `${more} slow` : `${digits(1 / ratio)} times as fast`;
  const what = of.unit === "bytes" ? "memory" : "energy";
  return ratio > 1 ? `${more} much ${what}` : `${less} less ${what}`;
}

// `other` over `base`. They differ only where their middle halves do not overlap, and neither was disturbed.
function judge(base, other) {
  if (!(base?.value > 0 && other?.value > 0) || base.unit !== other.unit) return null;
  const ratio = other.value / base.value;
  const [[baseLow, baseHigh], [otherLow, otherHigh]] = [base, other].map((side) => side.quartiles ?? [side.value, side.value]);
  const [low, high] = [otherLow / baseHigh, otherHigh / baseLow].map((bound) => (bound > 0 && bound < Infinity ? bound : ratio));
  const isNear = Math.max(ratio, 1 / ratio) <= SAME_WITHIN;
  // Two benchmarks with one unit may disagree on which way is better.
  const of = { unit: base.unit, direction: base.direction === other.direction ? base.direction : "unknown" };
  const found = { ratio, low, high, of, harm: harm(ratio, of) };
  const tie = (word) => ({ ...found, word, text: percent(ratio), remark: word, tone: "dim", isTie: true });
  if (low <= 1 && high >= 1 && Math.max(high, 1 / low) > SAME_WITHIN ** 2) return tie("too noisy to tell");
  if (isNear || (low <= 1 && high >= 1)) return tie("about the same");
  const hasOneSample = base.unit === "seconds" && !(base.quartiles && other.quartiles);
  const remark = base.disturbed || other.disturbed ? "but disturbed" : hasOneSample ? "from one sample" : "";
  const word = joined([changeInWords(ratio > 1, of), remark], ", ").join("");
  return { ...found, word, text: ratioInWords(ratio, of), remark, tone: remark ? "warning" : toneOfChange(ratio > 1, of) };
}

const directionNote = (list) => !list.every(hasDirection) && dim(whichIsBetter({}));
const ratioCell = (found) => found && el("span", { class: `ratio ${found.tone}` }, el("b", {}, found.text), found.remark && `, ${found.remark}`);

// A function that draws one of these ratios and its range, all on one logarithmic scale. `limit` shades a band about 1.
// One very wide range runs off the edge, and does not squeeze the rest.
function ratioMarks(all, limit = 1) {
  const near = (each) => [Math.max(each.low ?? each.ratio, each.ratio / 1.3), Math.min(each.high ?? each.ratio, each.ratio * 1.3)];
  const logs = [limit * 1.01, 1 / limit / 1.01, ...all.flatMap(near)].map(Math.log);
  const [least, most] = [logs.reduce((a, b) => Math.min(a, b)), logs.reduce((a, b) => Math.max(a, b))];
  const x = (ratio) => `${(4 + (92 * (Math.log(ratio) - least)) / (most - least)).toFixed(2)}%`;
  return ({ ratio, low, high, tone }) => svg("svg", { class: `marks ${tone}`, height: 18, "aria-hidden": true },
    svg("line", { class: "band", x1: x(1 / limit), x2: x(limit), y1: 9, y2: 9 }),
    svg("line", { class: "unity", x1: x(1), x2: x(1), y1: 0, y2: 18 }),
    low && svg("line", { class: "range", x1: x(low), x2: x(high), y1: 9, y2: 9 }),
    svg("circle", { cx: x(ratio), cy: 9, r: 4 }));
}
