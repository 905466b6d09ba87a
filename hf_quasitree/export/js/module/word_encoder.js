// ---- What the model computes once for each word ----
//
//   x = [sum of the word's pieces; mean of its character 3- and 4-grams]
//   z = norm(W x + MLP(x))
//   shares = U z + b, which are the word's part in its own gates and in its neighbours'

/** @import { Arithmetic } from "./arithmetic.js" */
/** @import { LinearPath, LinearRecord } from "./linear_path.js" */
/** @import { Vocabulary } from "./vocabulary.js" */
/** @import { Weights } from "./weights.js" */
import { ngramBuckets } from "./linear_path.js";
import { UNKNOWN_ID, WORD_END } from "./vocabulary.js";

const NORM_EPSILON = 1e-5;
const MIDDLE_CODE = 7.5; // The 4-bit code that would stand for 0.

/**
 * @typedef {object} WordRecord
 * @property {Float32Array} vector `x`
 * @property {Float32Array} projection `z`
 * @property {Float32Array} shares
 * @property {LinearRecord | undefined} linear
 * @property {number} size Its number of characters.
 * @property {boolean} isReadable Whether it has any piece.
 */

export class WordEncoder {
  /**
   * @param {Weights} weights
   * @param {Arithmetic} arithmetic
   * @param {Vocabulary} vocabulary
   * @param {LinearPath | undefined} linearPath
   */
  constructor(weights, arithmetic, vocabulary, linearPath) {
    this.arithmetic = arithmetic;
    this.vocabulary = vocabulary;
    this.linearPath = linearPath;
    this.pieces = weights.has("pieces.codes") ? new QuantizedPieces(weights) : new PlainPieces(weights, arithmetic);
    this.ngrams = arithmetic.table(weights.table("ngrams"));
    /** @type {Int32Array} */
    this.factors = weights.array("ngrams.factors");
    this.hidden = arithmetic.layer(weights.layer("word_hidden"));
    this.project = arithmetic.layer(weights.layer("word_projection"));
    this.shares = arithmetic.layer(weights.layer("shares"));
    /** @type {Float32Array} */
    this.gains = weights.array("norm.gains");
    /** @type {Float32Array} */
    this.shifts = weights.array("norm.shifts");
    /** @type {number} Of `z`, without the zeros that fill it up. */
    this.normSize = weights.settings.hidden_size;

    // The projection reads `x` and the hidden layer side by side.
    this.both = arithmetic.vector(this.project.inputs);
    this.vector = this.both.subarray(0, this.hidden.inputs);
    this.ofNgrams = this.vector.subarray(-this.ngrams.width);
    this.activations = this.both.subarray(this.hidden.inputs);
  }

  /** @returns {WordRecord} */
  newRecord() {
    return {
      vector: this.arithmetic.vector(this.vector.length),
      projection: this.arithmetic.vector(this.shares.inputs),
      shares: this.arithmetic.vector(this.shares.scales.length),
      linear: this.linearPath?.newRecord(),
      size: 0,
      isReadable: true,
    };
  }

  /**
   * @param {string} spelling
   * @param {WordRecord} record
   */
  writeRecord(spelling, record) {
    const { arithmetic, vector } = this;
    const pieces = this.vocabulary.pieces(spelling);
    const characters = this.vocabulary.characters(spelling);
    record.size = characters.filter((code) => code > WORD_END).length;
    record.isReadable = pieces[0] !== UNKNOWN_ID;
    if (record.linear) {
      this.linearPath?.writeRecord(characters, record.linear);
    }

    vector.fill(0);
    for (const piece of pieces) {
      this.pieces.add(vector, piece);
    }
    const buckets = ngramBuckets(characters, this.factors, 3, 4, this.ngrams.scales.length);
    for (const bucket of buckets) {
      arithmetic.addRow(this.ofNgrams, this.ngrams, bucket, 1 / buckets.length);
    }
    record.vector.set(vector);

    arithmetic.apply(this.hidden, vector, this.activations);
    arithmetic.gelu(this.activations);
    arithmetic.apply(this.project, this.both, record.projection);
    this.#normalise(record.projection);
    arithmetic.apply(this.shares, record.projection, record.shares);
    arithmetic.prepareShares(record.shares);
  }

  /**
   * A layer norm. The mean is 0 already, since the export took it out of the projection's weights.
   * @param {Float32Array} values
   */
  #normalise(values) {
    const scale = 1 / Math.sqrt(this.arithmetic.dot(values, values) / this.normSize + NORM_EPSILON);
    for (let at = 0; at < values.length; at++) {
      values[at] = values[at] * scale * this.gains[at] + this.shifts[at];
    }
  }
}

/** The pieces' vectors in 4 bits a number, as the base has them. Pieces that mean the same share a row of codes. */
class QuantizedPieces {
  /** @param {Weights} weights */
  constructor(weights) {
    /** @type {Uint8Array} A byte's low bits are for the row's first half, and its high bits for the second. */
    this.codes = weights.array("pieces.codes");
    /** @type {Int32Array} */
    this.rows = weights.array("pieces.rows");
    /** @type {Float32Array} */
    this.scales = weights.array("pieces.scales");
    /** @type {number} */
    this.half = weights.settings.embedding_size / 2;
  }

  /**
   * @param {Float32Array} vector
   * @param {number} piece
   */
  add(vector, piece) {
    const { codes, half } = this;
    const start = this.rows[piece] * half;
    const scale = this.scales[piece];
    for (let at = 0; at < half; at++) {
      const both = codes[start + at];
      vector[at] += scale * ((both & 15) - MIDDLE_CODE);
      vector[half + at] += scale * ((both >> 4) - MIDDLE_CODE);
    }
  }
}

/** The vectors of pieces that the checkpoint has as floats. */
class PlainPieces {
  /**
   * @param {Weights} weights
   * @param {Arithmetic} arithmetic
   */
  constructor(weights, arithmetic) {
    this.arithmetic = arithmetic;
    this.table = arithmetic.table(weights.table("pieces"));
  }

  /**
   * @param {Float32Array} vector
   * @param {number} piece
   */
  add(vector, piece) {
    this.arithmetic.addRow(vector, this.table, piece, 1);
  }
}
