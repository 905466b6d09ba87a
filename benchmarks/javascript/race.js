// `node race.js JS_EXPORT ONNX_EXPORT TEXTS`: prints each contender's milliseconds for one text, as JSON.
// TEXTS is a JSON file with the lists `earlier`, which are not timed, and `timed`.

/** @import { LoadOptions, Model } from "../../hf_quasitree/export/js/module/index.js" */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { onnxClassifier } from "./onnx_peer.js";

const TURNS = 30;

const [jsFolder, onnxFolder, textsFile] = process.argv.slice(2);
/** @type {{ earlier: string[], timed: string[] }} */
const { earlier, timed } = JSON.parse(readFileSync(textsFile, "utf8"));
/** @type {{ load(options?: LoadOptions): Promise<Model> }} */
const { load } = await import(pathToFileURL(join(jsFolder, "index.js")).href);

const model = await load();
/** @param {string} text */
const tokenize = (text) => model.tokenize(text);
/** @type {Record<string, (text: string) => Promise<number>>} */
const contenders = {
  onnx: await onnxClassifier(onnxFolder, tokenize, false),
  onnx_cached: await onnxClassifier(onnxFolder, tokenize, true),
  module: classifier(model),
  plain: classifier(await withoutWebAssembly()),
};

for (const label of Object.values(contenders)) {
  for (const text of earlier) {
    await label(text);
  }
}

// Turns are short, so that a slow spell of the machine falls on all alike.
const names = Object.keys(contenders);
const milliseconds = Object.fromEntries(names.map((name) => [name, 0]));
const labels = Object.fromEntries(names.map((name) => [name, /** @type {number[]} */ ([])]));
const size = Math.ceil(timed.length / TURNS);
for (let first = 0; first < timed.length; first += size) {
  for (const name of names) {
    const start = performance.now();
    for (const text of timed.slice(first, first + size)) {
      labels[name].push(await contenders[name](text));
    }
    milliseconds[name] += (performance.now() - start) / timed.length;
  }
}
const sameLabels = labels.module.filter((label, at) => label === labels.onnx_cached[at]).length / timed.length;
console.log(JSON.stringify({ milliseconds, same_labels: sameLabels }));

/** @param {Model} loaded */
function classifier(loaded) {
  /** @param {string} text */
  return async (text) => {
    const [{ label }] = await loaded.predict(text);
    return loaded.labels.indexOf(label ?? "");
  };
}

/** The model as it runs on a platform that compiles no WebAssembly. */
async function withoutWebAssembly() {
  const { instantiate } = WebAssembly;
  Object.assign(WebAssembly, { instantiate: () => Promise.reject(new WebAssembly.CompileError("forbidden")) });
  const plain = await load();
  WebAssembly.instantiate = instantiate;
  return plain;
}
