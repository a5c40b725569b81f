// A text's folded words: columns/tokens/words.py and characters.py, for one document.
// Word i is `text.slice(start, end)`. One space stands for each gap, and around the whole.

const splitWords = (() => {
  const { kinds, special, respelled, caseFolds, symbols, flags, skinTones, selectors, unspaced, longestTag } = data.tokeniser;
  const { SPACE, LETTER, UNSPACED, SYMBOL, FLAG, PUNCTUATION, JOINER, MARK, GLUE } = kinds;
  const TAG = new RegExp(`^[!-9;-~]{0,${longestTag - 1}}:`);
  const within = (spans, character) => spans.some(([start, stop]) => start <= character.codePointAt() && character.codePointAt() < stop);

  function fold(character) {
    if (character in special || character in respelled) return respelled[character] ?? character;
    if (/\p{Cf}/u.test(character) || within(selectors, character)) return "";
    return Array.from(character.normalize("NFKD"), part => caseFolds[part] ?? part.toLowerCase()).join("").normalize("NFKD");
  }

  function kindOf(character) {
    if (character in special) return special[character];
    if (within(symbols, character)) return within(flags, character) ? FLAG : within(skinTones, character) ? MARK : SYMBOL;
    if (/\p{M}/u.test(character)) return MARK;
    if (/[\p{L}\p{N}\p{Cn}]/u.test(character)) return within(unspaced, character) ? UNSPACED : LETTER;
    if (/[\p{Sc}\p{So}]/u.test(character)) return SYMBOL;
    return /[\p{P}\p{S}]/u.test(character) ? PUNCTUATION : SPACE;
  }

  // Each word, and whether a space comes before it.
  function wordsOf(line, punctuation) {
    const words = [];
    let growing = SPACE, joiner = ""; // The kind of the word that is still open; a joiner that waits to see what follows.
    for (const character of Array.from(line).flatMap(each => [...fold(each)])) {
      const kind = kindOf(character), last = words.at(-1);
      if (kind === MARK) {
        if (growing !== SPACE && !joiner && !(character === "\u0307" && last.word.endsWith("i"))) last.word += character;
      } else if (kind === GLUE) {
        if (growing === SYMBOL) joiner = character;
      } else if (kind === JOINER && !punctuation && growing === LETTER && !joiner) {
        joiner = character;
      } else if (kind === SPACE || (kind >= PUNCTUATION && !punctuation)) {
        [growing, joiner] = [SPACE, ""];
      } else if (kind === growing && (kind === LETTER || kind === FLAG || joiner)) {
        last.word += joiner + character;
        [growing, joiner] = [kind === FLAG ? SYMBOL : kind, ""];
      } else {
        words.push({ word: character, spaced: growing === SPACE || (growing === LETTER && joiner) });
        [growing, joiner] = [kind, ""];
      }
    }
    return words;
  }

  return (typed, { punctuation, tagged }) => {
    const words = [];
    let text = "";
    for (const line of typed.replaceAll("\0", " ").split("\n")) {
      const tag = (tagged && line.match(TAG)?.[0].toLowerCase()) || "";
      for (const { word, spaced } of wordsOf(line.slice(tag.length), punctuation)) {
        const start = text.length + Boolean(spaced || tagged);
        text += (spaced || tagged ? " " : "") + tag + word.normalize("NFD"); // That puts its marks in order.
        words.push({ start, end: text.length });
      }
    }
    return { text: `${text} `, words };
  };
})();
