// ---- The model, as index.d.ts describes it ----

/** @import { Arithmetic } from "./arithmetic.js" */
/** @import { Answer, LoadOptions, Model, Texts } from "./index.js" */
/** @import { Weights } from "./weights.js" */
/** @import { WordRecord } from "./word_encoder.js" */
/** @import { Word } from "./words.js" */
import { ChainEncoder, EMBEDDING_LENGTH } from "./chain_encoder.js";
import { LinearPath } from "./linear_path.js";
import { Segmenter } from "./segmenting.js";
import { quickestArithmetic } from "./simd.js";
import { SpanHead } from "./span_head.js";
import { firstNumbers } from "./tasks.js";
import { TextHead } from "./text_head.js";
import { Vocabulary } from "./vocabulary.js";
import { readWeights } from "./weights.js";
import { WordCache } from "./word_cache.js";
import { WordEncoder } from "./word_encoder.js";

const CACHE_WORDS = 16_384;
const LONGEST_TEXT = 2_000_000; // As `String.length` counts.
const SHORTEN = "Shorten it, or load the model with { truncation: true }.";

/** One text of a list cannot be used. */
export class TextError extends Error {
  name = "TextError";

  /**
   * @param {number} index
   * @param {string} problem
   */
  constructor(index, problem) {
    super(`The text at index ${index} ${problem}`);
    this.index = index;
  }
}

/**
 * @param {LoadOptions} options
 * @returns {Promise<Model>}
 */
export async function load({
  weights: source = new URL("./weights.bin", import.meta.url),
  truncation = false,
  cacheWords = CACHE_WORDS,
} = {}) {
  if (!(Number.isInteger(cacheWords) && cacheWords >= 0)) {
    throw new RangeError(`cacheWords is ${cacheWords}; it must be a whole number from 0, such as 2000.`);
  }
  const weights = await readWeights(source);
  const { max_words: maxWords, floats_a_word: floatsAWord } = weights.settings;
  const bytes = weights.buffer.byteLength + 4 * floatsAWord * (Math.max(cacheWords, maxWords) + 100);
  return new TextModel(weights, await quickestArithmetic(bytes), truncation, cacheWords);
}

/** @implements {Model} */
class TextModel {
  #settings;
  #truncation;
  #vocabulary;
  #segmenter;
  #cache;
  #encoder;
  #textHead;
  #spanHead;

  /**
   * @param {Weights} weights
   * @param {Arithmetic} arithmetic
   * @param {boolean} truncation
   * @param {number} cacheWords
   */
  constructor(weights, arithmetic, truncation, cacheWords) {
    const { settings } = weights;
    const linearPath = weights.has("linear_path.values") ? new LinearPath(weights, arithmetic) : undefined;
    this.#settings = settings;
    this.#truncation = truncation;
    this.#vocabulary = new Vocabulary(weights);
    this.#segmenter = new Segmenter(weights, this.#vocabulary);
    this.#cache = new WordCache(new WordEncoder(weights, arithmetic, this.#vocabulary, linearPath), cacheWords);
    this.#encoder = new ChainEncoder(weights, arithmetic);
    this.#textHead = settings.text_head ? new TextHead(weights, arithmetic, linearPath) : undefined;
    this.#spanHead = settings.span_head ? new SpanHead(weights, arithmetic) : undefined;
    /** @type {Model["task"]} */
    this.task = settings.task;
    /** @type {string[]} */
    this.labels = [...(settings.text_head?.labels ?? [])];
  }

  /** @type {Model["predict"]} */
  async predict(texts, { minScore } = {}) {
    this.#checkHasLabels();
    if (minScore !== undefined && this.task === "regression") {
      throw new RangeError("minScore is for models that give labels, and this one gives a number. Leave it out.");
    }
    if (minScore !== undefined && !(minScore >= 0 && minScore <= 1)) {
      throw new RangeError(`minScore is ${minScore}; it must be from 0 to 1, such as 0.9.`);
    }
    return listOf(texts).map((text, index) => this.#answer(text, this.#words(text, index), minScore ?? 0));
  }

  /** @type {Model["predictProba"]} */
  async predictProba(texts) {
    this.#checkHasLabels();
    const head = this.#textHead;
    if (!head) {
      throw new Error("This model labels words and has no intents, so a whole text has no label. Use predict.");
    }
    return listOf(texts).map((text, index) => {
      const records = this.#read(this.#words(text, index));
      return head.probabilities(records, this.#encoder, this.#readableMargin(records));
    });
  }

  /** @type {Model["embed"]} */
  async embed(texts) {
    return listOf(texts).map((text, index) => {
      this.#read(this.#words(text, index));
      return firstNumbers(this.#encoder.embedding, this.#settings.sentence_size).map(
        (value) => value / EMBEDDING_LENGTH,
      );
    });
  }

  /** @type {Model["tokenize"]} */
  tokenize(text) {
    return this.#words(text, 0).map((word) => {
      const spelling = this.#vocabulary.spelling(word.text);
      return { ...word, pieces: this.#vocabulary.pieces(spelling), characters: this.#vocabulary.characters(spelling) };
    });
  }

  #checkHasLabels() {
    if (!this.task) {
      throw new Error("This model is a base, with no labels. Call embed, or export a model that was trained from it.");
    }
  }

  /**
   * Only this step finds fault with a text.
   * @param {unknown} text
   * @param {number} index
   */
  #words(text, index) {
    if (typeof text !== "string") {
      throw new TextError(
        index,
        `is not a string, but ${text === null ? "null" : typeof text}. Drop or fill such rows.`,
      );
    }
    if (text.length > LONGEST_TEXT && !this.#truncation) {
      throw new TextError(index, `has more than ${LONGEST_TEXT.toLocaleString("en")} characters. ${SHORTEN}`);
    }
    const limit = this.#settings.max_words;
    const words = this.#segmenter.words(text.slice(0, LONGEST_TEXT), this.#truncation ? limit : limit + 1);
    if (!words.length) {
      throw new TextError(index, "has no words. Remove empty and blank texts.");
    }
    if (words.length > limit) {
      throw new TextError(index, `has more than ${limit.toLocaleString("en")} words. ${SHORTEN}`);
    }
    return words;
  }

  /**
   * Has the encoder read the words, and returns their records.
   * @param {Word[]} words
   */
  #read(words) {
    const records = this.#cache.records(words.map((word) => this.#vocabulary.spelling(word.text)));
    this.#encoder.read(records);
    return records;
  }

  /**
   * @param {string} text
   * @param {Word[]} words
   * @param {number} minScore
   * @returns {Answer}
   */
  #answer(text, words, minScore) {
    const records = this.#read(words);
    const readable = this.#readableMargin(records);
    const head = this.#textHead;
    const answer = head ? head.task.answer(head.probabilities(records, this.#encoder, readable), minScore) : {};
    if (this.#spanHead) {
      const entities = this.#spanHead.entities(text, words, this.#encoder, readable);
      answer.entities = entities.filter((entity) => entity.score >= minScore);
    }
    return answer;
  }

  /**
   * Below 0 if most of the text's characters are in words with no piece. Null where it would change nothing.
   * @param {WordRecord[]} records
   */
  #readableMargin(records) {
    let unreadable = 0;
    let all = 0;
    for (const { size, isReadable } of records) {
      unreadable += isReadable ? 0 : size;
      all += size;
    }
    return unreadable && this.#settings.doubts_unreadable ? 40 * (0.5 - unreadable / all) : null;
  }
}

/**
 * @param {Texts} texts
 * @returns {string[]}
 */
function listOf(texts) {
  if (typeof texts === "string") {
    return [texts];
  }
  if (!texts?.[Symbol.iterator]) {
    throw new TypeError("texts is neither a string nor a list. Give an array of strings.");
  }
  return [...texts];
}
