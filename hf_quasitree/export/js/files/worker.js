// The page's worker. It loads the model and answers texts, so that typing never waits for either.

/** @import { Answer, Model } from "./index.js" */
import { load, TextError } from "./index.js";

/**
 * @typedef {object} Result
 * @property {string} text
 * @property {Model["task"]} task
 * @property {readonly string[]} labels
 * @property {Answer} answer
 * @property {number[]} numbers The probability of each label or, from a base, the embedding.
 * @property {number} milliseconds
 */

/**
 * @typedef {{ kind: "loading", bytes: number, total: number }
 *   | { kind: "ready" }
 *   | { kind: "failed" | "refused", message: string }
 *   | { kind: "answered", result: Result }} Message
 */

/** @type {(message: Message) => void} */
const send = (message) => postMessage(message);

try {
  const model = await load({ weights: await download(new URL("./weights.bin", import.meta.url)) });
  addEventListener("message", ({ data: text }) => respond(model, text));
  send({ kind: "ready" });
} catch (error) {
  send({ kind: "failed", message: /** @type {Error} */ (error).message });
}

/** @param {URL} address */
async function download(address) {
  const response = await fetch(address);
  if (!response.ok || !response.body) {
    throw new Error(`weights.bin cannot be read (HTTP status ${response.status}). Upload the whole folder.`);
  }
  const total = Number(response.headers.get("Content-Length"));
  let bytes = 0;
  const counter = new TransformStream({
    transform(chunk, stream) {
      bytes += chunk.length;
      send({ kind: "loading", bytes, total });
      stream.enqueue(chunk);
    },
  });
  return new Response(response.body.pipeThrough(counter)).arrayBuffer();
}

/**
 * @param {Model} model
 * @param {string} text
 */
async function respond(model, text) {
  const { task, labels } = model;
  try {
    const start = performance.now();
    const [answer] = task ? await model.predict(text) : [{}];
    const [embedding] = task ? [[]] : await model.embed(text);
    const milliseconds = performance.now() - start;
    const [numbers] = labels.length ? await model.predictProba(text) : [embedding];
    send({ kind: "answered", result: { text, task, labels, answer, numbers, milliseconds } });
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    send({ kind: "refused", message: error instanceof TextError ? message.replace(" at index 0", "") : message });
  }
}
