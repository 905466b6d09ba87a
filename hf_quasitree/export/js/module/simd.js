// ---- The arithmetic, on those kernels ----

/** @import { Layer, Table } from "./weights.js" */
import { Arithmetic, GATES } from "./arithmetic.js";
import { assemble } from "./assembler.js";
import { BLOCK, KERNELS } from "./kernels.js";

const PAGE_BYTES = 65_536;
const UPDATE_GATE = 2;
/**
 * A layer's input is scaled to this length, and rounded. No sum can then overflow, since it is at most the product of
 * two vectors' lengths, and a row of weights is no longer than 65,000.
 */
const INPUT_LENGTH = 32_000;

/** @typedef {Record<keyof typeof KERNELS, (...operands: number[]) => number>} Kernels */

/**
 * The quickest arithmetic that may run here. Some edge platforms, and pages with a strict policy, forbid WebAssembly.
 * @param {number} bytes Room for all vectors, layers and tables. What is never written takes no memory.
 * @returns {Promise<Arithmetic>}
 */
export async function quickestArithmetic(bytes) {
  try {
    const memory = new WebAssembly.Memory({ initial: Math.ceil(bytes / PAGE_BYTES) });
    const { instance } = await WebAssembly.instantiate(assemble(KERNELS), { env: { memory } });
    return new SimdArithmetic(memory.buffer, /** @type {Kernels} */ (instance.exports));
  } catch {
    return new Arithmetic();
  }
}

class SimdArithmetic extends Arithmetic {
  #used = 0;
  /** Room for a layer's rounded input. */
  #integers = new Int16Array();

  /**
   * @param {ArrayBuffer} memory
   * @param {Kernels} kernels
   */
  constructor(memory, kernels) {
    super();
    this.memory = memory;
    this.kernels = kernels;
  }

  /** @type {Arithmetic["vector"]} */
  vector(size) {
    return new Float32Array(this.memory, this.#reserve(4 * size), size);
  }

  /** @type {Arithmetic["layer"]} */
  layer({ weights, scales, biases, inputs }) {
    const blocks = new Int16Array(this.memory, this.#reserve(weights.byteLength), weights.length);
    for (let row = 0; row < scales.length; row++) {
      const start = (row - (row % BLOCK)) * inputs + (row % BLOCK) * BLOCK;
      for (let column = 0; column < inputs; column++) {
        blocks[start + (column - (column % BLOCK)) * BLOCK + (column % BLOCK)] = weights[row * inputs + column];
      }
    }
    if (inputs > this.#integers.length) {
      this.#integers = new Int16Array(this.memory, this.#reserve(2 * inputs), inputs);
    }
    return { weights: blocks, scales: this.#copy(scales), biases: this.#copy(biases), inputs };
  }

  /** @type {Arithmetic["table"]} */
  table({ values, scales, width }) {
    const Integers = values instanceof Int8Array ? Int8Array : Int16Array;
    const copy = new Integers(this.memory, this.#reserve(values.byteLength), values.length);
    copy.set(values);
    return { values: copy, scales, width };
  }

  /** @type {Arithmetic["apply"]} */
  apply({ weights, scales, biases, inputs }, input, output) {
    const unit = Math.sqrt(this.dot(input, input)) / INPUT_LENGTH || 1;
    const integers = this.#integers.byteOffset;
    this.kernels.round(integers, input.byteOffset, 2 * inputs, 1 / unit);
    this.kernels.multiply(
      weights.byteOffset,
      scales.byteOffset,
      biases.byteOffset,
      integers,
      2 * inputs,
      output.byteOffset,
      output.byteLength,
      unit,
    );
  }

  /** @type {Arithmetic["dot"]} */
  dot(first, second) {
    return this.kernels.dot(first.byteOffset, second.byteOffset, first.byteLength);
  }

  /** @type {Arithmetic["add"]} */
  add(target, source, factor) {
    this.kernels.add(target.byteOffset, source.byteOffset, target.length, factor);
  }

  /** @type {Arithmetic["addPowers"]} */
  addPowers(target, source, factor) {
    this.kernels.addPowers(target.byteOffset, source.byteOffset, target.length, factor);
  }

  /** @type {Arithmetic["addRow"]} */
  addRow(target, { values, scales, width }, row, factor) {
    const add = values instanceof Int8Array ? this.kernels.addInt8 : this.kernels.addInt16;
    add(target.byteOffset, values.byteOffset + row * width * values.BYTES_PER_ELEMENT, width, factor * scales[row]);
  }

  /** @type {Arithmetic["gelu"]} */
  gelu(values) {
    this.kernels.gelu(values.byteOffset, values.byteLength);
  }

  /** @type {Arithmetic["scale"]} */
  scale(values, factor) {
    this.kernels.scale(values.byteOffset, values.byteLength, factor);
  }

  /** @type {Arithmetic["log"]} */
  log(values) {
    this.kernels.log(values.byteOffset, values.byteLength);
  }

  /**
   * They become powers of e, as the kernel `step` describes.
   * @type {Arithmetic["prepareShares"]}
   */
  prepareShares(shares) {
    const bytes = shares.byteLength / (4 * GATES);
    for (let part = 0; part < 4 * GATES; part++) {
      this.kernels.exp(shares.byteOffset + part * bytes, bytes, part % GATES === UPDATE_GATE ? -2 : -1);
    }
  }

  /** @type {Arithmetic["step"]} */
  step(shares, previous, direction, cell, state) {
    const bytes = cell.byteLength;
    const own = direction * 2 * GATES * bytes;
    const given = own + GATES * bytes;
    const half = state.byteOffset + direction * bytes;
    this.kernels.step(shares.byteOffset + own, previous.byteOffset + given, cell.byteOffset, half, bytes);
  }

  /**
   * The address of so many unused bytes.
   * @param {number} bytes
   */
  #reserve(bytes) {
    const address = this.#used;
    this.#used += Math.ceil(bytes / 16) * 16;
    return address;
  }

  /** @param {Float32Array} values */
  #copy(values) {
    const copy = this.vector(values.length);
    copy.set(values);
    return copy;
  }
}
