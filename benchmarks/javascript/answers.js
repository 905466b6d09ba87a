// `node answers.js JS_EXPORT TEXTS`: prints the answers to a JSON file's list of texts, and the memory in use, as JSON.

/** @import { Model } from "../../hf_quasitree/export/js/module/index.js" */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [folder, textsFile] = process.argv.slice(2);
const texts = JSON.parse(readFileSync(textsFile, "utf8"));
const { load } = await import(pathToFileURL(join(folder, "index.js")).href);
/** @type {Model} */
const model = await load();
const answers = await model.predict(texts);
const probabilities = await model.predictProba(texts);
console.log(JSON.stringify({ answers, probabilities, megabytes: process.memoryUsage.rss() / 1e6 }));
