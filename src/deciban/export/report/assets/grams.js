// Words to tokens: columns/tokens/grams.py, for one document.
// Each different token comes once, in order of first use, with its key, its group, and the words that each use lies in.

const tokensOf = (() => {
  const { groups: { WORD, PHRASE, PIECE }, pieceBytes, links } = data.tokeniser;
  const [MULTIPLIER, HIGH_BITS, SHIFT, GOLDEN, HALF] = data.tokeniser.hashing.map(BigInt);
  const utf8 = new TextEncoder(), times = (a, b) => BigInt.asUintN(64, a * b);

  function keyOf(spelling, group) {
    const bytes = utf8.encode(spelling), eight = at => bytes.subarray(at, at + 8).reduceRight((all, byte) => (all << 8n) | BigInt(byte), 0n);
    let key = times(BigInt(bytes.length), MULTIPLIER), at = 0;
    for (; bytes.length - at > 8; at += 8) {
      key = times(key ^ eight(at), MULTIPLIER);
      key = times(key ^ (key >> SHIFT), MULTIPLIER);
      key ^= key >> SHIFT;
    }
    key ^= eight(at);
    for (let round = 0; round < 2; round++) key = times(key ^ (key >> HALF), GOLDEN);
    return ((key ^ (key >> HALF)) & HIGH_BITS) | BigInt(group);
  }

  // The first and last word of each compound such as "a.b-c", or with no punctuation of each pair in an unspaced script.
  function* rejoined({ text, words }, punctuation) {
    const begins = (word, pattern) => pattern.test(String.fromCodePoint(text.codePointAt(words[word].start)));
    const isLetters = word => begins(word, /[a-z0-9\u00c0-\u1fff]/u), isUnspaced = word => begins(word, /[\u0e00-\u1fff\u3000-\uffff\u{20000}-\u{10ffff}]/u);
    const linked = word => links.includes(text[words[word].end]) && words[word + 2]?.start === words[word].end + 1 && isLetters(word) && isLetters(word + 2);
    for (let first = 0; first < words.length - 1; first++) {
      let last = first;
      if (punctuation) while (linked(last)) last += 2;
      else last += text[words[first].end] !== " " && isUnspaced(first) && isUnspaced(first + 1);
      if (last > first) yield [first, last];
      first = Math.max(first, last - 1);
    }
  }

  // Each run of characters, and the word at its middle.
  function* pieces({ text, words }, size) {
    const characters = [];
    let at = 0, bytes = 0, word = 0;
    for (const character of text) {
      if (bytes >= pieceBytes) break;
      if (words[word + 1]?.start <= at) word++;
      characters.push({ character, word });
      [at, bytes] = [at + character.length, bytes + utf8.encode(character).length];
      const run = characters.slice(-size);
      if (run.length === size) yield [run.map(each => each.character).join(""), run[size >> 1].word];
    }
  }

  return (split, { words: [shortest, longest], characters: [fewest, most], punctuation, tagged }) => {
    const { text, words } = split, tokens = new Map();
    function add(spelling, group, first, last) {
      const name = group + spelling;
      if (!tokens.has(name)) tokens.set(name, { key: keyOf(spelling, group), group, uses: [] });
      tokens.get(name).uses.push([first, last]);
    }
    const addWords = (group, first, last) => add(text.slice(words[first].start, words[last].end), group, first, last);
    for (let size = Math.max(shortest, 1); size <= longest; size++) {
      for (let first = 0; first + size <= words.length; first++) addWords(Math.min(size - 1, PHRASE), first, first + size - 1);
    }
    if (shortest === 1 && !tagged && (punctuation || longest === 1)) {
      for (const [first, last] of rejoined(split, punctuation)) addWords(WORD, first, last);
    }
    for (let size = Math.max(fewest, 1); size <= most && words.length; size++) {
      for (const [spelling, word] of pieces(split, size)) add(spelling, PIECE, word, word);
    }
    return [...tokens.values()];
  };
})();
