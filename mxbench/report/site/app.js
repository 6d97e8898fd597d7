// Draws the view that the address names, and keeps the reader's place. <main data-view> is set once it is complete.
"use strict";

const MOST_KEPT = 20;
const search = document.querySelector("input[type=search]");
const tabs = new Map(Object.entries(VIEWS).filter(([, view]) => view.isOffered ?? true).map(([name, view]) => [name, el("a", {}, view.title)]));
const kept = new Map(); // pages as the reader left them, by their entry in the browser's history
let current = null;
let changedMenu = null;

const notice = (nothing) => el("div", { class: "notice nothing" }, nothing.content);

function go(state, menu) {
  changedMenu = menu;
  location.hash = address(state);
}

// The machine and the family go along from view to view.
function carried({ setup, family }) {
  return { setup: SETUPS.has(setup) ? setup : undefined, family: DATA.series.some((series) => series.family === family) ? family : undefined };
}

function updateHeader({ state, name }) {
  document.title = unique([VIEWS[name]?.title ?? "No such view", DATA.project || "mxbench", "mxbench"]).join(" · ");
  for (const [view, tab] of tabs) {
    tab.href = address({ view, ...carried(state) });
    tab.ariaCurrent = view === name ? "page" : null;
  }
  if (name !== "results" || document.activeElement !== search) search.value = state.q ?? "";
}

async function draw(page, changed) {
  const { main, state, name } = page;
  try {
    if (!Object.hasOwn(VIEWS, name)) throw new Nothing(`There is no view “${name}”.`);
    if (!DATA.setups.length && !VIEWS[name].needsNoResults) {
      add(main, DATA.problems.map((problem) => el("p", { class: "warning" }, prose(problem))));
      throw new Nothing(prose("There are no results yet. Measure some with `mxbench run`, then run `mxbench report` again."));
    }
    await VIEWS[name].draw(main, state, changed);
  } catch (error) {
    if (error instanceof Nothing) return add(main, notice(error));
    kept.delete(page.id);
    const again = el("button", {}, "Try again");
    again.onclick = show;
    main.querySelector("h1").after(el("p", { class: "notice failed" }, `This view could not be drawn: ${error.message} `, again));
  }
}

function forget(page) {
  for (const node of page.main.querySelectorAll(".js-plotly-plot")) Plotly.purge(node);
  kept.delete(page.id);
}

function restore(page) {
  for (const node of page.main.querySelectorAll(".js-plotly-plot")) Plotly.Plots.resize(node);
  updateHeader(page);
  page.focused?.focus({ preventScroll: true });
  scrollTo(0, page.scroll);
}

async function show() {
  const focused = document.activeElement;
  const changed = changedMenu;
  changedMenu = null;
  if (current) Object.assign(current, { scroll: scrollY, focused });
  const { id = crypto.getRandomValues(new Uint32Array(2)).join(), scroll } = history.state ?? {};
  const state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const name = state.view ?? "overview";
  const wasKept = kept.has(id);
  const page = kept.get(id) ?? { id, state, name, main: el("main", {}, el("h1", { tabindex: -1 }, VIEWS[name]?.title ?? "No such view")) };
  const hadFocusInside = current?.main.contains(focused);
  current = page;
  document.querySelector("main").replaceWith(page.main);
  if (wasKept) return restore(page);

  kept.set(id, page);
  if (kept.size > MOST_KEPT) forget(kept.values().next().value);
  const drawing = draw(page, changed);
  // The menus are drawn at once, and have by now settled what the address should say.
  history.replaceState({ id }, "", address(state));
  updateHeader(page);
  if (hadFocusInside) (page.main.querySelector(`select[name=${changed}]`) ?? page.main.querySelector("h1")).focus({ preventScroll: true });
  if (!changed) scrollTo(0, 0);
  await drawing;
  if (scroll && page === current) scrollTo(0, scroll);
  page.main.dataset.view = name;
}

search.form.onsubmit = (event) => event.preventDefault();
search.oninput = () => {
  const target = address({ view: "results", q: search.value, ...carried(current.state) });
  if (current.name !== "results") return void (location.hash = target);
  forget(current);
  history.replaceState(null, "", target); // so that one step back leaves the search
  show();
};
history.scrollRestoration = "manual";
addEventListener("hashchange", show);
addEventListener("beforeunload", () => history.replaceState({ ...history.state, scroll: scrollY }, ""));
for (const query of ["(prefers-color-scheme: dark)", "(max-width: 700px)"]) {
  matchMedia(query).addEventListener("change", () => {
    history.replaceState({ scroll: scrollY }, "");
    [...kept.values()].forEach(forget);
    show();
  });
}
const brand = document.querySelector(".brand");
brand.textContent = DATA.project || "mxbench";
if (DATA.project_url) filled(brand, { href: DATA.project_url, rel: "noreferrer" }, []);
add(document.querySelector("nav"), [...tabs.values()]);
show();
