// ---- The records of the words that were read last ----

/** @import { WordEncoder, WordRecord } from "./word_encoder.js" */

export class WordCache {
  /** @type {Map<string, CachedWord>} */
  #bySpelling = new Map();
  /** @type {CachedWord[]} */
  #slots = [];
  #hand = 0;
  #textsRead = 0;

  /**
   * @param {WordEncoder} encoder
   * @param {number} capacity In words. A text that has more makes room for them all.
   */
  constructor(encoder, capacity) {
    this.encoder = encoder;
    this.capacity = capacity;
  }

  /**
   * The records of one text's words. They hold until the next call.
   * @param {string[]} spellings
   */
  records(spellings) {
    this.#textsRead++;
    this.capacity = Math.max(this.capacity, spellings.length);
    return spellings.map((spelling) => {
      const known = this.#bySpelling.get(spelling);
      const word = known ?? this.#add(spelling);
      word.wasUsedAgain = Boolean(known);
      word.lastText = this.#textsRead;
      return word.record;
    });
  }

  /** @param {string} spelling */
  #add(spelling) {
    const word = this.#slots.length < this.capacity ? this.#newSlot() : this.#evict();
    word.spelling = [...spelling].join(""); // A part of a string would keep the whole text in memory.
    this.encoder.writeRecord(spelling, word.record);
    this.#bySpelling.set(word.spelling, word);
    return word;
  }

  #newSlot() {
    const word = { spelling: "", record: this.encoder.newRecord(), lastText: 0, wasUsedAgain: false };
    this.#slots.push(word);
    return word;
  }

  /** Goes round the slots to the next word that was not used since the last round, and is not in this text. */
  #evict() {
    for (;;) {
      this.#hand = (this.#hand + 1) % this.#slots.length;
      const word = this.#slots[this.#hand];
      if (!word.wasUsedAgain && word.lastText < this.#textsRead) {
        this.#bySpelling.delete(word.spelling);
        return word;
      }
      word.wasUsedAgain = false;
    }
  }
}

/** @typedef {{ spelling: string, record: WordRecord, lastText: number, wasUsedAgain: boolean }} CachedWord */
