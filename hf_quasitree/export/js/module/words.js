// ---- Splitting text into words, by the Penn Treebank's conventions, and into characters where it has no spaces ----

/**
 * A word, with its start and its end in the text.
 * @typedef {{ text: string, start: number, end: number }} Word
 */

/**
 * @typedef {object} SplittingTables
 * @property {string[]} clitics What follows the apostrophe in "it's" and "we're".
 * @property {string[]} auxiliaries What comes before the "nt" of "isnt".
 * @property {string[]} titles The abbreviations that keep their full stop.
 * @property {string[]} endings Of addresses and of files' names.
 * @property {Record<string, string>} classes Unicode's classes of characters for which JavaScript has no name.
 */

const PLAIN_ASCII = /^[\0-_a-\x7f]*$/; // Without the backtick, which may stand for an apostrophe.
const APOSTROPHE = /(?<=\p{sc=Latin})[`´ʼ′＇‘](?=\p{sc=Latin})/gu;
// Joiners and variation selectors are part of emoji and of some scripts. After a Latin letter they are stray.
const INVISIBLE = /(?!\u200c|\u200d|[\u{e0020}-\u{e007f}])\p{Cf}|(?<=^|[\p{sc=Latin}\p{ASCII}\p{DI}])\p{DI}/gu;

export class Splitter {
  /** @param {SplittingTables} tables */
  constructor(tables) {
    this.pattern = wordPattern(tables);
  }

  /**
   * Reading stops after `most` words, so that an enormous text costs little.
   * @param {string} text
   * @param {number} most
   * @returns {Word[]}
   */
  split(text, most) {
    const { tidy, places } = tidied(text);
    const words = [];
    this.pattern.lastIndex = 0;
    while (words.length < most) {
      const match = this.pattern.exec(tidy);
      if (!match) {
        break;
      }
      const start = match.index;
      const end = start + match[0].length;
      words.push({ text: match[0], start: places ? places[start] : start, end: places ? places[end - 1] + 1 : end });
    }
    return words;
  }
}

/**
 * The text with plain apostrophes and no invisible characters and, if any were dropped, where the others stood.
 * @param {string} text
 */
function tidied(text) {
  if (PLAIN_ASCII.test(text)) {
    return { tidy: text, places: null };
  }
  const dropped = new Set();
  const visible = text.replace(INVISIBLE, (character, at) => {
    dropped.add(at).add(at + character.length - 1);
    return "";
  });
  const places = dropped.size ? [...Array(text.length).keys()].filter((place) => !dropped.has(place)) : null;
  return { tidy: visible.replace(APOSTROPHE, "'"), places };
}

/** @param {SplittingTables} tables */
function wordPattern({ clitics, auxiliaries, titles, endings, classes }) {
  const raw = String.raw;
  const wordCharacter = raw`[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]`;
  const wordEnd = `(?!${wordCharacter})`;
  const space = raw`\p{White_Space}`;

  const clitic = `['’]${anyCase(clitics)}${wordEnd}`;
  const not = `[nN]['’][tT]${wordEnd}`;
  const letters = `(?:[a-mo-zA-MO-Z0-9]|(?!${not}|${classes.unspaced})${wordCharacter})+`;
  const joiner = anyOf([
    "-(?![LR][RSC]B-)",
    "[&@]",
    raw`(?<=\p{Nd})[,:](?=\p{Nd})`,
    `(?!${clitic})['’]`,
    raw`[./](?!(?<=\p{L}{2}.)\p{L})`, // Not between two words, as in "good.Loved" and "card/pin".
    raw`\\/(?!(?<=\p{L}{2}..)\p{L})`,
    raw`\.(?=${anyOf(endings)}${wordEnd})`,
    raw`(?<=(?<!${wordCharacter})(?:www|Ph))\.`,
  ]);
  const attached = anyOf([
    classes.attaches,
    raw`${classes.pictograph}(?<=${classes.pictograph}${classes.extend}*\u200d.)`,
    `${classes.consonant}(?<=${classes.linker}${classes.in_conjunct}*.)`,
  ]);

  const word = anyOf([
    // The first half of "cannot", "gonna", "gotta" and "isnt".
    `${anyCase(["can"])}(?=${anyCase(["not"])}${wordEnd})`,
    `${anyCase(["gon", "wan"])}(?=${anyCase(["na"])}${wordEnd})`,
    `${anyCase(["got"])}(?=${anyCase(["ta"])}${wordEnd})`,
    `${anyCase(auxiliaries)}(?=${anyCase(["nt"])}${wordEnd})`,
    // A treebank's brackets and quotes.
    "-[LR][RSC]B-|``|''",
    // Contractions.
    not,
    clitic,
    raw`['’](?:\p{Nd}0s|em|til)${wordEnd}`,
    // Abbreviations, and then names such as "C++".
    raw`(?:[a-zA-Z]\.){2,8}${wordEnd}`,
    raw`${anyOf([...titles, "[A-HJ-Z]"])}\.(?=${space}+[^${space}]|[,;:?!)])`,
    raw`(?:Mrs?|Ms|Dr)\.(?=[A-Z])`,
    raw`No\.(?=${space}\p{Nd})`,
    raw`[a-zA-Z](?:\+\+|#)${wordEnd}`,
    // An ordinary word or number.
    raw`(?=[\p{L}\p{N}_])${letters}(?:${joiner}${letters})*`,
    // Runs of punctuation.
    raw`\.{2,}|-{2,}|[?!]+|(?:\\?\*)+|\\/`,
    // A flag, a symbol, an emoji or a letter with its marks.
    raw`(?:\p{RI}{2}|[^${space}\p{Cc}\p{Cf}\p{Cs}])${attached}*`,
  ]);
  return new RegExp(word, "gu");
}

/** @param {string[]} patterns */
function anyOf(patterns) {
  return `(?:${patterns.join("|")})`;
}

/**
 * A pattern for any of these words, in ASCII letters alone.
 * @param {string[]} words
 */
function anyCase(words) {
  return anyOf(words.map((word) => word.replace(/./g, (letter) => `[${letter}${letter.toUpperCase()}]`)));
}
