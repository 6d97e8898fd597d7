// Draws the view that the address names. <main data-view> is set once it is complete.
"use strict";

const search = document.querySelector("input[type=search]");

async function show() {
  const name = Object.hasOwn(VIEWS, state().view ?? "") ? state().view : "overview";
  const view = VIEWS[name];
  document.title = `${view.title} · mxbench`;
  document.querySelector("nav").replaceChildren(...Object.entries(VIEWS).map(([key, { title }]) => {
    const href = address({ view: key, ...(state().setup && { setup: state().setup }) });
    return el("a", { href, ...(key === name && { "aria-current": "page" }) }, title);
  }));
  if (document.activeElement !== search) search.value = state().q ?? "";

  for (const node of document.querySelectorAll(".js-plotly-plot")) Plotly.purge(node);
  const focused = document.activeElement?.matches("select") && document.activeElement.name;
  const main = el("main", {}, el("h1", {}, view.title));
  document.querySelector("main").replaceWith(main);
  try {
    if (DATA.setups.length || view.needsNoResults) {
      const drawing = view.draw(main);
      if (focused) main.querySelector(`select[name=${focused}]`)?.focus();
      await drawing;
    } else {
      main.append(dim("There are no results yet. Measure some with ", el("code", {}, "make bench"), " or ",
        el("code", {}, "mxbench run"), ", then run ", el("code", {}, "mxbench report"), " again."));
      main.append(...DATA.problems.map((problem) => el("p", { class: "warning" }, problem)));
    }
  } catch (error) {
    main.append(el("p", { class: "failed" }, `This view could not be drawn: ${error.message}`));
    console.error(error);
  }
  main.dataset.view = name;
}

search.form.onsubmit = (event) => event.preventDefault();
search.oninput = () => {
  const target = address({ view: "results", q: search.value });
  if (state().view === "results") location.replace(target); // one step back leaves the search
  else location.hash = target;
};
addEventListener("hashchange", show);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", show);
show();
