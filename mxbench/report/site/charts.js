// Plotly in the page's colours.
"use strict";

const PALETTE = ["#3b82d6", "#e8792b", "#2fa565", "#c353c9", "#d9a514", "#1fb0bd", "#e0525d", "#8b7ae0"];
const SAVED_WIDTH = 1000;
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const isPhone = () => matchMedia("(max-width: 700px), (any-pointer: coarse)").matches;

// Plotly reads a subset of HTML in every label, links included.
const label = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
// Breaks a text into lines of about this many characters.
const lines = (text, width) => String(text).match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, "gu")) ?? [];

// A logarithmic axis with its numbers written out in full. Without `ticks`, they are round multiples of the powers of
// ten. Of those that would overprint in `room` pixels, some are left out.
function logAxis(title, values, { ticks, room, isUpright = false }) {
  const [low, high] = [Math.min(...values) / 1.3, Math.max(...values) * 1.3];
  const multiples = high / low > 300 ? [1] : high / low > 6 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const round = Array.from({ length: 30 }, (_, i) => multiples.map((multiple) => Number(`${multiple}e${i - 12}`))).flat();
  const pixels = (tick) => (room * Math.log(tick / low)) / Math.log(high / low);
  const reach = (tick) => (isUpright ? 9 : 4.5 * String(tick).length + 4);
  const kept = [];
  for (const tick of (ticks ?? round).filter((each) => each >= low && each <= high).toSorted((a, b) => a - b)) {
    if (!kept.length || pixels(tick) - pixels(kept.at(-1)) >= reach(tick) + reach(kept.at(-1))) kept.push(tick);
  }
  return { type: "log", title: { text: label(title) }, range: [low, high].map(Math.log10), tickvals: kept, ticktext: kept.map(String), tickangle: 0 };
}

// A saved chart leaves its page, so it says itself what it shows, and where that was measured.
async function saveChart(node, format, { title, setup }) {
  const heading = lines(joined([DATA.project, title], ": ").join(""), 90).map((line) => `<b>${label(line)}</b>`);
  const where = lines(`${setupLabel(setup)} · ${deviceOf(setup)}`, 100).map(label);
  const top = 22 * (heading.length + where.length) + 20;
  const layout = {
    ...node.layout,
    title: { text: [...heading, ...where].join("<br>"), font: { size: 15 }, x: 0.02, xanchor: "left", y: 1, yanchor: "top", pad: { t: 24 } },
    legend: { orientation: "v", x: 1.02, y: 1, yanchor: "top" },
    margin: { t: top, r: 20, b: 20, l: 20 },
    paper_bgcolor: colour("page"),
  };
  const size = { width: SAVED_WIDTH, height: node.clientHeight + top + 60, scale: format === "png" ? 2 : 1 };
  const url = await Plotly.toImage({ data: node.data, layout }, { format, ...size });
  download(url, `${title.replace(/[^\p{L}\p{N}.=]+/gu, "-").replace(/^[-.]+|-$/g, "").slice(0, 100)}.${format}`);
}

// A trace's `customdata` are places in `items`. The one that is pointed at is described under the chart, where a
// narrow screen cannot cut it off. On a phone nothing zooms, so that a swipe scrolls the page.
async function chart(parent, traces, { xaxis, yaxis, height = isPhone() ? 340 : 400, ...layout }, { items, describe, first, title, setup }) {
  const node = el("div", { class: "chart", style: `height: ${height}px` });
  const hint = isPhone() ? "Tap a point for its value." : "Point for a value. Drag to zoom, and double-click to undo that.";
  const readout = el("p", { class: "readout", "aria-live": "polite" }, first ? describe(first) : el("span", { class: "dim" }, hint));
  const buttons = ["png", "svg"].map((format) => {
    const button = el("button", {}, `Save as ${format.toUpperCase()}`);
    button.onclick = () => saveChart(node, format, { title, setup });
    return button;
  });
  await loadScript("plotly.min.js");
  add(parent, node, readout, el("p", { class: "saving" }, buttons));
  const axis = { gridcolor: colour("line"), linecolor: colour("line"), zeroline: false, automargin: true, fixedrange: isPhone() };
  await Plotly.newPlot(node, traces.map((trace) => ({ hoverinfo: trace.customdata ? "none" : "skip", ...trace })), {
    margin: { t: 10, r: 10, b: 10, l: 10 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: colour("text"), family: "system-ui, sans-serif" },
    colorway: PALETTE,
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    hoverdistance: 60,
    dragmode: isPhone() ? false : "zoom",
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...layout,
  }, { responsive: true, displayModeBar: false, showTips: false, doubleClick: "reset" });
  const read = ({ points }) => readout.replaceChildren(el("span", {}, describe(items[points[0].customdata])));
  node.on("plotly_hover", read).on("plotly_click", read);
}
