"use strict";
const search = document.getElementById("search");
const show = document.getElementById("show");
const indexed = (selector, words) => [...document.querySelectorAll(selector)].map((row) => ({ row, words: words(row).toLowerCase() }));
const subjects = indexed(".subject", (row) => row.dataset.words);
const workloads = indexed(".workload", (row) => row.textContent);

// Hides the rows that lack a word of the search or fail the test, and counts the others.
function narrow(items, counter, test) {
  const wanted = search.value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const { row, words } of items) {
    row.hidden = !(test(row) && wanted.every((word) => words.includes(word)));
    if (!row.hidden) shown++;
  }
  document.getElementById(counter).textContent = shown === items.length ? shown : `${shown} of ${items.length}`;
  return shown;
}

function filter() {
  document.getElementById("no-subjects").hidden = narrow(subjects, "subjects-count", (row) => !show.value || show.value in row.dataset) > 0;
  narrow(workloads, "workloads-count", () => true);
}

// Opens what a link points at, even if the search had hidden it, and takes the focus there.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  const nearest = target?.closest("details");
  if (!nearest) return;
  if (target.closest("[hidden]")) {
    search.value = show.value = "";
    filter();
  }
  for (let outer = nearest; outer; outer = outer.parentElement.closest("details")) outer.open = true;
  nearest.querySelector("summary").focus({ preventScroll: true });
  nearest.scrollIntoView({ block: "nearest" });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const from = event.target;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && from !== search) {
    search.select();
    search.focus();
  } else if (event.key === "Escape") {
    search.value = show.value = "";
    filter();
  } else if (step && (from === search || from.matches(".subject > summary"))) {
    const stops = [search, ...document.querySelectorAll(".subject:not([hidden]) > summary")];
    stops[stops.indexOf(from) + step]?.focus();
  } else {
    return;
  }
  event.preventDefault();
}

// A browser would scroll a link's target to the top, and the cell that was chosen out of sight.
function onClick(event) {
  const hash = event.target.closest("main a")?.hash;
  if (!hash || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (hash !== location.hash) history.pushState(null, "", hash);
  reveal(hash);
}

search.addEventListener("input", filter);
show.addEventListener("change", filter);
document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
window.addEventListener("hashchange", () => reveal(location.hash));
window.addEventListener("load", () => reveal(location.hash));
search.parentElement.hidden = false;
filter();
