// ---- The kinds of label for a whole text: how their logits are adjusted, and become probabilities and answers ----

/** @import { Answer } from "./index.js" */
import { sigmoid } from "./arithmetic.js";

export const LEAST_MARGIN = -4;
const STEEPNESS = 50;
const UNSURE = -0.5; // As a logit.

/** A number for each text. The one logit is the score, and also its "probability". */
export class Task {
  /**
   * @param {string[]} labels
   * @param {string | null} noneLabel The label for texts that fit no other.
   */
  constructor(labels, noneLabel) {
    this.labels = labels;
    this.none = noneLabel === null ? -1 : labels.indexOf(noneLabel);
  }

  /**
   * Logits that pass 0 where the given ones pass `thresholds`, and are otherwise changed as little as possible.
   * @param {number[]} logits
   * @param {number[]} thresholds As logits.
   */
  withThresholds(logits, thresholds) {
    return logits.map((logit, label) => {
      const flat = (logit - thresholds[label]) / STEEPNESS;
      const steep = (logit - thresholds[label]) * STEEPNESS;
      return Math.min(Math.max(logit, Math.min(flat, steep)), Math.max(flat, steep));
    });
  }

  /**
   * The logits, changed for a text that is unlike all training texts.
   * @param {number[]} logits
   * @param {number} _margin Below 0 for such a text.
   */
  withOffTopic(logits, _margin) {
    return logits;
  }

  /** @param {number[]} logits */
  probabilities(logits) {
    return logits;
  }

  /**
   * @param {number[]} probabilities
   * @param {number} _minScore
   * @returns {Answer}
   */
  answer(probabilities, _minScore) {
    return { label: this.labels[0], score: probabilities[0] };
  }
}

class Classes extends Task {
  /**
   * Thresholds are only for two classes, whose log-odds are the difference of their logits.
   * @type {Task["withThresholds"]}
   */
  withThresholds([first, second], thresholds) {
    return super.withThresholds([first - second, second - first], thresholds).map((logit) => logit / 2);
  }

  /**
   * The logit of a none label passes all others at a margin of 0. Without one, all logits shrink toward 0.
   * @type {Task["withOffTopic"]}
   */
  withOffTopic(logits, margin) {
    const bounded = Math.max(margin, LEAST_MARGIN);
    if (this.none < 0) {
      const factor = sigmoid(bounded);
      return logits.map((logit) => logit * factor);
    }
    return logits.with(this.none, Math.max(logits[this.none], logits[indexOfLargest(logits)] - bounded));
  }

  /** @type {Task["probabilities"]} */
  probabilities(logits) {
    return softmax(logits);
  }

  /** @type {Task["answer"]} */
  answer(probabilities, minScore) {
    const best = indexOfLargest(probabilities);
    const score = probabilities[best];
    return { label: score >= minScore ? this.labels[best] : null, score };
  }
}

class SeveralLabels extends Task {
  /**
   * An off-topic text gets no label, and is not sure to lack any.
   * @type {Task["withOffTopic"]}
   */
  withOffTopic(logits, margin) {
    return margin < 0 ? logits.map(() => UNSURE) : logits;
  }

  /** @type {Task["probabilities"]} */
  probabilities(logits) {
    return logits.map(sigmoid);
  }

  /** @type {Task["answer"]} */
  answer(probabilities, minScore) {
    const given = [...probabilities.keys()].filter(
      (label) => probabilities[label] > 0.5 && probabilities[label] >= minScore,
    );
    given.sort((first, second) => probabilities[second] - probabilities[first]);
    return { labels: given.map((label) => this.labels[label]), scores: given.map((label) => probabilities[label]) };
  }
}

/** @type {Record<string, typeof Task>} */
export const TASKS = { regression: Task, classification: Classes, multi_label: SeveralLabels };

/** @param {number[]} logits */
export function softmax(logits) {
  const largest = logits[indexOfLargest(logits)];
  const odds = logits.map((logit) => Math.exp(logit - largest));
  const total = odds.reduce((sum, each) => sum + each);
  return odds.map((each) => each / total);
}

/** @param {ArrayLike<number>} values */
export function indexOfLargest(values) {
  let best = 0;
  for (let at = 1; at < values.length; at++) {
    if (values[at] > values[best]) {
      best = at;
    }
  }
  return best;
}

/**
 * The vector's first numbers, without the zeros that fill it up.
 * @param {Float32Array} vector
 * @param {number} count
 */
export function firstNumbers(vector, count) {
  const numbers = [];
  for (let at = 0; at < count; at++) {
    numbers.push(vector[at]);
  }
  return numbers;
}
