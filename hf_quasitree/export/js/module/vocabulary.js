// ---- From a word to its spelling, and from that to its pieces and its characters ----

/** @import { Weights } from "./weights.js" */

export const UNKNOWN_ID = 1;
export const WORD_END = 3;
const WORD_START = 2;
export const LONGEST_WORD = 256;
const MAX_PIECES = 4;
const MAX_CHARACTERS = 20;
const LONGEST_PIECE = 20;
const SHORTEST_MISTYPED = 4;
const SHORTEST_SWAPPED = 8; // From this length on, two swapped letters are a typo in any language.
const CONTINUES = "##";
const SELECTOR = "\ufe0f"; // The same emoji comes with and without it.

const ALREADY_NORMAL = /^[\w.,:?!()]*'?\w*$/; // As most words and marks are.
const ALL_LETTERS = /^\p{L}+$/u;
const STARTS_WITH_A_LETTER = /^\p{L}/u;
const LETTER_OR_NUMBER = /[\p{L}\p{N}]/u;
const ESCAPE = /-[LR][RSC]B-|\\[/*]/g;
const BEYOND_PLAIN_ASCII = /[^\0-_a-\x7f]/gu;
const TOO_MANY_MARKS = /([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+/gu;

/**
 * @typedef {object} SpellingTables
 * @property {Record<string, string>} brackets What a treebank's "-LRB-" and the like stand for.
 * @property {Record<string, string>} plain For each typographic quote or dash, the plain one.
 * @property {Record<string, string>} variants Letters that are typed for one another, and marks that are optional.
 */

export class Vocabulary {
  /** @param {Weights} weights */
  constructor(weights) {
    const { do_lower_case: lower, word_rules: rules, tables } = weights.settings;
    const pieces = new TextDecoder().decode(weights.array("vocabulary")).split("\n");
    /** @type {SpellingTables} */
    this.tables = tables;
    this.lower = lower;
    this.foldsLetters = rules.fold_letters;
    this.englishIds = rules.english_ids ?? pieces.length;

    /** @type {Map<string, number>} */
    this.ids = new Map();
    for (let id = 0; id < pieces.length; id++) {
      this.ids.set(pieces[id], id);
    }
    this.ids.delete(""); // The lines of the special tokens are empty.
    this.shortOfALetter = shortOfALetter(pieces.slice(0, this.englishIds));

    /** @type {Int32Array} The code points of the symbols that are read by their Unicode names. */
    this.symbols = weights.array("symbols.codes");
    /** @type {Int32Array} */
    this.symbolPieces = weights.array("symbols.pieces");
  }

  /**
   * That under which a word is looked up: unescaped, NFKC, with plain quotes and dashes, and as a rule in lower case.
   * @param {string} word
   */
  spelling(word) {
    const start =
      word.length > LONGEST_WORD ? [...word.slice(0, 2 * LONGEST_WORD)].slice(0, LONGEST_WORD).join("") : word;
    if (start === "nt" || start === "NT") {
      return this.#cased(`${start[0]}'${start[1]}`); // The end of "isnt".
    }
    if (ALREADY_NORMAL.test(start)) {
      return this.#cased(start);
    }
    const { brackets, plain } = this.tables;
    const normal = start
      .replace(ESCAPE, (escaped) => brackets[escaped] ?? escaped[1])
      .replace(BEYOND_PLAIN_ASCII, (character) => plain[character] ?? character)
      .replace(TOO_MANY_MARKS, "$1")
      .normalize("NFKC")
      .replaceAll("''", '"');
    return this.#folded(this.#cased(normal)).replaceAll(SELECTOR, "");
  }

  /** @param {string} word */
  knows(word) {
    return this.ids.has(this.spelling(word));
  }

  /**
   * The ids of a word's first pieces. A word that is a typo away from a whole piece takes that piece.
   * @param {string} spelling
   * @returns {number[]}
   */
  pieces(spelling) {
    const whole = this.ids.get(spelling) ?? this.#oneSlipAway(spelling);
    if (whole !== undefined) {
      return [whole];
    }
    const found = this.#cut([...spelling]);
    return found.length ? found : this.#piecesOfName(spelling);
  }

  /**
   * The word's first code points, between the marks of its start and its end.
   * @param {string} spelling
   */
  characters(spelling) {
    const codes = [WORD_START];
    for (const character of spelling) {
      codes.push(character.codePointAt(0) ?? 0);
    }
    codes.push(WORD_END);
    return codes.slice(0, MAX_CHARACTERS);
  }

  /** @param {string} word */
  #cased(word) {
    return this.lower ? word.toLowerCase() : word;
  }

  /** @param {string} word */
  #folded(word) {
    if (!this.foldsLetters || !STARTS_WITH_A_LETTER.test(word)) {
      return word;
    }
    return word.replace(BEYOND_PLAIN_ASCII, (character) => this.tables.variants[character] ?? character) || word;
  }

  /**
   * The commonest whole word that gives this one if an inner letter is dropped, doubled or swapped with the next.
   * @param {string} word
   */
  #oneSlipAway(word) {
    const letters = [...word];
    if (letters.length < SHORTEST_MISTYPED || letters.length > LONGEST_PIECE || !ALL_LETTERS.test(word)) {
      return undefined;
    }
    let best = this.shortOfALetter.get(word) ?? Infinity;
    let before = letters[0];
    for (let at = 1; at < letters.length - 1; at++) {
      const letter = letters[at];
      const following = letters[at + 1];
      const after = word.slice(before.length + letter.length + following.length);
      const isDoubled = letter === following;
      const id = this.ids.get(isDoubled ? before + following + after : before + following + letter + after) ?? Infinity;
      if (id < this.englishIds || (!isDoubled && letters.length >= SHORTEST_SWAPPED)) {
        best = Math.min(best, id);
      }
      before += letter;
    }
    return best === Infinity ? undefined : best;
  }

  /**
   * The word's pieces, each the longest that fits. A character with none, as a hyphen, counts as a space.
   * @param {string[]} characters
   */
  #cut(characters) {
    const found = [];
    let prefix = "";
    let start = 0;
    while (start < characters.length && found.length < MAX_PIECES) {
      let end = Math.min(characters.length, start + LONGEST_PIECE);
      let piece = prefix + characters.slice(start, end).join("");
      while (end > start && !this.ids.has(piece)) {
        end--;
        piece = piece.slice(0, -characters[end].length);
      }
      if (end > start) {
        found.push(/** @type {number} */ (this.ids.get(piece)));
        prefix = LETTER_OR_NUMBER.test(characters[end - 1]) ? CONTINUES : "";
        start = end;
      } else {
        prefix = "";
        start++;
      }
    }
    return found;
  }

  /**
   * A symbol with no piece of its own, as emoji seldom have, is read by its Unicode name.
   * @param {string} spelling
   */
  #piecesOfName(spelling) {
    const row = this.symbols.indexOf(spelling.codePointAt(0) ?? 0);
    if (row < 0) {
      return [UNKNOWN_ID];
    }
    return [...this.symbolPieces.subarray(row * MAX_PIECES, (row + 1) * MAX_PIECES)].filter((id) => id > 0);
  }
}

/**
 * Each whole word's id, under every spelling that lacks one inner letter. The commonest word wins a tie.
 * @param {string[]} pieces
 */
function shortOfALetter(pieces) {
  /** @type {Map<string, number>} */
  const ids = new Map();
  for (let id = pieces.length - 1; id >= 0; id--) {
    const word = pieces[id];
    const letters = ALL_LETTERS.test(word) ? [...word] : [];
    let before = letters[0];
    for (const letter of letters.slice(1, -1)) {
      ids.set(before + word.slice(before.length + letter.length), id);
      before += letter;
    }
  }
  return ids;
}
