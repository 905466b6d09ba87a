// ---- The weights file: safetensors, compressed with gzip, with the model's settings in its metadata ----

/** @import { WeightsSource } from "./index.js" */

// An `import` of Node's modules would break the bundlers that build for browsers.
const files = globalThis.process?.getBuiltinModule?.("node:fs/promises");
const zlib = globalThis.process?.getBuiltinModule?.("node:zlib");

const FORMAT_VERSION = 1;
const COPY_AGAIN = "Copy the whole folder that `hf-quasitree export` wrote.";
const ARRAYS = { I8: Int8Array, U8: Uint8Array, I16: Int16Array, I32: Int32Array, F32: Float32Array };

/**
 * A linear layer. A row of `weights` times its scale is one output's weights.
 * @typedef {{ weights: Int16Array, scales: Float32Array, biases: Float32Array, inputs: number }} Layer
 */

/**
 * Vectors to look up. Each is a row of `values` times its scale.
 * @typedef {{ values: Int8Array | Int16Array, scales: Float32Array, width: number }} Table
 */

export class Weights {
  /** @param {ArrayBuffer} buffer The file, no longer compressed. */
  constructor(buffer) {
    const headerSize = new DataView(buffer).getUint32(0, true);
    this.buffer = buffer;
    this.start = 8 + headerSize;
    this.header = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, headerSize)));
    this.settings = JSON.parse(this.header.__metadata__.settings);
  }

  /** @param {string} name */
  has(name) {
    return name in this.header;
  }

  /**
   * @param {string} name
   * @returns {any} A typed array, with the rows one after another.
   */
  array(name) {
    const { dtype, data_offsets: offsets } = this.header[name];
    const Values = ARRAYS[/** @type {keyof typeof ARRAYS} */ (dtype)];
    return new Values(this.buffer, this.start + offsets[0], (offsets[1] - offsets[0]) / Values.BYTES_PER_ELEMENT);
  }

  /**
   * @param {string} name
   * @returns {Layer}
   */
  layer(name) {
    return {
      weights: this.array(`${name}.weights`),
      scales: this.array(`${name}.scales`),
      biases: this.array(`${name}.biases`),
      inputs: this.header[`${name}.weights`].shape[1],
    };
  }

  /**
   * @param {string} name
   * @returns {Table}
   */
  table(name) {
    let values = this.array(`${name}.values`);
    const steps = this.settings.table_steps;
    if (steps > 1) {
      const remainders = this.array(`${name}.remainders`);
      values = new Int16Array(values);
      for (let at = 0; at < values.length; at++) {
        values[at] = steps * values[at] + remainders[at];
      }
    }
    return { values, scales: this.array(`${name}.scales`), width: this.header[`${name}.values`].shape[1] };
  }
}

/** @param {WeightsSource} source */
export async function readWeights(source) {
  const isAddress = typeof source === "string" || source instanceof URL;
  const name = isAddress ? `The weights file ${source}` : "The weights file";
  let compressed;
  try {
    compressed = isAddress ? await bytesAt(source) : source;
  } catch (cause) {
    throw new Error(`${name} cannot be read (${/** @type {Error} */ (cause).message}). ${COPY_AGAIN}`, { cause });
  }

  let weights;
  try {
    weights = new Weights(await gunzip(compressed));
  } catch (cause) {
    throw new Error(`${name} is cut short or damaged. ${COPY_AGAIN}`, { cause });
  }

  const version = weights.settings.format_version;
  if (version > FORMAT_VERSION) {
    throw new Error(
      `${name} has format ${version}, which is newer than the ${FORMAT_VERSION} that this module reads. ` +
        "Use the index.js that was exported with it.",
    );
  }
  return weights;
}

/**
 * Node has the browsers' stream too, but there it takes twice as long, and a `Response` needs WebAssembly.
 * @param {ArrayBuffer | Uint8Array} compressed
 * @returns {Promise<ArrayBuffer>}
 */
async function gunzip(compressed) {
  if (zlib) {
    return new Uint8Array(zlib.gunzipSync(compressed, { chunkSize: 2 ** 20 })).buffer;
  }
  const stream = new Blob([/** @type {BlobPart} */ (compressed)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

/** @param {string | URL} address */
async function bytesAt(address) {
  const written = String(address);
  if (files && !/^(https?|blob|data):/.test(written)) {
    return files.readFile(written.startsWith("file:") ? new URL(written) : written);
  }
  const response = await fetch(address);
  if (!response.ok) {
    throw new Error(`HTTP status ${response.status}`);
  }
  return response.arrayBuffer();
}
