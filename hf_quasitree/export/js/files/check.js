// Checks the module against the test vectors, which have the answers of the Python package: `node check.js`.

/** @import { Entity, Token } from "./index.js" */
import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { load } from "./index.js";

/**
 * @typedef {object} Vector
 * @property {string} text
 * @property {string[]} words
 * @property {[number, number][]} offsets
 * @property {number[]} input_ids
 * @property {number[][]} piece_ids
 * @property {number[][]} character_ids
 * @property {number[]} embedding
 * @property {number[]} [probabilities]
 * @property {{ entities?: Entity[] }} [answer]
 */

const TOLERANCE = 0.02;
/** At a label's threshold, or where two readings of a text are about equally likely, rounding decides. */
const MOST_CLOSE_CALLS = 2;

const model = await load();
/** @type {Vector[]} */
const vectors = JSON.parse(readFileSync(new URL("./test_vectors.json", import.meta.url), "utf8"));
// A predicted score may be of any size, so its tolerance grows with the largest.
const scale = Math.max(1, ...vectors.map((vector) => Math.abs(vector.probabilities?.[0] ?? 0)));
const faults = [];
const otherAnswers = [];

for (const vector of vectors) {
  const name = JSON.stringify(vector.text.slice(0, 60));
  if (!isDeepStrictEqual(model.tokenize(vector.text), tokensOf(vector))) {
    faults.push(`${name} has other words or ids.`);
  } else if (!areClose((await model.embed(vector.text))[0], vector.embedding)) {
    faults.push(`${name} has another embedding.`);
  } else if (!((await hasSameProbabilities(vector)) && (await hasSameSpans(vector)))) {
    otherAnswers.push(`${name} has another answer.`);
  }
}

if (faults.length || otherAnswers.length > MOST_CLOSE_CALLS) {
  console.error([...faults, ...otherAnswers].join("\n"));
  process.exitCode = 1;
} else {
  const same = vectors.length - otherAnswers.length;
  console.log(
    `All ${vectors.length} test vectors have the same words and ids, and ${same} the same answer to within ${TOLERANCE}.`,
  );
}

/**
 * @param {Vector} vector
 * @returns {Token[]}
 */
function tokensOf(vector) {
  return vector.words.map((text, word) => ({
    text,
    start: inUtf16(vector.text, vector.offsets[word][0]),
    end: inUtf16(vector.text, vector.offsets[word][1]),
    pieces: [vector.input_ids[word], ...vector.piece_ids[word]].filter((id) => id > 0),
    characters: vector.character_ids[word].filter((code) => code > 0),
  }));
}

/** @param {Vector} vector */
async function hasSameProbabilities({ text, probabilities }) {
  return !probabilities || areClose((await model.predictProba(text))[0], probabilities, scale * TOLERANCE);
}

/** @param {Vector} vector */
async function hasSameSpans({ text, answer }) {
  const expected = answer?.entities;
  if (!expected) {
    return true;
  }
  const [{ entities: found = [] }] = await model.predict(text);
  const expectedPlaces = expected.map(({ start, end, label }) => [inUtf16(text, start), inUtf16(text, end), label]);
  const foundPlaces = found.map(({ start, end, label }) => [start, end, label]);
  const expectedScores = expected.map((span) => span.score);
  const foundScores = found.map((span) => span.score);
  return isDeepStrictEqual(foundPlaces, expectedPlaces) && areClose(foundScores, expectedScores);
}

/**
 * @param {number[]} found
 * @param {number[]} expected
 */
function areClose(found, expected, tolerance = TOLERANCE) {
  return expected.every((number, at) => Math.abs(found[at] - number) <= tolerance);
}

/**
 * The test vectors count code points, and JavaScript's strings count an emoji as two.
 * @param {string} text
 * @param {number} codePoints
 */
function inUtf16(text, codePoints) {
  return [...text].slice(0, codePoints).join("").length;
}
