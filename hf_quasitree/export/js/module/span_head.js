// ---- The head for spans: from the words' states to their likeliest valid tags, and from those to spans ----
//
//   z[t] = h[t] + S shape[t]
//   tags[t] = T gelu(W [z[t - 2]; ...; z[t + 2]] + A [e; f] + b) + c

/** @import { Arithmetic } from "./arithmetic.js" */
/** @import { ChainEncoder } from "./chain_encoder.js" */
/** @import { Entity } from "./index.js" */
/** @import { Weights } from "./weights.js" */
/** @import { Word } from "./words.js" */
import { sigmoid } from "./arithmetic.js";
import { firstNumbers, indexOfLargest, LEAST_MARGIN, softmax } from "./tasks.js";

const [FIRST_CAPITAL, LATER_CAPITAL, SMALL_LETTER, DIGIT, OTHER_CHARACTER] = [1, 2, 4, 8, 16];

/**
 * @typedef {object} SpanSettings
 * @property {string[]} type_names
 * @property {number[]} types For each tag, the number of its type, or -1 for O.
 * @property {boolean[]} continues For each tag, whether it goes on with the span of the word before.
 * @property {number[]} openers For an I- tag, the B- tag. It may follow only that one and itself. Else -1.
 * @property {number} scale A span's calibrated log-odds are its own times this, plus `offset`.
 * @property {number} offset
 */

export class SpanHead {
  /**
   * @param {Weights} weights
   * @param {Arithmetic} arithmetic
   */
  constructor(weights, arithmetic) {
    /** @type {SpanSettings} */
    this.settings = weights.settings.span_head;
    this.arithmetic = arithmetic;
    this.digit = new RegExp(weights.settings.tables.classes.digit, "u");
    /** @type {Float32Array} What each shape adds to a state. */
    this.shapes = weights.array("shapes");
    this.around = arithmetic.layer(weights.layer("around"));
    this.topic = arithmetic.layer(weights.layer("topic"));
    this.tags = arithmetic.layer(weights.layer("tags"));
    this.window = arithmetic.vector(this.around.inputs);
    this.ofText = arithmetic.vector(this.tags.inputs);
    this.hidden = arithmetic.vector(this.tags.inputs);
    this.logits = arithmetic.vector(this.tags.scales.length);
  }

  /**
   * What lower case loses of a word, as bits.
   * @param {string} word
   */
  shape(word) {
    let shape = 0;
    for (const character of word) {
      if (/\p{Uppercase}/u.test(character)) {
        shape |= shape ? LATER_CAPITAL : FIRST_CAPITAL;
      } else if (/\p{Lowercase}/u.test(character)) {
        shape |= SMALL_LETTER;
      } else {
        shape |= this.digit.test(character) ? DIGIT : OTHER_CHARACTER;
      }
    }
    return shape;
  }

  /**
   * A span's chance is that of its words' tags and of the next word's.
   * @param {string} text
   * @param {Word[]} words
   * @param {ChainEncoder} encoder It has just read them. Its states are changed.
   * @param {number | null} readable A margin that is below 0 for a text in a script that the model lacks.
   * @returns {Entity[]}
   */
  entities(text, words, encoder, readable) {
    const { type_names: names, types, continues, openers, scale, offset } = this.settings;
    const confidence = readable === null ? 1 : sigmoid(Math.max(readable, LEAST_MARGIN));
    const logits = this.#tagLogits(words, encoder).map((row) => row.map((logit) => logit * confidence));
    const tags = bestTags(logits, openers);

    const entities = [];
    let first = 0;
    while (first < words.length) {
      const type = types[tags[first]];
      let following = first + 1;
      while (following < words.length && continues[tags[following]] && types[tags[following]] === type) {
        following++;
      }
      if (type >= 0) {
        let chance = 1;
        for (let word = first; word <= following && word < words.length; word++) {
          chance *= softmax(logits[word])[tags[word]];
        }
        chance = Math.min(Math.max(chance, 1e-9), 1 - 1e-6);
        const score = sigmoid(scale * Math.log(chance / (1 - chance)) + offset);
        const { start } = words[first];
        const { end } = words[following - 1];
        entities.push({ start, end, label: names[type], text: text.slice(start, end), score });
      }
      first = following;
    }
    return entities;
  }

  /**
   * @param {Word[]} words
   * @param {ChainEncoder} encoder
   */
  #tagLogits(words, { states, features }) {
    const { arithmetic, window, hidden } = this;
    const size = states[0].length;
    words.forEach(({ text }, word) => {
      const start = this.shape(text) * size;
      for (let at = 0; at < size; at++) {
        states[word][at] += this.shapes[start + at];
      }
    });
    arithmetic.apply(this.topic, features, this.ofText);

    const places = window.length / size;
    return words.map((_, word) => {
      window.fill(0);
      for (let place = 0; place < places; place++) {
        const neighbour = word + place - Math.floor(places / 2);
        if (neighbour >= 0 && neighbour < words.length) {
          window.set(states[neighbour], place * size);
        }
      }
      arithmetic.apply(this.around, window, hidden);
      arithmetic.add(hidden, this.ofText, 1);
      arithmetic.gelu(hidden);
      arithmetic.apply(this.tags, hidden, this.logits);
      return firstNumbers(this.logits, this.settings.types.length);
    });
  }
}

/**
 * Viterbi: the valid tags with the highest sum of logits.
 * @param {number[][]} logits For each word and tag.
 * @param {number[]} openers
 */
function bestTags(logits, openers) {
  let sums = logits[0].map((logit, tag) => (openers[tag] < 0 ? logit : -Infinity));
  const steps = [];
  for (const row of logits.slice(1)) {
    const leader = indexOfLargest(sums);
    const previous = openers.map((opener, tag) => {
      if (opener < 0) {
        return leader;
      }
      return sums[opener] > sums[tag] ? opener : tag;
    });
    sums = row.map((logit, tag) => sums[previous[tag]] + logit);
    steps.push(previous);
  }

  const path = [indexOfLargest(sums)];
  for (const previous of steps.reverse()) {
    path.push(previous[path[path.length - 1]]);
  }
  return path.reverse();
}
