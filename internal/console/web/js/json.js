// JSON is laid out from its own tokens. Parsing and printing it would round
// big numbers, merge repeated keys and rewrite escapes.

// A string may lack its closing quote where the text was cut short.
const TOKEN = /"(?:[^"\\]|\\.?)*"?|[{}[\],:]|[^\s"{}[\],:]+/g;

/** Deeper levels are not indented further, or the spaces would outgrow the text. */
const MAX_DEPTH = 16;

/** @param {string} text */
export function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** @param {string | undefined} token */
const opens = (token) => token === "{" || token === "[";

/** @param {string | undefined} token */
const closes = (token) => token === "}" || token === "]";

/**
 * Indents JSON, or the start of it, changing only the space between tokens.
 * @param {string} text
 * @returns {Generator<{text: string, kind?: "key" | "string" | "literal"}>}
 */
export function* indent(text) {
  const tokens = text.match(TOKEN) ?? [];
  let depth = 0;
  for (const [index, token] of tokens.entries()) {
    const previous = tokens[index - 1];
    if (closes(token)) depth--;
    if (previous === "," || opens(previous) !== closes(token)) {
      yield { text: `\n${"  ".repeat(Math.min(depth, MAX_DEPTH))}` };
    }
    if (opens(token)) depth++;

    if (token === ":") yield { text: ": " };
    else if (token === "," || opens(token) || closes(token)) yield { text: token };
    else if (tokens[index + 1] === ":") yield { text: token, kind: "key" };
    else yield { text: token, kind: token.startsWith('"') ? "string" : "literal" };
  }
}
