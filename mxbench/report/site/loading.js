// What is large loads only when it is needed: from the dashboard's folder, or from within a single file.
"use strict";

const packed = (path) => document.getElementById(path);

function unpacked(path) {
  const text = atob(packed(path).textContent);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

const loading = new Map();
function loadScript(path) {
  const fromWithin = async () => document.head.append(el("script", {}, await unpacked(path).text()));
  const fromTheFolder = () => new Promise((resolve, reject) => {
    const script = el("script", { src: `mxbench/${path}` });
    script.onload = resolve;
    script.onerror = () => {
      loading.delete(path);
      reject(new Error(`mxbench/${path} did not load. Check the connection, and that the whole folder was copied.`));
    };
    document.head.append(script);
  });
  if (!loading.has(path)) loading.set(path, packed(path) ? fromWithin() : fromTheFolder());
  return loading.get(path);
}

// A single file's policy lets no history run as a script, so there the JSON is taken out of it.
async function pointsOf(series) {
  const path = `history/${series.id}.js`;
  if (packed(path)) return JSON.parse(JSON.parse((await unpacked(path).text()).match(/JSON\.parse\((.*)\);/)[1]));
  await loadScript(path);
  return DATA.history[series.id];
}

function download(url, name) {
  el("a", { href: url, download: name }).click();
}

if (packed("results.csv")) {
  const anchor = document.querySelector("header a[download]");
  anchor.onclick = async (event) => {
    event.preventDefault();
    download(URL.createObjectURL(await unpacked("results.csv").blob()), anchor.download);
  };
}
