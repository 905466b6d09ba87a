// ---- HTML, as its reader sees it. Every character keeps its place, so offsets stay those of the HTML ----

const SPACE = String.raw`\p{White_Space}\x1c-\x1f`;
const ONE_SPACE = new RegExp(`^[${SPACE}]+$`, "u");
const ENDS_IN_A_LETTER = /[\p{L}\p{N}]$/u;
const ZERO_WIDTH = "\u200b";
const ENTITY = /&#?[\p{L}\p{N}_]{2,8};/gu;
const NUMBERED_ENTITY = /^&#(?:(\d+)|[xX]([\da-fA-F]+));?(.*)$/u;
const UNSEEN = new RegExp(
  [
    String.raw`<(head|style|script|title)(?:[${SPACE}][^<>]*)?>.*?(?:</\1[${SPACE}]*>|$)`,
    "<!--.*?(?:-->|$)",
    String.raw`<[/!?]?[a-z][\p{L}\p{N}_:-]*(?:[${SPACE}/][^<>]*)?>`,
  ].join("|"),
  "gisu",
);

/**
 * @typedef {object} HtmlTables
 * @property {string} sign A pattern for what only HTML has. A question about "<div>" is plain text.
 * @property {Record<string, string>} names Each entity's characters. Some names also stand with no semicolon.
 * @property {Record<number, string>} numbers For the numbers that do not stand for their own code point.
 */

export class Markup {
  /** @param {HtmlTables} tables */
  constructor(tables) {
    this.sign = new RegExp(tables.sign, "i");
    this.names = new Map(Object.entries(tables.names));
    this.numbers = tables.numbers;
  }

  /**
   * The text with spaces for its tags, and characters for its entities.
   * @param {string} text
   */
  visible(text) {
    if (!text.includes("<") || !this.sign.test(text)) {
      return text;
    }
    const shown = text.replace(UNSEEN, (tag) => " ".repeat(tag.length));
    return shown.replace(ENTITY, (entity, at) => {
      const characters = this.#unescape(entity);
      if (ONE_SPACE.test(characters)) {
        return " ".repeat(entity.length);
      }
      // The filling goes inside the word, so that the word's offsets take in the whole entity.
      const followsALetter = ENDS_IN_A_LETTER.test(shown.slice(Math.max(at - 2, 0), at));
      return followsALetter
        ? characters.padStart(entity.length, ZERO_WIDTH)
        : characters.padEnd(entity.length, ZERO_WIDTH);
    });
  }

  /** @param {string} entity */
  #unescape(entity) {
    const numbered = NUMBERED_ENTITY.exec(entity);
    if (numbered) {
      const [, decimal, hexadecimal, rest] = numbered;
      return this.#character(decimal ? Number(decimal) : Number.parseInt(hexadecimal, 16)) + rest;
    }
    for (let end = entity.length; end > 1; end--) {
      const characters = this.names.get(entity.slice(1, end));
      if (characters) {
        return characters + entity.slice(end);
      }
    }
    return entity;
  }

  /** @param {number} code */
  #character(code) {
    const isSurrogate = code >= 0xd800 && code <= 0xdfff;
    if (isSurrogate || code > 0x10ffff) {
      return "\ufffd";
    }
    return this.numbers[code] ?? String.fromCodePoint(code);
  }
}
