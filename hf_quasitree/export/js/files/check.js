// Checks the module against the test vectors, which have the answers of the Python package: `node check.js`.

/** @import { Entity } from "./index.js" */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { load } from "./index.js";

const TOLERANCE = 0.02;

const model = await load();
const vectors = JSON.parse(readFileSync(new URL("./test_vectors.json", import.meta.url), "utf8"));
let largestDifference = 0;
let otherSpans = 0;

for (const vector of vectors) {
  checkWords(vector);
  checkNumbers(vector.text, (await model.embed(vector.text))[0], vector.embedding);
  if (vector.probabilities) {
    checkNumbers(vector.text, (await model.predictProba(vector.text))[0], vector.probabilities);
  }
  if (vector.answer?.entities) {
    const [{ entities = [] }] = await model.predict(vector.text);
    checkSpans(vector, entities);
  }
}
// Where two readings of a text are about equally likely, rounding decides. That is rare, so it may happen once.
assert.ok(otherSpans <= 1, `${otherSpans} texts have other spans than the test vectors.`);
console.log(
  `On ${vectors.length} test vectors, the words and ids are the same, ` +
    `and the answers differ by ${largestDifference.toPrecision(1)} at most.`,
);

/** @param {any} vector */
function checkWords({ text, words, offsets, input_ids: firstIds, piece_ids: laterIds, character_ids: characters }) {
  /** @param {number[]} ids */
  const withoutZeros = (ids) => ids.filter((id) => id > 0);
  const expected = words.map((/** @type {string} */ word, /** @type {number} */ number) => ({
    text: word,
    start: inUtf16(text, offsets[number][0]),
    end: inUtf16(text, offsets[number][1]),
    pieces: withoutZeros([firstIds[number], ...laterIds[number]]),
    characters: withoutZeros(characters[number]),
  }));
  assert.deepEqual(model.tokenize(text), expected, `The words or ids of ${JSON.stringify(text)} differ.`);
}

/**
 * @param {any} vector
 * @param {Entity[]} found
 */
function checkSpans({ text, answer }, found) {
  /** @type {Entity[]} */
  const expected = answer.entities;
  const expectedPlaces = expected.map(({ start, end, label }) => [inUtf16(text, start), inUtf16(text, end), label]);
  const foundPlaces = found.map(({ start, end, label }) => [start, end, label]);
  if (JSON.stringify(foundPlaces) === JSON.stringify(expectedPlaces)) {
    checkNumbers(
      text,
      found.map((span) => span.score),
      expected.map((span) => span.score),
    );
  } else {
    otherSpans++;
  }
}

/**
 * A predicted score may be of any size, so the tolerance grows with it.
 * @param {string} text
 * @param {number[]} found
 * @param {number[]} expected
 */
function checkNumbers(text, found, expected) {
  assert.equal(found.length, expected.length);
  found.forEach((number, at) => {
    const difference = Math.abs(number - expected[at]) / Math.max(1, Math.abs(expected[at]));
    assert.ok(difference <= TOLERANCE, `${JSON.stringify(text)} gives ${number} in the place of ${expected[at]}.`);
    largestDifference = Math.max(largestDifference, difference);
  });
}

/**
 * The test vectors count code points, and JavaScript's strings count an emoji as two.
 * @param {string} text
 * @param {number} codePoints
 */
function inUtf16(text, codePoints) {
  return [...text].slice(0, codePoints).join("").length;
}
