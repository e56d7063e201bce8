// Writes the terms of `where`.

/** @param {string} text */
export function quoted(text) {
  return `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/** @param {string} key */
const keyText = (key) => /^[\w.-]+$/.test(key) ? key : quoted(key);

/**
 * Unquoted, `true` and `false` match booleans too. `T` must not.
 * @param {string} key
 * @param {string} text
 */
export function textTerm(key, text) {
  const isPlain = /^(true|false)$/.test(text) || /^(?!(t|f|true|false)$)[a-z][\w.-]*$/i.test(text);
  return `${keyText(key)}=${isPlain ? text : quoted(text)}`;
}

/**
 * @param {string} key
 * @param {string} sign
 * @param {number} number
 */
export function numberTerm(key, sign, number) {
  return `${keyText(key)}${sign}${number}`;
}

/**
 * A bar binds less tightly than a comma, so each alternative gets the terms.
 * @param {string | null} where
 * @param {string} terms
 */
export function narrowed(where, terms) {
  const alternatives = where?.match(/("(\\.|[^"\\])*"|[^|])+/g);
  if (!alternatives) return terms;
  return alternatives
    .map((each) => `,${each},`.includes(`,${terms},`) ? each : `${each},${terms}`)
    .join("|");
}
