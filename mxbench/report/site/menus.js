// A view's menus, and what it says when the address asks for something that is not there.
"use strict";

// The keys that say what is shown. The others say how, and may change with the machine.
const SUBJECT_KEYS = ["family", "member", "kind", "benchmark", "case"];
const ALWAYS_SHOWN = ["setup", "family", "kind", "benchmark", "case", "across", "axis"]; // others only where they offer a choice
const KIND_ORDER = ["forward_backward", "forward", "time", "gpu_time", "cold_start", "gpu_memory", "host_memory", "energy"];
const ONLY_ON_A_CARD = ["gpu_time", "gpu_memory", "energy"];

// Thrown by a view that has nothing to show. Its content says why.
class Nothing {
  constructor(...content) {
    this.content = content;
  }
}

class Menus {
  // `changed` is the key of the menu that led here, if one did. Other values may then give way, since they were
  // chosen for something else. A link's never do.
  // `suits` tells whether the view can show anything of a list of series.
  constructor(main, state, changed, suits = (list) => list.some(hasNumber)) {
    Object.assign(this, { state, changed, suits, node: el("div", { class: "controls" }), summary: el("summary") });
    // On a phone the menus fold into one line, so that the answer is on the first screen.
    const isOpen = changed || !matchMedia("(max-width: 700px)").matches;
    this.folder = main.appendChild(el("details", { class: "menus", hidden: "", ...(isOpen && { open: "" }) }, this.summary, this.node));
  }

  // Adds a menu, and returns its value: the address's, or else the fallback.
  pick(key, label, options, { fallback = options[0], describe = (option) => option, missing } = {}) {
    const holds = !this.changed || (this.changed === "setup" && SUBJECT_KEYS.includes(key));
    if (!holds && !options.includes(this.state[key])) delete this.state[key];
    const value = this.state[key] ?? fallback;
    const isMissing = key in this.state && !options.includes(value);
    const menu = el("select", { name: key },
      isMissing && el("option", { value, disabled: "" }, "choose…"),
      options.map((option) => el("option", { value: option }, describe(option))));
    menu.value = value;
    menu.onchange = () => {
      go({ ...this.state, [key]: menu.value }, key);
      menu.value = value; // this page is kept as it was, for Back
    };
    if (options.length > (isMissing || ALWAYS_SHOWN.includes(key) ? 0 : 1)) {
      add(this.node, el("label", {}, label, menu));
      if (value && !isMissing) add(this.summary, this.summary.hasChildNodes() && " · ", describe(value));
      this.folder.hidden = false;
      this.folder.open ||= isMissing;
    }
    if (isMissing) throw missing?.() ?? new Nothing(`The link asks for “${value}” as the ${label.toLowerCase()}, and there is no such one here.`);
    if (SUBJECT_KEYS.includes(key) && value) this.state[key] = value;
    return value;
  }

  // Where the address names none, the first with something to show. That is the one with the newest commit.
  pickSetup({ key = "setup", label = "Machine", prefer = () => true } = {}) {
    const all = [...SETUPS.values()];
    const showing = (setup) => this.suits(this.wantedOf(setup));
    const fallback = SETUPS.get(this.state[key]) ?? all.find((setup) => prefer(setup) && showing(setup)) ?? all.find(showing) ?? all.find((setup) => setup.series.length) ?? all[0];
    const describe = (name) => joined([setupLabel(SETUPS.get(name)), SETUPS.get(name).gpu], ", ").join("");
    const missing = () => new Nothing(`There is no machine “${this.state[key]}” in these results.`, this.elsewhere(key));
    this.state[key] = this.pick(key, label, [...SETUPS.keys()], { fallback: fallback.name, describe, missing });
    return SETUPS.get(this.state[key]);
  }

  isWanted(series) {
    return SUBJECT_KEYS.every((key) => !this.state[key] || this.state[key] === series[key]);
  }

  wantedOf(setup) {
    return setup.series.filter((series) => this.isWanted(series));
  }

  // Links to the other machines that have this, or else to any that has something for this view.
  elsewhere(key = "setup") {
    const links = (setups, state) => joined(setups.slice(0, 5).map((setup) => link({ ...state, [key]: setup.name }, setupLabel(setup))), " or ");
    const all = [...SETUPS.values()];
    const others = all.filter((setup) => setup.name !== this.state[key] && this.suits(this.wantedOf(setup)));
    const subject = Object.fromEntries(["view", ...SUBJECT_KEYS].map((each) => [each, this.state[each]]));
    if (others.length) return [" See it on ", links(others, subject), "."];
    const suited = all.filter((setup) => this.suits(latestOf(setup)));
    return [" No other machine has it.", suited.length > 0 && [" This view has other results on ", links(suited, { view: this.state.view }), "."]];
  }

  // For results that are there, and of which this view can make nothing.
  unsuited(why) {
    const { setup, family, member, kind } = this.state;
    return new Nothing(`${why} `, link({ view: "ranking", setup, family, member, kind }, "Ranking"), " shows its values.", this.elsewhere());
  }

  notStored(setup, reasons = []) {
    const { family, member, kind, benchmark } = this.state;
    const what = [benchmark ?? (member || family), kind, this.state.case].filter(Boolean).join(" ") || "anything";
    if (setup.is_cpu && ONLY_ON_A_CARD.includes(kind ?? benchmark?.split(".").at(-1))) {
      return new Nothing(`${setupLabel(setup)} measured on the CPU, and ${what} needs a GPU.`, this.elsewhere());
    }
    const why = reasons.length ? [": ", joined(reasons.slice(0, 3).map(prose), "; ")] : "";
    return new Nothing(`${setupLabel(setup)} has no number for ${what}`, why, ".", this.elsewhere());
  }

  // A menu of one of the series' own keys. It opens on a value that has numbers, and that passes the tests of `prefer` in
  // turn. Returns the series that have it.
  narrow(setup, list, key, label, { order = inOrder, all, describe = (value) => value, prefer = hasNumber } = {}) {
    const values = unique(list.map((series) => series[key])).sort(order);
    const wanted = list.filter((series) => this.isWanted(series));
    const narrower = (found, test) => (found.some(test) ? found.filter(test) : found);
    const fallback = all ? "" : [hasNumber, prefer].flat().reduce(narrower, wanted.length ? wanted : list).map((series) => series[key]).sort(order)[0];
    const options = all && (values.length > 1 || this.state[key] === "") ? ["", ...values] : values;
    const value = this.pick(key, label, options, { fallback, describe: (v) => (v ? describe(v) : all), missing: () => this.notStored(setup) });
    return list.filter((series) => !value || series[key] === value);
  }

  // The menus of the views that show one machine's latest results. `everyKind` is before the choice of a series.
  pickLatest(main, prefer = hasNumber) {
    const setup = this.pickSetup();
    add(main, el("p", {}, deviceBadge(setup)));
    const suited = new Map([...Map.groupBy(this.state.family ? [] : latestOf(setup), (series) => series.family)].filter(([, own]) => this.suits(own)));
    const family = this.narrow(setup, latestOf(setup), "family", "Family", { prefer: [(series) => suited.has(series.family), prefer] });
    const describe = (member) => memberOf(family.find((series) => series.member === member));
    const everyKind = this.narrow(setup, family, "member", "Benchmark", { all: "all", describe });
    const list = this.narrow(setup, everyKind, "kind", "Series", { order: byKind, prefer });
    if (!list.some(hasNumber)) throw this.notStored(setup, unique(list.map((series) => series.note).filter(Boolean)));
    return { setup, list, everyKind };
  }

  // A menu of values to hold, such as "batch=64 layers=1". A link may hold any that some case has. Where they are all
  // that a case has besides `axis`, cases with further parameters are left out.
  pickHeld(label, list, options, { fallback = "", axis } = {}) {
    const passes = (held) => (series) => {
      const own = series.params.map(setting);
      return held.split(/ (?=[^\s=]+=)/).every((each) => !each || own.includes(each));
    };
    const asked = this.state.with;
    const linked = asked && list.some(passes(asked)) && !(this.changed && ` ${asked}`.includes(` ${axis}=`)) ? [asked] : [];
    const held = this.pick("with", label, unique(["", ...options, ...linked]), { fallback, describe: (text) => text || "any values" });
    const exact = list.filter(passes(held)).filter((series) => held && axis && caseOf(series, axis).length === held.length);
    return exact.length ? exact : list.filter(passes(held));
  }
}

function byKind(a, b) {
  const place = (kind) => (KIND_ORDER.includes(kind) ? KIND_ORDER.indexOf(kind) : KIND_ORDER.length);
  return place(a) - place(b) || inOrder(a, b);
}

// Each single value of a parameter that has few.
function singleSettings(list, without) {
  const values = (name) => unique(list.map((series) => valueOf(series, name)).filter(Boolean)).sort(inOrder);
  const names = varyingIn(list).filter((name) => name !== without && values(name).length <= 16);
  return names.flatMap((name) => values(name).map((value) => setting([name, value])));
}
