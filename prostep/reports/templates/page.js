const BATCH = 50;
const form = document.querySelector("form");
const list = document.getElementById("results");
const more = document.getElementById("more");
const stored = [...document.querySelectorAll("script[data-status]")];
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
let matching = [];

function filter() {
  const [status, run] = [form.status.value, form.run.value];
  const words = fold(form.words.value).split(/\s+/).filter(Boolean);
  matching = stored.filter(
    (item) =>
      (!status || item.dataset.status === status) &&
      (!run || item.dataset.run === run) &&
      words.every((word) => (item.folded ??= fold(item.dataset.words)).includes(word)),
  );
  form.count.value = `${matching.length.toLocaleString("en")} of ${stored.length.toLocaleString("en")}`;
  list.replaceChildren();
  extend();
}

function extend() {
  const next = matching.slice(list.childElementCount, list.childElementCount + BATCH);
  list.insertAdjacentHTML("beforeend", next.map((item) => item.textContent).join(""));
  more.hidden = list.childElementCount === matching.length;
}

function move(by) {
  const at = [...list.children].indexOf(document.activeElement.closest(".result"));
  if (at + by === list.childElementCount) extend();
  list.children[at + by]?.firstElementChild.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const down = () => move(1);
  const up = () => move(-1);
  const actions =
    event.target === form.words
      ? { Enter: down, ArrowDown: down }
      : { "/": () => form.words.select(), j: down, k: up };
  if (actions[event.key]) {
    event.preventDefault();
    actions[event.key]();
  }
});
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => {
  const first = list.childElementCount;
  extend();
  list.children[first].firstElementChild.focus();
});

filter();
list.firstElementChild.open = true;
