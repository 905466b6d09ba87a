// Our ONNX export on onnxruntime-web, on one thread, as docs/export.md describes its graphs.

/** @import { Token } from "../../hf_quasitree/export/js/module/index.js" */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { env, InferenceSession, Tensor } from "onnxruntime-web";

const LATER_PIECES = 3;
const CHARACTERS = 20;

env.wasm.numThreads = 1;

/**
 * A function from a text to the number of its label.
 * @param {string} folder
 * @param {(text: string) => Token[]} tokenize
 * @param {boolean} cachesWords Whether to keep the outputs of `words.onnx` for every word, with no limit.
 */
export async function onnxClassifier(folder, tokenize, cachesWords) {
  const tables = readdirSync(join(folder, "weights")).map((name) => `weights/${name}`);
  const externalData = tables.map((path) => ({ path, data: readFileSync(join(folder, path)) }));
  const wordsGraph = await InferenceSession.create(readFileSync(join(folder, "words.onnx")), { externalData });
  const modelGraph = await InferenceSession.create(readFileSync(join(folder, "model.onnx")), { externalData });

  /** @param {Token[]} words */
  const readWords = (words) =>
    wordsGraph.run({
      input_ids: integers(
        words.map((word) => word.pieces[0]),
        [words.length],
      ),
      piece_ids: integers(
        words.flatMap((word) => filled(word.pieces.slice(1), LATER_PIECES)),
        [words.length, LATER_PIECES],
      ),
      character_ids: integers(
        words.flatMap((word) => filled(word.characters, CHARACTERS)),
        [words.length, CHARACTERS],
      ),
    });
  const outputsFor = cachesWords ? cached(readWords) : readWords;

  /** @param {string} text */
  return async (text) => {
    const words = tokenize(text);
    const shape = [1, words.length];
    const positions = words.map((_, at) => at + 1);
    /** @type {Record<string, Tensor>} */
    const inputs = {
      attention_mask: integers(
        positions.map(() => 1),
        shape,
      ),
      word_positions: integers(positions, shape),
      parents: integers([...positions.slice(1), 0], shape),
    };
    for (const [name, tensor] of Object.entries(await outputsFor(words))) {
      inputs[name] = tensor.reshape([1, ...tensor.dims]);
    }
    const { logits } = await modelGraph.run(inputs, ["logits"]);
    const values = /** @type {Float32Array} */ (logits.data);
    return values.indexOf(Math.max(...values));
  };
}

/**
 * The same function, but a word goes through the graph only once.
 * @param {(words: Token[]) => Promise<Record<string, Tensor>>} readWords
 */
function cached(readWords) {
  /** @type {Map<string, { outputs: Record<string, Tensor>, row: number }>} */
  const known = new Map();
  /** @param {Token} word */
  const keyOf = (word) => word.text.toLowerCase();

  /** @param {Token[]} words */
  return async (words) => {
    const unknown = words.filter((word) => !known.has(keyOf(word)));
    if (unknown.length) {
      const outputs = await readWords(unknown);
      unknown.forEach((word, row) => {
        known.set(keyOf(word), { outputs, row });
      });
    }
    const places = words.flatMap((word) => known.get(keyOf(word)) ?? []);
    /** @type {Record<string, Tensor>} */
    const joined = {};
    for (const [name, { type, dims }] of Object.entries(places[0].outputs)) {
      const width = dims[1] ?? 1;
      /** @type {any} */
      const values =
        type === "int64" ? new BigInt64Array(words.length * width) : new Float32Array(words.length * width);
      places.forEach(({ outputs, row }, word) => {
        values.set(
          /** @type {Float32Array} */ (outputs[name].data).subarray(row * width, (row + 1) * width),
          word * width,
        );
      });
      joined[name] = new Tensor(type, values, [words.length, ...dims.slice(1)]);
    }
    return joined;
  };
}

/**
 * @param {number[]} values
 * @param {number[]} shape
 */
function integers(values, shape) {
  return new Tensor("int64", BigInt64Array.from(values, BigInt), shape);
}

/**
 * @param {number[]} values
 * @param {number} size
 */
function filled(values, size) {
  return [...values, ...Array(size - values.length).fill(0)];
}
