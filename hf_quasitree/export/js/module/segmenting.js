// ---- Finding a text's words, and fitting them to the model: joining some into pieces that it knows, cutting others ----

/** @import { Vocabulary } from "./vocabulary.js" */
/** @import { Weights } from "./weights.js" */
/** @import { Word } from "./words.js" */
import { Markup } from "./markup.js";
import { LONGEST_WORD } from "./vocabulary.js";
import { Splitter } from "./words.js";

const LONGEST_JOIN = 10; // The most characters of a script without spaces that make one word.

export class Segmenter {
  /**
   * @param {Weights} weights
   * @param {Vocabulary} vocabulary
   */
  constructor(weights, vocabulary) {
    const { word_rules: rules, tables } = weights.settings;
    this.vocabulary = vocabulary;
    this.splitter = new Splitter(tables);
    this.markup = rules.skip_markup ? new Markup(tables.html) : null;
    this.joinsUnspaced = rules.join_unspaced;
    this.hasUnspaced = new RegExp(tables.classes.unspaced, "u");
    this.startsUnspaced = new RegExp(`^${tables.classes.unspaced}`, "u");
    /** @type {string[]} Beginnings of words that are read as words of their own, so that a span can start after them. */
    this.prefixes = rules.prefixes ?? [];
    /** @type {string[]} */
    this.suffixes = rules.suffixes ?? [];
  }

  /**
   * The text's first words, up to `most`.
   * @param {string} text
   * @param {number} most
   */
  words(text, most) {
    const visible = this.#visible(text);
    let words = this.splitter.split(visible, most * LONGEST_JOIN);
    if (visible.includes("/")) {
      words = this.#joinedAtSlashes(words);
    }
    if (this.joinsUnspaced && this.hasUnspaced.test(visible)) {
      words = this.#longestPieces(words);
    }
    if (this.prefixes.length || this.suffixes.length) {
      words = words.flatMap((word) => this.#apartFromAffixes(word));
    }
    return words.length > most ? words.slice(0, most) : words;
  }

  /**
   * What is read of a text. One that is all markup is read as it stands.
   * @param {string} text
   */
  #visible(text) {
    const visible = this.markup?.visible(text) ?? text;
    return visible === text || this.splitter.split(visible, 1).length ? visible : text;
  }

  /**
   * Undoes the split at a slash where the vocabulary has the whole, such as "and/or".
   * @param {Word[]} words
   */
  #joinedAtSlashes(words) {
    /** @type {Word[]} */
    const joined = [];
    for (const word of words) {
      const slash = joined.at(-1);
      const first = joined.at(-2);
      const isSlash = slash?.text === "/" || slash?.text === "\\/";
      if (isSlash && first?.end === slash.start && slash.end === word.start) {
        const text = first.text + slash.text + word.text;
        if (this.vocabulary.knows(text)) {
          joined.splice(-2, 2, { text, start: first.start, end: word.end });
          continue;
        }
      }
      joined.push(word);
    }
    return joined;
  }

  /**
   * Goes from left to right, and takes each time the most characters that make a known piece.
   * @param {Word[]} words
   */
  #longestPieces(words) {
    const isUnspaced = words.map((word) => this.startsUnspaced.test(word.text));
    const pieces = [];
    let first = 0;
    while (first < words.length) {
      let longest = words[first];
      let following = first + 1;
      let text = longest.text;
      for (let last = first + 1; last < first + LONGEST_JOIN && isUnspaced[first] && isUnspaced[last]; last++) {
        if (words[last].start !== words[last - 1].end) {
          break;
        }
        text += words[last].text;
        if (this.vocabulary.knows(text)) {
          longest = { text, start: longest.start, end: words[last].end };
          following = last + 1;
        }
      }
      pieces.push(longest);
      first = following;
    }
    return pieces;
  }

  /**
   * The word, cut after every prefix that it starts with and before every suffix that it ends in.
   * @param {Word} word
   * @returns {Word[]}
   */
  #apartFromAffixes(word) {
    const { text, start, end } = word;
    const hasInvisibles = text.length !== end - start; // Then the places of its parts are not known.
    const characters = [...text];
    if (hasInvisibles || characters.length > LONGEST_WORD) {
      return [word];
    }
    const lower = text.toLowerCase();
    const afterPrefixes = this.prefixes
      .filter((prefix) => lower.startsWith(prefix))
      .map((prefix) => [...prefix].length);
    const suffixes = this.suffixes.filter((suffix) => lower.endsWith(suffix));
    const beforeSuffixes = suffixes.map((suffix) => characters.length - [...suffix].length);
    const cuts = new Set([0, ...afterPrefixes, ...beforeSuffixes]);

    /** @type {Word[]} */
    const parts = [];
    let part = { text: "", start, end: start };
    characters.forEach((character, at) => {
      if (cuts.has(at)) {
        part = { text: "", start: part.end, end: part.end };
        parts.push(part);
      }
      part.text += character;
      part.end += character.length;
    });
    return parts;
  }
}
