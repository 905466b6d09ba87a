// ---- The same arithmetic as WebAssembly kernels, four floats at a time. They take addresses, and sizes in bytes ----

/** @import { Code, Kernel } from "./assembler.js" */
import { GATES, GELU_CUBE, GELU_SCALE } from "./arithmetic.js";
import { f32x4, i16x8, i32, i32x4, v128 } from "./assembler.js";

/** A layer's weights lie in blocks of so many rows and columns, in the order in which `multiply` reads them. */
export const BLOCK = 8;
const LANE_BYTES = 16;
const FRACTION_BITS = 23; // Those of a float that lie below its exponent.
const ROUNDING = 1.5 * 2 ** FRACTION_BITS; // Added to a float, it leaves the nearest whole number in the lowest bits.
const LARGEST_EXPONENT = 60; // The product of two such powers is still a float.
const POWER_OF_TWO_SERIES = [24, 6, 2, 1, 1].map((factorial, at) => Math.LN2 ** (4 - at) / factorial);
const LOGARITHM_SERIES = [2 / 7, 2 / 5, 2 / 3, 2];

/** @satisfies {Record<string, (kernel: Kernel) => void>} */
export const KERNELS = {
  /** Rounds `factor * source` to integers of 16 bits. */
  round(kernel) {
    const [target, source, targetBytes] = kernel.takes("integer", 3);
    const [factor] = kernel.takes("float", 1);
    kernel.loop(targetBytes, LANE_BYTES, (at) => {
      const address = i32.add(source, i32.mul(at, 2));
      const halves = [0, LANE_BYTES].map((offset) => f32x4.mul(v128.load(address, offset), f32x4.splat(factor)));
      kernel.store(i32.add(target, at), i16x8.narrow(...halves.map((half) => i32x4.fromFloats(f32x4.nearest(half)))));
    });
  },

  /** output = unit * scales * (weights input) + biases, where the weights and the input are integers of 16 bits. */
  multiply(kernel) {
    const [weights, scales, biases, input, inputBytes, output, outputBytes] = kernel.takes("integer", 7);
    const [unit] = kernel.takes("float", 1);
    kernel.loop(outputBytes, 4 * BLOCK, (rows) => {
      const sums = Array.from({ length: BLOCK }, () => kernel.variable(f32x4.of(0)));
      kernel.loop(inputBytes, LANE_BYTES, (columns) => {
        const values = kernel.variable(lanesAt(input, columns));
        sums.forEach((sum, row) => {
          kernel.set(sum, i32x4.add(sum, i32x4.dotOfPairs(v128.load(weights, row * LANE_BYTES), values)));
        });
        kernel.set(weights, i32.add(weights, BLOCK * LANE_BYTES));
      });
      for (let row = 0; row < BLOCK; row += 4) {
        const at = i32.add(rows, 4 * row);
        const totals = f32x4.fromIntegers(sumOfEach(kernel, i32x4.add, sums.slice(row, row + 4)));
        const scale = f32x4.mul(lanesAt(scales, at), f32x4.splat(unit));
        kernel.store(i32.add(output, at), f32x4.add(f32x4.mul(totals, scale), lanesAt(biases, at)));
      }
    });
  },

  dot(kernel) {
    const [first, second, bytes] = kernel.takes("integer", 3);
    const sum = kernel.variable(f32x4.of(0));
    kernel.loop(bytes, LANE_BYTES, (at) => {
      kernel.set(sum, f32x4.add(sum, f32x4.mul(lanesAt(first, at), lanesAt(second, at))));
    });
    kernel.returnsFloat(f32x4.firstLane(sumOfEach(kernel, f32x4.add, [sum, sum, sum, sum])));
  },

  add: adding((_, source, at) => lanesAt(source, i32.mul(at, 4))),

  addPowers: adding((kernel, source, at) => expOfLanes(kernel, lanesAt(source, i32.mul(at, 4)), 2)),

  addInt8: adding((_, source, at) => asFloats(i16x8.loadBytes(i32.add(source, at)))),

  addInt16: adding((_, source, at) => asFloats(lanesAt(source, i32.mul(at, 2)))),

  scale: inPlace((_, value, factor) => f32x4.mul(value, factor)),

  /** exp(factor * value) */
  exp: inPlace((kernel, value, factor) => expOfLanes(kernel, f32x4.mul(value, factor))),

  log: inPlace(logOfLanes),

  gelu: inPlace((kernel, value) => {
    const cubic = f32x4.mul(value, f32x4.add(1, f32x4.mul(GELU_CUBE, f32x4.mul(value, value))));
    return f32x4.div(value, f32x4.add(1, expOfLanes(kernel, cubic, -2 * GELU_SCALE)));
  }),

  /**
   * `state` is this direction's half. `own` and `given` have two words' shares of a gate, a and b, as powers of e:
   *
   *     sigmoid(a + b) = 1 / (1 + e^-a * e^-b)            tanh(a + b) = 2 / (1 + e^-2a * e^-2b) - 1
   */
  step(kernel) {
    const [own, given, cell, state, bytes] = kernel.takes("integer", 5);
    kernel.loop(bytes, LANE_BYTES, (at) => {
      const [input, output, update, forget] = Array.from({ length: GATES }, (_, gate) => {
        const place = i32.add(at, i32.mul(bytes, gate));
        return f32x4.add(1, f32x4.mul(lanesAt(own, place), lanesAt(given, place)));
      });
      const added = f32x4.div(f32x4.sub(f32x4.div(2, update), 1), input);
      const newCell = kernel.variable(f32x4.add(added, f32x4.div(lanesAt(cell, at), forget)));
      const twiceTanh = f32x4.sub(f32x4.div(4, f32x4.add(1, expOfLanes(kernel, newCell, -2))), 2);
      kernel.store(i32.add(cell, at), newCell);
      kernel.store(i32.add(state, at), f32x4.div(twiceTanh, output));
    });
  },
};

/**
 * The kernel for `values = change(values, factor)`.
 * @param {(kernel: Kernel, value: Code, factor: Code) => Code} change
 * @returns {(kernel: Kernel) => void}
 */
function inPlace(change) {
  return (kernel) => {
    const [values, bytes] = kernel.takes("integer", 2);
    const [factor] = kernel.takes("float", 1);
    kernel.loop(bytes, LANE_BYTES, (at) => {
      const value = kernel.variable(lanesAt(values, at));
      kernel.store(i32.add(values, at), change(kernel, value, f32x4.splat(factor)));
    });
  };
}

/**
 * The kernel for `target += factor * term(source)`. Its size and its `at` count numbers, and not bytes.
 * @param {(kernel: Kernel, source: Code, at: Code) => Code} term
 * @returns {(kernel: Kernel) => void}
 */
function adding(term) {
  return (kernel) => {
    const [target, source, size] = kernel.takes("integer", 3);
    const [factor] = kernel.takes("float", 1);
    kernel.loop(size, 4, (at) => {
      const address = i32.add(target, i32.mul(at, 4));
      const added = f32x4.mul(term(kernel, source, at), f32x4.splat(factor));
      kernel.store(address, f32x4.add(v128.load(address), added));
    });
  };
}

/**
 * @param {Code} start
 * @param {Code} at
 */
function lanesAt(start, at) {
  return v128.load(i32.add(start, at));
}

/**
 * The first four of eight integers of 16 bits.
 * @param {Code} integers
 */
function asFloats(integers) {
  return f32x4.fromIntegers(i32x4.fromLowHalf(integers));
}

/**
 * From four variables, the four sums of their lanes.
 * @param {Kernel} kernel
 * @param {(...operands: Code[]) => Code} add
 * @param {Code[]} variables
 */
function sumOfEach(kernel, add, [a, b, c, d]) {
  /** @type {(left: Code, right: Code) => Code} */
  const pairSums = (left, right) => kernel.variable(add(v128.evenLanes(left, right), v128.oddLanes(left, right)));
  return pairSums(pairSums(a, b), pairSums(c, d));
}

/**
 * exp(factor * value), as 2^whole * 2^fraction. A series gives the second to within 0.006%.
 * @param {Kernel} kernel
 * @param {Code} value
 */
function expOfLanes(kernel, value, factor = 1) {
  const unbounded = f32x4.mul(value, factor * Math.LOG2E);
  const exponent = kernel.variable(f32x4.max(f32x4.min(unbounded, LARGEST_EXPONENT), -LARGEST_EXPONENT));
  const whole = kernel.variable(f32x4.add(exponent, ROUNDING));
  const fraction = kernel.variable(f32x4.sub(exponent, f32x4.sub(whole, ROUNDING)));
  return i32x4.add(polynomial(POWER_OF_TWO_SERIES, fraction), i32x4.shiftLeft(whole, i32.of(FRACTION_BITS)));
}

/**
 * The logarithm of `2^whole * rest`, where `rest` is from 1 to 2. A series gives that of `rest` to within 0.00002.
 * Taking the bits of 1.0 from a float's leaves `whole` in the place of its exponent.
 * @param {Kernel} kernel
 * @param {Code} value
 */
function logOfLanes(kernel, value) {
  const whole = kernel.variable(i32x4.shiftRight(i32x4.sub(value, 1), i32.of(FRACTION_BITS)));
  const rest = kernel.variable(i32x4.sub(value, i32x4.shiftLeft(whole, i32.of(FRACTION_BITS))));
  const ratio = kernel.variable(f32x4.div(f32x4.sub(rest, 1), f32x4.add(rest, 1)));
  const ofRest = f32x4.mul(ratio, polynomial(LOGARITHM_SERIES, kernel.variable(f32x4.mul(ratio, ratio))));
  return f32x4.add(ofRest, f32x4.mul(f32x4.fromIntegers(whole), Math.LN2));
}

/**
 * @param {number[]} coefficients That of the highest power first.
 * @param {Code} variable
 */
function polynomial(coefficients, variable) {
  return coefficients.map(f32x4.of).reduce((sum, term) => f32x4.add(f32x4.mul(sum, variable), term));
}
