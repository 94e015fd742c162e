// What a search means. Case and accents never matter.
const UNMARKED = { ø: "o", ł: "l", đ: "d", ð: "d", ß: "ss", æ: "ae", œ: "oe", ı: "i", þ: "th" };
const COMPARISONS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  "=": (a, b) => a === b,
};

function plain(text) {
  const bare = text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return bare.replace(/[øłđðßæœıþ]/g, (letter) => UNMARKED[letter]).trim();
}

// Returns a test of a row's plain cells and that test in words, or null for an empty search.
// `within` is the number of a column, or null for any. `rows` gives the plain cells of all rows.
function searchOf(typed, within, columns, rows) {
  const query = plain(typed);
  if (!query) return null;
  const comparison = within !== null && columns[within].isNumber && query.match(/^(<=?|>=?|=)?\s*(-?[\d.]+)$/);
  if (comparison) {
    const [, sign = "=", number] = comparison;
    return {
      test: (cells) => cells[within] !== "" && COMPARISONS[sign](+cells[within], +number),
      words: `${columns[within].heading} ${sign} ${number}`,
    };
  }

  // A whole value means that value: ITA is a country, and not the start of Itaipu.
  const searched = within === null ? columns.map((_, column) => column) : [within];
  const exact = searched.filter(
    (column) => (within !== null || columns[column].choices.length) && rows().some((cells) => cells[column] === query),
  );
  if (exact.length) {
    return {
      test: (cells) => exact.some((column) => cells[column] === query),
      words: `${exact.map((column) => columns[column].heading).join(" or ")} is “${typed.trim()}”`,
    };
  }

  const words = query.split(/\s+/);
  return {
    test: (cells) => words.every((word) => searched.some((column) => cells[column].includes(word))),
    words: `${within === null ? "the row" : columns[within].heading} has “${typed.trim()}”`,
  };
}
