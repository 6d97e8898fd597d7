// Building the page. Text reaches it only as text nodes, so it is never markup.
"use strict";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const el = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const add = (parent, ...children) => filled(parent, {}, children);

const unique = (items) => [...new Set(items)];
const code = (text) => el("code", {}, text);
const dim = (...text) => el("p", { class: "dim" }, text);
const joined = (items, separator) => items.filter(Boolean).flatMap((item, i) => (i ? [separator, item] : [item]));
const count = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;

// Messages are written for a terminal, with commands between backticks.
const prose = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? code(part) : part));

// The whole state of a view is in the address, so a link keeps it.
const address = (values) => `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value !== undefined))}`;
const link = (values, ...text) => el("a", { href: address(values) }, text);

// Its content is made when it is first opened.
function folded(summary, content) {
  const node = el("details", {}, el("summary", {}, summary));
  node.addEventListener("toggle", () => add(node, content()), { once: true });
  return node;
}

// Fills `parent` a page at a time. Returns the button that adds the next.
function paged(parent, items, draw, page) {
  const more = el("button", {}, "Show more");
  const fill = () => {
    const next = items.slice(parent.children.length, parent.children.length + page).map(draw);
    add(parent, next);
    if (more.matches(":focus")) filled(next[0], { tabindex: -1 }, []).focus();
    more.hidden = parent.children.length >= items.length;
  };
  more.onclick = fill;
  fill();
  return more;
}

// Each column is a heading, a function of the row, and perhaps a class: "number", "name" or "mark". One that is empty
// throughout is left out. On a phone a row wraps, and each cell carries its heading, unless the table `keepsColumns`.
function table(allColumns, rows, { page = 200, attributes = () => ({}), keepsColumns = false } = {}) {
  const isFilled = (content) => [content].flat(Infinity).some((part) => part || part === 0);
  const columns = allColumns.filter((column) => column && rows.some((row) => isFilled(column[1](row))));
  const cell = (row, [heading, value, kind = ""]) => el("td", { class: kind, "data-heading": heading }, value(row));
  const body = el("tbody");
  const more = paged(body, rows, (row) => el("tr", attributes(row), columns.map((column) => cell(row, column))), page);
  const head = el("thead", {}, el("tr", {}, columns.map(([heading, , kind = ""]) => el("th", { class: kind }, heading))));
  return el("div", { class: "scroll" }, el("table", keepsColumns ? { class: "columns" } : {}, head, body), more);
}

// Where a regression's time went. The first column of each table holds names.
function explanation({ lines, tables }) {
  const columns = (row) => Object.keys(row).map((name, i) => [name, (each) => each[name], i ? "number" : "name"]);
  return [
    lines.map((line) => el("p", {}, prose(line))),
    tables.map((rows) => table(columns(rows[0]), rows, { keepsColumns: true })),
    tables.length > 0 && dim(DATA.profile_caveat),
  ];
}
