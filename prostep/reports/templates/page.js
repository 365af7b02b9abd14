const BATCH = 50;
const FILTERS = ["words", "outcome", "status", "run"];
// What Unicode does not decompose into a plain letter and a mark, and the punctuation that editors curl.
const PLAIN = {
  ł: "l", ø: "o", đ: "d", ð: "d", ħ: "h", ŧ: "t", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th", ς: "σ",
  "‘": "'", "’": "'", "ʼ": "'", "′": "'", "‐": "-", "‒": "-", "–": "-", "—": "-", "−": "-",
};
const form = document.querySelector("form");
const [list, earlier, more, none] = ["results", "earlier", "more", "none"].map((id) => document.getElementById(id));
const stored = [...document.querySelectorAll("script[data-runs]")];
// Only matching[first] up to matching[last] are in the document, so a long page stays quick.
let [matching, first, last, applied] = [[], 0, 0, null];

const fold = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{M}\p{Cf}"“”„«»*`]/gu, "")
    .replace(/[^\0-\x7f]/g, (letter) => PLAIN[letter] ?? letter);

/** Return the address of the present filters, and of the element with the id `at`. */
function address(at) {
  const pairs = [...FILTERS.map((name) => [name, form[name].value]), ["at", at]];
  return `#${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}

function filter() {
  const [outcome, status, run] = [form.outcome.value, form.status.value, form.run.selectedIndex];
  const words = fold(form.words.value).split(/\s+/).filter(Boolean);
  const mark = ["right", "wrong"].includes(outcome) ? outcome : "";
  const fits = (text, place) => {
    const [itsStatus, itsMark] = text.split(":");
    return (!run || run === place + 1) && (!status || status === itsStatus) && (!mark || mark === itsMark);
  };
  matching = stored.filter(
    (item) =>
      (!outcome || item.dataset.outcomes.includes(outcome)) &&
      item.dataset.runs.split(" ").some(fits) &&
      words.every((word) => (item.folded ??= fold(item.dataset.words)).includes(word)),
  );
  applied = address();
  form.count.value = `${matching.length.toLocaleString("en")} of ${stored.length.toLocaleString("en")}`;
  none.hidden = matching.length > 0;
  startAt(0);
}

function startAt(position) {
  first = last = position;
  list.replaceChildren();
  extend(1);
}

/** Add a batch of cards after those that are shown, or before them if `direction` is negative. */
function extend(direction) {
  const [from, to] = direction > 0 ? [last, Math.min(matching.length, last + BATCH)] : [Math.max(0, first - BATCH), first];
  const html = matching.slice(from, to).map((item) => item.textContent);
  list.insertAdjacentHTML(direction > 0 ? "beforeend" : "afterbegin", html.join(""));
  [first, last] = [Math.min(first, from), Math.max(last, to)];
  [earlier.hidden, more.hidden] = [first === 0, last === matching.length];
}

/** Show and open the card, the steps, the passage or the sentence with this id. */
function reveal(id) {
  const item = stored[/^r(\d+)/.exec(id)?.[1] - 1];
  if (!item) return;
  if (!matching.includes(item)) {
    form.reset();
    filter();
  }
  const position = matching.indexOf(item);
  if (position < first || position >= last) startAt(position - (position % BATCH));
  const target = document.getElementById(id) ?? list.children[position - first];
  for (let box = target.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
  list.querySelector(".target")?.classList.remove("target");
  if (target.closest(".passage")) {
    target.classList.add("target");
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: target.offsetHeight > innerHeight / 2 ? "start" : "center" });
  } else {
    if (target.matches(".result")) target.querySelectorAll(".trace").forEach((trace) => (trace.open = true));
    target.querySelector("summary").focus({ preventScroll: true });
    target.closest(".result").scrollIntoView();
  }
}

/** Make the page agree with its address. A link's own address is a bare id. */
function restore() {
  const hash = location.hash.slice(1);
  const given = new URLSearchParams(hash.includes("=") ? hash : { at: hash });
  for (const name of FILTERS) {
    form[name].value = given.get(name) ?? "";
    if (form[name].selectedIndex < 0) form[name].value = "";
  }
  if (address() !== applied) filter();
  reveal(given.get("at"));
}

function focusOn(position) {
  if (position < 0 || position >= matching.length) return;
  if (position < first || position >= last) extend(position - first);
  list.children[position - first].querySelector("summary").focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const at = [...list.children].indexOf(document.activeElement.closest(".result"));
  const down = () => focusOn(first + at + 1);
  const up = () => at >= 0 && focusOn(first + at - 1);
  const actions =
    event.target === form.words
      ? { Enter: down, ArrowDown: down }
      : { "/": () => form.words.select(), j: down, k: up };
  if (actions[event.key]) {
    event.preventDefault();
    actions[event.key]();
  }
});
list.addEventListener("click", (event) => {
  const [link, trace] = [event.target.closest("a"), event.target.closest(".trace > summary")?.parentElement];
  if (trace) history.replaceState(null, "", address(trace.open ? "" : trace.id));
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", address(link.hash.slice(1)));
  reveal(link.hash.slice(1));
});
form.addEventListener("input", () => {
  filter();
  history.replaceState(null, "", applied);
});
form.addEventListener("submit", (event) => event.preventDefault());
earlier.addEventListener("click", () => focusOn(first - 1));
more.addEventListener("click", () => focusOn(last));
window.addEventListener("hashchange", restore);

// The browser would scroll to where it was before a reload, when other cards may have been shown.
if (/\br\d/.test(location.hash)) window.addEventListener("pageshow", () => setTimeout(restore), { once: true });
restore();
if (!location.hash && !list.querySelector(".scored")) list.querySelector(".trace").open = true;
else if (location.hash.includes("=") && !location.hash.includes("at=")) form.scrollIntoView({ block: "nearest" });
