// ---- A small assembler for WebAssembly, so that the kernels below are source code and not a binary ----

/**
 * The bytes of an expression.
 * @typedef {number[]} Code
 */

const VALUE_TYPES = { integer: 0x7f, float: 0x7d, lanes: 0x7b };
const [BLOCK_WITHOUT_RESULT, LOOP, END, BRANCH_IF, LOCAL_GET, LOCAL_SET] = [0x40, 0x03, 0x0b, 0x0d, 0x20, 0x21];
const VECTOR_PREFIX = 0xfd;

/** Integers, which count and address. An operand may also be a whole number from 0. */
export const i32 = {
  /** @param {Code | number} value */
  of: (value) => (typeof value === "number" ? [0x41, ...encoded(value, 64)] : value),
  add: integerInstruction(0x6a),
  mul: integerInstruction(0x6c),
  lessThan: integerInstruction(0x49),
};

/** Four floats. An operand may also be a number, which then fills all four lanes. */
export const f32x4 = {
  /** @param {Code | number} value */
  of: (value) => (typeof value === "number" ? [VECTOR_PREFIX, 0x0c, ...bytesOfLanes(value)] : value),
  splat: vectorInstruction(0x13),
  firstLane: vectorInstruction(0x1f, 0),
  nearest: vectorInstruction(0x6a),
  add: vectorInstruction(0xe4),
  sub: vectorInstruction(0xe5),
  mul: vectorInstruction(0xe6),
  div: vectorInstruction(0xe7),
  min: vectorInstruction(0xea),
  max: vectorInstruction(0xeb),
  fromIntegers: vectorInstruction(0xfa),
};

/** Four integers of 32 bits, or the bits of four floats. */
export const i32x4 = {
  add: vectorInstruction(0xae),
  sub: vectorInstruction(0xb1),
  shiftLeft: vectorInstruction(0xab),
  shiftRight: vectorInstruction(0xac),
  fromFloats: vectorInstruction(0xf8),
  fromLowHalf: vectorInstruction(0xa7), // Of eight integers of 16 bits.
  dotOfPairs: vectorInstruction(0xba), // Of twice eight integers of 16 bits.
};

/** Eight integers of 16 bits. */
export const i16x8 = {
  loadBytes: vectorInstruction(0x01, 0, 0),
  narrow: vectorInstruction(0x85),
};

/** Any 16 bytes. */
export const v128 = {
  /** @type {(address: Code, offset?: number) => Code} */
  load: (address, offset = 0) => [...address, VECTOR_PREFIX, 0x00, 0, ...encoded(offset)],
  evenLanes: shuffle(0, 2, 4, 6),
  oddLanes: shuffle(1, 3, 5, 7),
};

/** One function, which is written a statement at a time. */
export class Kernel {
  /** @type {number[]} */
  parameters = [];
  /** @type {number[]} */
  variables = [];
  /** @type {number[]} */
  results = [];
  /** @type {Code} */
  body = [];

  /**
   * The next parameters. All are declared before any variable.
   * @param {keyof typeof VALUE_TYPES} type
   * @param {number} count
   * @returns {Code[]}
   */
  takes(type, count) {
    return Array.from({ length: count }, () => [LOCAL_GET, this.parameters.push(VALUE_TYPES[type]) - 1]);
  }

  /**
   * A new variable, with this value.
   * @param {Code} value
   * @param {keyof typeof VALUE_TYPES} type
   */
  variable(value, type = "lanes") {
    const variable = [LOCAL_GET, ...encoded(this.parameters.length + this.variables.length)];
    this.variables.push(VALUE_TYPES[type]);
    this.set(variable, value);
    return variable;
  }

  /**
   * @param {Code} variable
   * @param {Code} value
   */
  set(variable, value) {
    this.body.push(...value, LOCAL_SET, ...variable.slice(1));
  }

  /**
   * @param {Code} address
   * @param {Code} lanes
   */
  store(address, lanes) {
    this.body.push(...address, ...lanes, VECTOR_PREFIX, 0x0b, 0, 0);
  }

  /**
   * `at = 0; do { write(at); at += stride } while (at < end)`
   * @param {Code} end
   * @param {number} stride
   * @param {(at: Code) => void} write
   */
  loop(end, stride, write) {
    const at = this.variable(i32.of(0), "integer");
    this.body.push(LOOP, BLOCK_WITHOUT_RESULT);
    write(at);
    this.set(at, i32.add(at, stride));
    this.body.push(...i32.lessThan(at, end), BRANCH_IF, 0, END);
  }

  /** @param {Code} value */
  returnsFloat(value) {
    this.results.push(VALUE_TYPES.float);
    this.body.push(...value);
  }
}

/**
 * A module that imports `env.memory`, and exports the kernel that each of `writers` writes under that one's name.
 * @param {Record<string, (kernel: Kernel) => void>} writers
 */
export function assemble(writers) {
  const kernels = Object.values(writers).map((write) => {
    const kernel = new Kernel();
    write(kernel);
    return kernel;
  });
  const types = kernels.map(({ parameters, results }) => [0x60, ...counted(parameters), ...counted(results)]);
  const memory = [...bytesOfName("env"), ...bytesOfName("memory"), 0x02, 0, 0];
  const names = Object.keys(writers).map((name, number) => [...bytesOfName(name), 0x00, number]);
  const bodies = kernels.map(({ variables, body }) =>
    counted([...counted(variables.map((type) => [1, type])), ...body, END]),
  );
  const sections = { 1: types, 2: [memory], 3: [...kernels.keys()], 7: names, 10: bodies };

  const bytes = [0, ...new TextEncoder().encode("asm"), 1, 0, 0, 0];
  for (const [id, entries] of Object.entries(sections)) {
    bytes.push(Number(id), ...counted(counted(entries)));
  }
  return new Uint8Array(bytes);
}

/**
 * @param {number} opcode
 * @returns {(...operands: (Code | number)[]) => Code}
 */
function integerInstruction(opcode) {
  return (...operands) => [...operands.flatMap(i32.of), opcode];
}

/**
 * @param {number} opcode
 * @param {number[]} immediates
 * @returns {(...operands: (Code | number)[]) => Code}
 */
function vectorInstruction(opcode, ...immediates) {
  return (...operands) => [...operands.flatMap(f32x4.of), VECTOR_PREFIX, ...encoded(opcode), ...immediates];
}

/**
 * The instruction that picks these of the eight lanes of its two operands.
 * @param {number[]} lanes
 */
function shuffle(...lanes) {
  return vectorInstruction(0x0d, ...lanes.flatMap((lane) => [0, 1, 2, 3].map((byte) => 4 * lane + byte)));
}

/**
 * A whole number from 0, in LEB128.
 * @param {number} value
 * @param {number} limit That of the last byte. Where the number is read with a sign, it is 64.
 * @returns {Code}
 */
function encoded(value, limit = 128) {
  return value < limit ? [value] : [(value & 127) | 128, ...encoded(value >> 7, limit)];
}

/**
 * The entries, after their count.
 * @param {(Code | number)[]} entries
 * @returns {Code}
 */
function counted(entries) {
  return [...encoded(entries.length), ...entries.flat()];
}

/** @param {string} name */
function bytesOfName(name) {
  return counted([...new TextEncoder().encode(name)]);
}

/** @param {number} value */
function bytesOfLanes(value) {
  return new Uint8Array(new Float32Array(4).fill(value).buffer);
}
