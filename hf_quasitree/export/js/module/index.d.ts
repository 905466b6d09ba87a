/** One text, or any list of them. Either way, the result is an array with an entry for each text. */
export type Texts = string | Iterable<string>;

/** A URL, in Node also a path, or the file's content. */
export type WeightsSource = string | URL | ArrayBuffer | Uint8Array;

export interface LoadOptions {
  /** By default, the `weights.bin` beside this module. */
  weights?: WeightsSource;
  /** Whether to cut a text that passes the length limits, rather than throw a `TextError`. */
  truncation?: boolean;
  /** For how many words the model keeps what it computed, at about 7 kB each. It never changes an answer. */
  cacheWords?: number;
}

/** A labelled part of a text. `text.slice(start, end)` is its `text`. */
export interface Entity {
  start: number;
  end: number;
  label: string;
  text: string;
  score: number;
}

/** Which fields it has depends on the model's `task`. */
export interface Answer {
  /** The class, or a tagger's intent. It is null below `minScore`. */
  label?: string | null;
  /** The probability of that label or, for regression, the prediction. */
  score?: number;
  /** With several labels a text, those that it has, the likeliest first. */
  labels?: string[];
  scores?: number[];
  /** A tagger's spans, in reading order. */
  entities?: Entity[];
}

/** A word as the model reads it. `start` and `end` are its place in the text. */
export interface Token {
  text: string;
  start: number;
  end: number;
  /** The ids of its first pieces. */
  pieces: number[];
  /** 2, the code points of its spelling, and 3, cut to 20. */
  characters: number[];
}

export interface Model {
  /** It is null for a base, which only embeds. */
  readonly task: "classification" | "multi_label" | "regression" | "token_classification" | null;
  /** In the order of `predictProba`'s columns. A tagger's are its intents. */
  readonly labels: readonly string[];
  /** A label whose score is below `minScore` becomes null or, where there are several, is left out. */
  predict(texts: Texts, options?: { minScore?: number }): Promise<Answer[]>;
  /** For each text, the probability of each of `labels`. A model that predicts a score has one column. */
  predictProba(texts: Texts): Promise<number[][]>;
  /** For each text, a vector of length 1. */
  embed(texts: Texts): Promise<number[][]>;
  tokenize(text: string): Token[];
}

/** One text of a list is blank, too long or no string. */
export class TextError extends Error {
  constructor(index: number, problem: string);
  /** Its place in the list. */
  readonly index: number;
}

export function load(options?: LoadOptions): Promise<Model>;
