import {
  createScanner,
  findNodeAtLocation,
  type JSONPath,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from 'jsonc-parser';
import { UsageError } from '../errors.js';

const CAUSES: Readonly<Record<string, string>> = {
  InvalidSymbol: 'this is not JSON: text needs double quotes, and the only bare words are true, false and null',
  InvalidNumberFormat: 'this is not a number',
  PropertyNameExpected: 'a key in double quotes is missing here',
  ValueExpected: 'a value is missing here',
  ColonExpected: 'a colon is missing before this',
  CommaExpected: 'a comma is missing before this',
  CloseBraceExpected: 'a "}" is missing here',
  CloseBracketExpected: 'a "]" is missing here',
  EndOfFileExpected: 'the JSON has ended, and more follows: remove this',
  InvalidCommentToken: 'JSON has no comments: remove this one',
  UnexpectedEndOfComment: 'JSON has no comments: remove this one',
  UnexpectedEndOfString: 'this text has no closing quote on its line',
  UnexpectedEndOfNumber: 'this number is cut short',
  InvalidUnicode: 'this text has a "\\u" without four hexadecimal digits',
  InvalidEscapeCharacter: 'this text has a backslash that escapes nothing: write "\\\\" for one',
  InvalidCharacter: 'this text has a tab or another control character: escape it',
};

function refusal(text: string, file: string, offset: number, cause: string): UsageError {
  const lines = text.slice(0, offset).split('\n');
  return new UsageError(`${file}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}: ${cause}`);
}

function diagnose(text: string): [offset: number, cause: string] {
  const errors: ParseError[] = [];
  try {
    parseTree(text, errors, { disallowComments: true });
  } catch {
    return [0, 'this is nested too deeply to be definitions'];
  }
  const { offset = 0, error } = errors[0] ?? {};
  const before = text.slice(0, offset).trimEnd();
  const rest = text.slice(offset);
  if (text.trim() === '')
    return [0, 'the file is empty: leave it out, or see why the command that made it printed nothing'];
  if (rest.trim() === '') return [before.length, 'the file ends before the JSON does: was it cut short?'];
  if (before.endsWith(',') && /^[}\]]/.test(rest)) return [before.length - 1, 'nothing follows this comma: remove it'];
  if (rest.startsWith('```')) return [offset, 'this is a Markdown fence: remove it, and the one that closes it'];
  if (/^[“”‘’]/.test(rest)) return [offset, 'this is a curly quote: type a straight one'];
  if (rest.startsWith('\u00a0')) return [offset, 'this is a no-break space: type an ordinary one'];
  if (/^(\{\{|\$\{|\{%|<%)/.test(rest) || (before.endsWith('{') && /^[{%]/.test(rest)))
    return [offset, 'this looks like a template: fill it in first'];
  return [offset, (error !== undefined && CAUSES[printParseErrorCode(error)]) || 'this is not JSON'];
}

/** Where an object of valid JSON first has a key for the second time. */
function repeatedKeyIn(text: string): number | undefined {
  const scanner = createScanner(text, true);
  const open: Set<string>[] = [];
  let [key, offset] = ['', 0];
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const sign = text[scanner.getTokenOffset()];
    if (sign === '{') open.push(new Set());
    else if (sign === '}') open.pop();
    else if (sign === '"') [key, offset] = [scanner.getTokenValue(), scanner.getTokenOffset()];
    else if (sign === ':' && open.at(-1)?.has(key)) return offset;
    else if (sign === ':') open.at(-1)?.add(key);
  }
  return undefined;
}

/** A refusal gives the place and the cause and never the text, which may be a password. V8's own message quotes it. */
export function parseJson(text: string, file: string): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw refusal(text, file, ...diagnose(text));
  }
  // JSON.parse takes the last value of a key, and the broker takes the first.
  const repeated = repeatedKeyIn(text);
  if (repeated !== undefined)
    throw refusal(text, file, repeated, 'this key is given twice, and only one of its values would count: keep one');
  return value;
}

/** The line of each object in each list of a valid JSON object. It builds no tree, since an export can be large. */
export function linesOfEntries(text: string): Map<unknown, number[]> {
  const lists = new Map<unknown, number[]>();
  const scanner = createScanner(text, true);
  let depth = 0;
  let key = '';
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const sign = text[scanner.getTokenOffset()];
    if (sign === '"' && depth === 1) key = scanner.getTokenValue();
    else if (sign === '[' && depth === 1) lists.set(key, []);
    else if (sign === '{' && depth === 2) lists.get(key)?.push(scanner.getTokenStartLine() + 1);
    if (sign === '{' || sign === '[') depth++;
    else if (sign === '}' || sign === ']') depth--;
  }
  return lists;
}

const isWholeFloat = (token: string): boolean => /^[-\d].*[.e]/i.test(token) && Number.isInteger(Number(token));

/** Refuses a number such as 1.0 under one of these keys of valid JSON. `JSON.parse` would make an integer of it. */
export function refuseWholeFloats(text: string, file: string, keys: RegExp): void {
  const scanner = createScanner(text, true);
  let key = '';
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const [offset, token] = [scanner.getTokenOffset(), scanner.getTokenValue()];
    if (text[offset] === '"') key = token;
    else if (isWholeFloat(token) && keys.test(key))
      throw refusal(text, file, offset, `the broker takes only an integer here: write ${BigInt(Number(token))}`);
  }
}

/** Where an object in a list of a valid JSON object says something that `JSON.parse` drops, by its list and index. */
export function lossesOfEntries(text: string): Map<string, string> {
  const losses = new Map<string, string>();
  const scanner = createScanner(text, true);
  let [depth, list, index, last] = [0, '', -1, ''];
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const sign = text[scanner.getTokenOffset()] ?? '';
    if (sign === '{' && depth === 2) index++;
    if (sign === '{' || sign === '[') depth++;
    else if (sign === '}' || sign === ']') depth--;
    else if (sign === ':' && depth === 1) [list, index] = [last, -1];
    else last = scanner.getTokenValue();
    if (/[-\d]/.test(sign) && isWholeFloat(last) && depth > 2)
      losses.set(`${list} ${index}`, 'a number such as 1.0, which would be written as an integer');
  }
  return losses;
}

/** Refuses valid JSON, at as much of the path as the file has. */
export function refusalAt(text: string, file: string, path: JSONPath, cause: string): UsageError {
  let offset = 0;
  try {
    const root = parseTree(text);
    for (let length = 0; root && length <= path.length; length++) {
      offset = findNodeAtLocation(root, path.slice(0, length))?.offset ?? offset;
    }
  } catch {
    // JSON.parse takes deeper nesting than this parser, and the cause is worth more than its place.
  }
  return refusal(text, file, offset, cause);
}
