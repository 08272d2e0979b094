"use strict";
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = document.querySelector("form");
const { q: search, schemas, show, owner } = form.elements;
const subjects = all(".subject").map((row) => ({ row, id: row.lastElementChild.id, words: row.dataset.words.toLowerCase() }));
const workloads = all(".workload").map((row) => ({ row, name: row.firstChild.textContent.toLowerCase(), ids: all("a", row).map((a) => a.getAttribute("href").slice(1)) }));
const breaks = all(".break");
let breaksShown = 3;

const tally = (shown, total) => (shown === total ? total : `${shown} of ${total}`);
const chosen = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
const schemaText = (subject) => (subject.text ??= all(".schema", subject.row).map((pre) => pre.textContent).join("\n").toLowerCase());

// Shows the subjects that pass the filters and have every word of the search, with their breaks and workloads.
function filter() {
  const wanted = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const [kind, team, deep] = [show.value, owner.value, schemas.checked];
  const shown = new Set();
  for (const subject of subjects) {
    const { row, id, words } = subject;
    const passes = (!kind || kind in row.dataset) && (!team || team === row.dataset.owner);
    if (passes && wanted.every((word) => words.includes(word) || (deep && schemaText(subject).includes(word)))) shown.add(id);
    row.toggleAttribute("hidden", !shown.has(id));
  }
  byId("subjects-count").textContent = tally(shown.size, subjects.length);
  byId("no-subjects").hidden = shown.size > 0;
  byId("filtered").hidden = shown.size === subjects.length;
  byId("filtered").textContent = `Only ${shown.size} of ${subjects.length} subjects are shown, by the filter ${chosen()}.`;

  // Words that name workloads ask for those, and not for all that share a subject with them.
  const named = new Set(workloads.filter(({ name }) => wanted.some((word) => name.includes(word))));
  for (const one of workloads) one.row.toggleAttribute("hidden", !one.ids.some((id) => shown.has(id)) || (named.size > 0 && !named.has(one)));
  byId("workloads-count").textContent = tally(workloads.filter(({ row }) => !row.hidden).length, workloads.length);

  if (breaks.length === 0) return;
  let count = 0;
  for (const row of breaks) {
    row.toggleAttribute("hidden", !shown.has(row.dataset.subject));
    row.classList.toggle("folded", !row.hidden && ++count > breaksShown);
  }
  byId("now").hidden = count === 0;
  byId("now-count").textContent = tally(count, breaks.length);
  byId("more").hidden = count <= breaksShown;
  byId("more").textContent = `Show all ${count}`;
}

// The address holds the filters, so that a link can pass them on.
function onInput() {
  filter();
  history.replaceState(null, "", `#?${chosen()}`);
}

function choose(query) {
  const values = new URLSearchParams(query);
  for (const field of [search, show, owner]) field.value = values.get(field.name) ?? "";
  for (const list of [show, owner]) list.selectedIndex = Math.max(list.selectedIndex, 0);
  schemas.checked = values.has("schemas");
  filter();
}

// Follows an address: sets its filters, or opens its target even if a filter had hidden it, and takes the focus there.
function follow(hash, block) {
  if (hash.startsWith("#?")) return choose(hash.slice(1));
  // A subject's row stands in for a version or a finding that the page does not have.
  const target = byId(hash.slice(1)) ?? byId(hash.slice(1).replace(/_[vr]\d+(w\d+)?$/, ""));
  if (!target?.closest(".list")) return;
  if (target.closest("[hidden]")) choose("");
  for (let outer = target.closest("details"); outer; outer = outer.parentElement.closest("details")) outer.open = true;
  const whole = target.matches(".version, .workload") ? target : target.parentElement;
  if (hash.includes("_v")) whole.querySelector(".change")?.toggleAttribute("open", true);
  whole.querySelector("summary, a").focus({ preventScroll: true });
  whole.scrollIntoView({ block });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const from = event.target;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && from !== search) {
    search.select();
    search.focus();
  } else if (event.key === "Escape") {
    form.reset();
    onInput();
  } else if (step && (from === search || from.matches(".subject > summary"))) {
    const stops = [search, ...all(".subject:not([hidden]) > summary")];
    stops[stops.indexOf(from) + step]?.focus();
  } else {
    return;
  }
  event.preventDefault();
}

function onClick(event) {
  const link = event.target.closest("main a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hash !== location.hash) history.pushState(null, "", link.hash);
  // A cell of a matrix should stay in sight beside its finding.
  follow(link.hash, link.closest(".matrix") ? "nearest" : "start");
}

function showAllBreaks() {
  const next = document.querySelector(".folded a");
  breaksShown = Infinity;
  filter();
  next.focus();
}

for (const option of show.options) {
  if (option.value) option.text += ` (${subjects.filter(({ row }) => option.value in row.dataset).length})`;
}
form.addEventListener("input", onInput);
form.addEventListener("submit", (event) => event.preventDefault());
byId("more")?.addEventListener("click", showAllBreaks);
document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
window.addEventListener("hashchange", () => follow(location.hash, "start"));
window.addEventListener("load", () => follow(location.hash, "start"));
form.hidden = false;
filter();
