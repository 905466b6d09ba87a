// ---- Hashes of character n-grams, and the linear model whose logits are added to the network's ----

/** @import { Arithmetic } from "./arithmetic.js" */
/** @import { Weights } from "./weights.js" */

const HASH_PRIME = 2 ** 31 - 1;
const HASH_MULTIPLIER = 48_271;

/**
 * The bucket of each of a word's n-grams. One starts at each character but the last, and stops at the word's end.
 * @param {number[]} characters
 * @param {Int32Array} factors A hash is the sum of some characters, each times the factor of its place.
 * @param {number} shortest
 * @param {number} longest
 * @param {number} buckets
 */
export function ngramBuckets(characters, factors, shortest, longest, buckets) {
  const found = [];
  for (let start = 0; start < characters.length - 1; start++) {
    let hash = 0;
    for (let at = 0; at < longest; at++) {
      if (start + at < characters.length) {
        hash = remainder(hash + characters[start + at] * factors[at], buckets);
      }
      if (at + 1 >= shortest) {
        found.push(hash);
      }
    }
  }
  return found;
}

/**
 * `value % divisor`, which is slow for whole numbers beyond 32 bits.
 * @param {number} value
 * @param {number} divisor
 */
function remainder(value, divisor) {
  return (value - Math.floor(value / divisor) * divisor) | 0;
}

/**
 * What the linear path takes from a word alone: its hash, and the sums for its character n-grams.
 * @typedef {{ hash: number, weights: Float32Array, squares: number }} LinearRecord
 */

/**
 * TF-IDF in two parts: words with pairs of words, and character 2- to 5-grams. A row of the table holds an n-gram's
 * weights times its IDF, so each part's logits are `sum(rows) / sqrt(sum(idf^2))`.
 */
export class LinearPath {
  /**
   * @param {Weights} weights
   * @param {Arithmetic} arithmetic
   */
  constructor(weights, arithmetic) {
    this.arithmetic = arithmetic;
    this.table = arithmetic.table(weights.table("linear_path"));
    /** @type {Float32Array} Each bucket's IDF, squared. */
    this.squares = weights.array("linear_path.squares");
    /** @type {Int32Array} */
    this.factors = weights.array("linear_path.factors");
    this.byWords = arithmetic.vector(this.table.width);
    this.byCharacters = arithmetic.vector(this.table.width);
  }

  /** @returns {LinearRecord} */
  newRecord() {
    return { hash: 0, weights: this.arithmetic.vector(this.table.width), squares: 0 };
  }

  /**
   * @param {number[]} characters
   * @param {LinearRecord} record
   */
  writeRecord(characters, record) {
    record.hash = 0;
    for (let at = 0; at < characters.length; at++) {
      record.hash = remainder(record.hash + characters[at] * this.factors[at], HASH_PRIME);
    }
    record.weights.fill(0);
    record.squares = 0;
    for (const bucket of ngramBuckets(characters, this.factors, 2, 5, this.squares.length)) {
      record.squares += this.#addRow(record.weights, bucket);
    }
  }

  /**
   * @param {LinearRecord[]} records Those of a text's words.
   * @param {Float32Array} logits
   */
  addLogits(records, logits) {
    const { arithmetic, byWords, byCharacters } = this;
    const buckets = this.squares.length;
    byWords.fill(0);
    byCharacters.fill(0);
    let wordSquares = 0;
    let characterSquares = 0;
    let previous = 0;
    for (const { hash, weights, squares } of records) {
      wordSquares += this.#addRow(byWords, hash % buckets);
      wordSquares += this.#addRow(byWords, remainder(HASH_MULTIPLIER * (previous + 1) + hash, buckets));
      arithmetic.add(byCharacters, weights, 1);
      characterSquares += squares;
      previous = hash;
    }
    arithmetic.add(logits, byWords, 1 / Math.sqrt(Math.max(wordSquares, 1)));
    arithmetic.add(logits, byCharacters, 1 / Math.sqrt(Math.max(characterSquares, 1)));
  }

  /**
   * Adds a bucket's row to `sums`, and returns its IDF squared. Most buckets are empty.
   * @param {Float32Array} sums
   * @param {number} bucket
   */
  #addRow(sums, bucket) {
    const square = this.squares[bucket];
    if (square) {
      this.arithmetic.addRow(sums, this.table, bucket, 1);
    }
    return square;
  }
}
