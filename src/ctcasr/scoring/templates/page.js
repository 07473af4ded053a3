"use strict";
const PAGE = 25;
const COLUMNS = 1000;
const RIGHT_TO_LEFT = /^[^\p{L}]*[\u0590-\u08ff]/u;
const { kinds, systems } = JSON.parse(document.getElementById("data").textContent);
const form = document.querySelector("form");
const fields = form.elements;
const list = document.getElementById("utterances");
const more = document.getElementById("more");
let found = [];

for (const system of systems) {
  let total = 0;
  system.firstError = system.errors.map((count) => (total += count) - count);
  system.places = new Map(system.ids.map((id, place) => [id, place]));
}
kinds.forEach((label, kind) => fields.kind.add(new Option(label, kind)));
// A group's option has "=" before its value, so that the group of empty cells differs from "Any".
const groupFields = systems[0].groups.map((values, number) => {
  const field = fields[`group-${number}`];
  new Set(values).forEach((value) => field.add(new Option(value || "(empty)", `=${value}`)));
  return field;
});

// Strings are appended as text nodes, so a transcript is never read as markup.
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function* columns(system, place) {
  const [said, heard] = [system.references[place], system.hypotheses[place]].map((text) => (text ? text.split(" ") : []));
  let i = 0;
  let j = 0;
  for (let count = 0; count < system.errors[place]; count++) {
    const at = system.firstError[place] + count;
    while (i < system.positions[at]) yield [said[i++], heard[j++], ""];
    const mark = system.marks[at];
    yield [mark === "I" ? "" : said[i++], mark === "D" ? "" : heard[j++], mark, system.kinds[at]];
  }
  while (i < said.length) yield [said[i++], heard[j++], ""];
}

function column([said, heard, mark, kind]) {
  const node = element("div", mark, element("bdi", "", said), element("bdi", "", heard));
  if (mark) node.title = kinds[kind];
  if (kind === fields.kind.value) node.classList.add("chosen");
  return node;
}

function alignment(system, number, place) {
  const words = element("div", `words system-${number % 6}`);
  if (RIGHT_TO_LEFT.test(system.references[place])) words.dir = "rtl";
  if (systems.length > 1) words.append(element("span", "key", `#${number + 1}`));
  const rest = [...columns(system, place)];
  const button = element("button", "", "Show more words");
  button.onclick = () => {
    button.remove();
    words.append(...rest.splice(0, COLUMNS).map(column), ...(rest.length ? [button] : []));
  };
  button.click();
  return words;
}

function utterance(id) {
  const shown = systems
    .map((system, number) => [system, number, system.places.get(id)])
    .filter(([, , place]) => place !== undefined);
  const errors = shown.map(([system, , place]) => system.errors[place]).join(" → ");
  const [first, , place] = shown[0];
  const summary = element("span", "quiet", ` ${errors} error(s) in ${first.words[place]} words`);
  const heading = element("h3", "", element("bdi", "", id), summary);
  return element("article", "", heading, ...shown.map((each) => alignment(...each)));
}

function showMore() {
  list.append(...found.splice(0, PAGE).map(utterance));
  more.hidden = !found.length;
}

function update() {
  const system = systems[fields.system.value];
  const search = fields.search.value.trim().toLowerCase();
  const extra = (place) => system.errors[place] - (systems[0].errors[systems[0].places.get(system.ids[place])] ?? 0);
  const weight = {
    errors: (place) => system.errors[place],
    rate: (place) => system.errors[place] / Math.max(system.words[place], 1),
    file: () => 0,
    worse: extra,
    better: (place) => -extra(place),
  }[fields.order.value];
  const comparing = ["worse", "better"].includes(fields.order.value);
  const fits = (place) =>
    (comparing ? weight(place) > 0 : fields.correct.checked || system.errors[place] > 0) &&
    system.kinds.substr(system.firstError[place], system.errors[place]).includes(fields.kind.value) &&
    groupFields.every((field, number) => !field.value || field.value === `=${system.groups[number][place]}`) &&
    [system.ids, system.references, system.hypotheses].some((texts) => !search || texts[place].toLowerCase().includes(search));
  const places = [...system.ids.keys()].filter(fits).sort((a, b) => weight(b) - weight(a));
  found = places.map((place) => system.ids[place]);
  document.getElementById("count").value = `${found.length.toLocaleString("en")} of ${system.ids.length.toLocaleString("en")} utterance(s).`;
  list.replaceChildren();
  showMore();
}

form.oninput = update;
form.onsubmit = (event) => event.preventDefault();
more.onclick = showMore;
for (const link of document.querySelectorAll("[data-filter]")) {
  link.onclick = () => {
    const { filter, value } = link.dataset;
    for (const field of [fields.search, fields.kind, ...groupFields]) field.value = "";
    fields[filter].value = filter === "kind" ? kinds.indexOf(link.textContent) : (value ?? link.textContent);
    update();
  };
}
update();
