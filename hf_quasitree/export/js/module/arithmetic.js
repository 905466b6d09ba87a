// ---- The model's arithmetic, in plain JavaScript ----

/** @import { Layer, Table } from "./weights.js" */

export const GATES = 4;
export const GELU_SCALE = Math.sqrt(2 / Math.PI);
export const GELU_CUBE = 0.044715;

/** @param {number} value */
export function sigmoid(value) {
  return 1 / (1 + Math.exp(-value));
}

/** All that takes time. It runs where WebAssembly is forbidden, and is the reference for `SimdArithmetic`. */
export class Arithmetic {
  /**
   * A vector of zeros. The methods below take only such vectors, and parts of them.
   * @param {number} size A multiple of 8.
   * @returns {Float32Array}
   */
  vector(size) {
    return new Float32Array(size);
  }

  /**
   * The layer, in the form that `apply` takes.
   * @param {Layer} layer
   * @returns {Layer}
   */
  layer(layer) {
    return layer;
  }

  /**
   * The table, in the form that `addRow` takes.
   * @param {Table} table
   * @returns {Table}
   */
  table(table) {
    return table;
  }

  /**
   * output = W input + b
   * @param {Layer} layer
   * @param {Float32Array} input
   * @param {Float32Array} output
   */
  apply({ weights, scales, biases, inputs }, input, output) {
    for (let row = 0; row < output.length; row++) {
      const start = row * inputs;
      let sum = 0;
      for (let column = 0; column < inputs; column++) {
        sum += weights[start + column] * input[column];
      }
      output[row] = sum * scales[row] + biases[row];
    }
  }

  /**
   * @param {Float32Array} first
   * @param {Float32Array} second
   */
  dot(first, second) {
    let sum = 0;
    for (let at = 0; at < first.length; at++) {
      sum += first[at] * second[at];
    }
    return sum;
  }

  /**
   * target += factor * source
   * @param {Float32Array} target
   * @param {Float32Array} source
   * @param {number} factor
   */
  add(target, source, factor) {
    for (let at = 0; at < target.length; at++) {
      target[at] += factor * source[at];
    }
  }

  /**
   * target += factor * exp(2 * source)
   * @param {Float32Array} target
   * @param {Float32Array} source
   * @param {number} factor
   */
  addPowers(target, source, factor) {
    for (let at = 0; at < target.length; at++) {
      target[at] += factor * Math.exp(2 * source[at]);
    }
  }

  /**
   * target += factor * table[row]
   * @param {Float32Array} target
   * @param {Table} table
   * @param {number} row
   * @param {number} factor
   */
  addRow(target, { values, scales, width }, row, factor) {
    const scale = factor * scales[row];
    for (let at = 0; at < width; at++) {
      target[at] += scale * values[row * width + at];
    }
  }

  /**
   * In place.
   * @param {Float32Array} values
   */
  gelu(values) {
    for (let at = 0; at < values.length; at++) {
      const value = values[at];
      values[at] = value * sigmoid(2 * GELU_SCALE * (value + GELU_CUBE * value ** 3));
    }
  }

  /**
   * In place.
   * @param {Float32Array} values
   * @param {number} factor
   */
  scale(values, factor) {
    for (let at = 0; at < values.length; at++) {
      values[at] *= factor;
    }
  }

  /**
   * The natural logarithm, in place.
   * @param {Float32Array} values All above 0.
   */
  log(values) {
    for (let at = 0; at < values.length; at++) {
      values[at] = Math.log(values[at]);
    }
  }

  /**
   * Brings a word's shares of the gates into the form that `step` takes, in place.
   * @param {Float32Array} _shares
   */
  prepareShares(_shares) {}

  /**
   * One word in one direction: `c = i * u + f * c`, and this direction's half of the state becomes `2 * o * tanh(c)`.
   *
   * A gate is a function of two words' shares. For each direction, a word has its shares of its own i, o, u and f, and
   * then those of the next word's.
   * @param {Float32Array} shares
   * @param {Float32Array} previous The shares of the word before, in this direction.
   * @param {number} direction 0 is forwards, and 1 backwards.
   * @param {Float32Array} cell
   * @param {Float32Array} state
   */
  step(shares, previous, direction, cell, state) {
    const size = cell.length;
    for (let at = 0; at < size; at++) {
      const own = direction * 2 * GATES * size + at;
      const given = own + GATES * size;
      const input = sigmoid(shares[own] + previous[given]);
      const output = sigmoid(shares[own + size] + previous[given + size]);
      const update = Math.tanh(shares[own + 2 * size] + previous[given + 2 * size]);
      const forget = sigmoid(shares[own + 3 * size] + previous[given + 3 * size]);
      cell[at] = input * update + forget * cell[at];
      state[direction * size + at] = 2 * output * Math.tanh(cell[at]);
    }
  }
}
