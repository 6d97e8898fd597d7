// Numbers as people read them.
"use strict";

const SCALES = {
  seconds: [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]],
  bytes: [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
  joules: [[1, "J"], [1e-3, "mJ"], [1e-6, "µJ"]],
};
// A track_* benchmark names its own unit.
const scalesOf = (unit) => (Object.hasOwn(SCALES, unit) ? SCALES[unit] : [[1, unit]]);
const scaleFor = (value, unit) => scalesOf(unit).find(([size]) => Math.abs(value) >= size) ?? scalesOf(unit).at(-1);
const digits = (value) => (Math.abs(value) >= 999.5 ? Math.round(value).toLocaleString("en") : value.toPrecision(3));
// Past tenfold, a percentage is hard to read, or rounds to −100%.
const percent = (ratio) => (ratio > 10 ? `up ${digits(ratio)}-fold` : ratio < 0.1 ? `down ${digits(1 / ratio)}-fold`
  : `${ratio >= 1 ? "+" : "−"}${Math.abs(100 * (ratio - 1)).toFixed(1)}%`);
const plusMinus = (share) => `±${(100 * share).toFixed(1)}%`;
const day = (milliseconds) => new Date(milliseconds).toISOString().slice(0, 10);
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

function readable(value, unit) {
  const [size, symbol] = scaleFor(value, unit);
  return `${digits(value / size)} ${symbol}`;
}

const shown = (point, unit) => (point.value === null ? point.status : readable(point.value, unit));
const spread = ({ quartiles, value }) => (quartiles && value ? plusMinus((quartiles[1] - quartiles[0]) / 2 / Math.abs(value)) : "");

// These take a series, a move or a gate's row: anything with a `unit` and a `direction`.
const hasDirection = ({ direction }) => direction === "lower" || direction === "higher";
const toneOfChange = (rises, of) => (!hasDirection(of) ? "changed" : rises === (of.direction === "lower") ? "worse" : "better");
const whichIsBetter = (of) => (hasDirection(of) ? `${of.direction === "lower" ? "Lower" : "Higher"} is better.` : `To have a change judged, ${DATA.declare}.`);

// How much worse a ratio is, for sorting. With no known direction, that is how far it lies from 1.
const harm = (ratio, { direction }) => (direction === "lower" ? ratio : direction === "higher" ? 1 / ratio : Math.max(ratio, 1 / ratio));

const COST_WORDS = { seconds: ["faster", "slower"], bytes: ["less memory", "more memory"], joules: ["less energy", "more energy"] };
const isCost = ({ unit, direction }) => direction === "lower" && Object.hasOwn(COST_WORDS, unit);
const movement = (rises, of) => (isCost(of) ? COST_WORDS[of.unit] : ["lower", "higher"])[Number(rises)];
const changeInWords = (rises, of) => movement(rises, of) + (hasDirection(of) && !isCost(of) ? ` (${toneOfChange(rises, of)})` : "");
