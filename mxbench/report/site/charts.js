// Plotly in the page's colours. It is large, so it loads only when a view draws.
"use strict";

const PALETTE = ["#3b82d6", "#e8792b", "#2fa565", "#c353c9", "#d9a514", "#1fb0bd", "#e0525d", "#8b7ae0"];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Plotly reads a subset of HTML in every label, links included.
const label = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const lines = (...texts) => texts.filter(Boolean).map(label).join("<br>");

// Ticks at 1, 2 and 5 times the powers of ten, written out in full.
function logAxis(title, values) {
  const [low, high] = [Math.min(...values) / 1.5, Math.max(...values) * 1.3];
  const steps = high / low > 300 ? [1] : high / low > 6 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const ticks = Array.from({ length: 16 }, (_, i) => steps.map((step) => Number(`${step}e${i - 6}`))).flat();
  const range = [low, high].map(Math.log10);
  return { type: "log", title: { text: title }, range, tickvals: ticks, ticktext: ticks.map(String) };
}

async function chart(parent, traces, { xaxis, yaxis, ...layout }) {
  const node = parent.appendChild(el("div", { class: "chart" }));
  await loadScript("plotly.min.js");
  if (!node.isConnected) return; // the reader has moved on
  const axis = { gridcolor: colour("line"), linecolor: colour("line"), zeroline: false, automargin: true };
  await Plotly.newPlot(node, traces, {
    height: 400,
    margin: { t: 10, r: 10, b: 10, l: 10 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: colour("text"), family: "system-ui, sans-serif" },
    colorway: PALETTE,
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "closest",
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...layout,
  }, { responsive: true, displayModeBar: false });
}

// A row for each name. On a phone, names wrap so that the marks keep some room.
function rowsLayout(names, rowHeight = 30) {
  const narrow = innerWidth < 700;
  const wrap = (name) => lines(...(narrow ? name.match(/\S.{0,25}(?=\s|$)|\S+/g) ?? [] : [name]));
  const ticktext = names.map(wrap);
  const tallest = Math.max(1, ...ticktext.map((text) => text.split("<br>").length));
  const tickfont = { size: narrow ? 10 : 12 };
  return {
    height: 110 + names.length * Math.max(rowHeight, 14 * tallest + 8),
    yaxis: { tickvals: names.map((_, i) => i), ticktext, tickfont, range: [names.length - 0.5, -0.5] },
  };
}
