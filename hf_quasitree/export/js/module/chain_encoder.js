// ---- From the words' records to their states, and to the text's embedding and features ----
//
//   c[t] = i * u + f * c[t - 1]                                    backwards: t + 1
//   h[t] = 2 * [o * tanh(c) forwards; the same backwards] + z / 2
//   g = sigmoid(w . h + b)                                         mean(v) = sum(g v) / sum(g)
//   f = [mean(h); log(mean(exp(2 h))) / 2]                         the second is a smooth maximum
//   e = normalise(A [f; mean(x)] + a)

/** @import { Arithmetic } from "./arithmetic.js" */
/** @import { Weights } from "./weights.js" */
/** @import { WordRecord } from "./word_encoder.js" */
import { GATES, sigmoid } from "./arithmetic.js";

/** `embedding` has this length, as the heads read it. */
export const EMBEDDING_LENGTH = 8;
const LEAST_WEIGHT = 1e-4;

/** `read` leaves its results in `states`, `embedding` and `features`, where they stay until the next text. */
export class ChainEncoder {
  /**
   * @param {Weights} weights
   * @param {Arithmetic} arithmetic
   */
  constructor(weights, arithmetic) {
    this.arithmetic = arithmetic;
    this.embed = arithmetic.layer(weights.layer("embedding"));
    this.weigh = arithmetic.vector(weights.array("weigh.weights").length);
    this.weigh.set(weights.array("weigh.weights"));
    /** @type {number} */
    this.weighBias = weights.array("weigh.bias")[0];

    const stateSize = this.weigh.length;
    this.cell = arithmetic.vector(stateSize / 2);
    this.noShares = arithmetic.vector(2 * GATES * stateSize);
    arithmetic.prepareShares(this.noShares);
    /** @type {Float32Array[]} Each word's `h`. Those after the text's last word mean nothing. */
    this.states = [];

    // One row holds [e; f; mean(x)], so that the embedding reads its end and the heads its start.
    const embeddingSize = this.embed.scales.length;
    const row = arithmetic.vector(embeddingSize + this.embed.inputs);
    this.embedding = row.subarray(0, embeddingSize);
    this.features = row.subarray(0, embeddingSize + 2 * stateSize);
    this.pooled = row.subarray(embeddingSize);
    this.meanState = this.pooled.subarray(0, stateSize);
    this.maxima = this.pooled.subarray(stateSize, 2 * stateSize);
    this.meanVector = this.pooled.subarray(2 * stateSize);
  }

  /** @param {WordRecord[]} records */
  read(records) {
    while (this.states.length < records.length) {
      this.states.push(this.arithmetic.vector(this.weigh.length));
    }
    this.#scan(records, 0);
    this.#scan(records, 1);
    this.#pool(records);

    const { arithmetic, embedding } = this;
    arithmetic.apply(this.embed, this.pooled, embedding);
    arithmetic.scale(embedding, EMBEDDING_LENGTH / Math.max(Math.sqrt(arithmetic.dot(embedding, embedding)), 1e-12));
  }

  /**
   * @param {WordRecord[]} records
   * @param {number} direction
   */
  #scan(records, direction) {
    this.cell.fill(0);
    let previous = this.noShares;
    for (let step = 0; step < records.length; step++) {
      const word = direction ? records.length - 1 - step : step;
      const { shares } = records[word];
      this.arithmetic.step(shares, previous, direction, this.cell, this.states[word]);
      previous = shares;
    }
  }

  /**
   * Completes the states, and takes their weighted means.
   * @param {WordRecord[]} records
   */
  #pool(records) {
    const { arithmetic, states, maxima } = this;
    const weights = records.map(({ projection }, word) => {
      arithmetic.add(states[word], projection, 1 / 2);
      return sigmoid(arithmetic.dot(this.weigh, states[word]) + this.weighBias) + LEAST_WEIGHT;
    });
    const total = weights.reduce((sum, weight) => sum + weight);

    this.pooled.fill(0);
    for (let word = 0; word < records.length; word++) {
      const share = weights[word] / total;
      arithmetic.add(this.meanState, states[word], share);
      arithmetic.addPowers(maxima, states[word], share);
      arithmetic.add(this.meanVector, records[word].vector, share);
    }
    arithmetic.log(maxima);
    arithmetic.scale(maxima, 1 / 2);
  }
}
