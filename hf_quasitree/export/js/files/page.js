// The page to try the model in. Users' texts and the labels only ever become text nodes.

/** @import { Entity } from "./index.js" */
/** @import { Message, Result } from "./worker.js" */

const SHOWN_LABELS = 5;
const SHOWN_NUMBERS = 8;

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);
const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
let isReady = false;

byId("status").textContent = "Loading the model…";
byId("text").addEventListener("input", ask);
worker.addEventListener("message", ({ data }) => receive(data));
worker.addEventListener("error", () => {
  receive({ kind: "failed", message: "index.js or worker.js is missing, or this browser is too old to run them." });
});

function ask() {
  const text = byId("text").value;
  if (!text.trim()) {
    show([]);
  } else if (isReady) {
    worker.postMessage(text);
  }
}

/** @param {Message} message */
function receive(message) {
  switch (message.kind) {
    case "loading":
      showProgress(message.bytes, message.total);
      break;
    case "ready":
      isReady = true;
      byId("loading").hidden = true;
      ask();
      break;
    case "failed":
      byId("loading").hidden = true;
      byId("text").disabled = true;
      show([], message.message);
      break;
    case "refused":
      show([], message.message);
      break;
    case "answered":
      if (message.result.text === byId("text").value) {
        show(sections(message.result));
      }
  }
}

/**
 * @param {number} bytes
 * @param {number} total 0 if the server does not say.
 */
function showProgress(bytes, total) {
  /** @param {number} count */
  const megabytes = (count) => (count / 1e6).toFixed(1);
  const isKnown = total >= bytes;
  byId("status").textContent = `Loading the model: ${megabytes(bytes)}${isKnown ? ` of ${megabytes(total)}` : ""} MB`;
  if (isKnown) {
    byId("progress").value = bytes / total;
  }
}

/**
 * @param {Node[]} nodes
 * @param {string} error
 */
function show(nodes, error = "") {
  byId("answer").replaceChildren(...nodes);
  byId("error").textContent = error;
}

/** @param {Result} result */
function sections(result) {
  const { text, task, labels, answer, numbers, milliseconds } = result;
  const shown = [];
  if (!task) {
    const start = numbers.slice(0, SHOWN_NUMBERS).map((number) => number.toFixed(3));
    shown.push(section(`Embedding of ${numbers.length} numbers`, `${start.join(", ")}, …`));
  } else if (task === "regression") {
    const score = numbers[0].toLocaleString("en", { maximumSignificantDigits: 4 });
    shown.push(section("Score", element("div", { className: "number" }, score)));
  } else if (labels.length) {
    shown.push(section("Likeliest labels", ...labelRows(result)));
  }
  if (answer.entities) {
    shown.push(
      section("Spans", element("div", { className: "marked", dir: "auto" }, ...marked(text, answer.entities))),
    );
  }
  return [...shown, element("p", {}, `Answered in ${milliseconds < 1 ? "under 1" : Math.round(milliseconds)} ms.`)];
}

/** @param {Result} result */
function labelRows({ labels, answer, numbers }) {
  const given = answer.labels ?? [answer.label];
  const order = [...labels.keys()].sort((first, second) => numbers[second] - numbers[first]);
  return order
    .slice(0, Math.max(SHOWN_LABELS, given.length))
    .map((label) =>
      element(
        "div",
        { className: given.includes(labels[label]) ? "label given" : "label" },
        element("span", { dir: "auto" }, labels[label]),
        element("progress", { value: numbers[label] }),
        element("span", {}, `${(100 * numbers[label]).toFixed(1)}%`),
      ),
    );
}

/**
 * The text, with its spans marked.
 * @param {string} text
 * @param {Entity[]} entities
 */
function marked(text, entities) {
  const parts = [];
  let shownTo = 0;
  for (const { start, end, label, score } of entities) {
    const name = element("small", {}, `${label} ${Math.round(100 * score)}%`);
    parts.push(text.slice(shownTo, start), element("mark", {}, text.slice(start, end), name));
    shownTo = end;
  }
  return [...parts, text.slice(shownTo)];
}

/**
 * @param {string} title
 * @param {(Node | string)[]} children
 */
function section(title, ...children) {
  return element("section", {}, element("h2", {}, title), ...children);
}

/**
 * @param {string} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
