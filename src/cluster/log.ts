import { parseLogLine } from '../rabbitmq/log-line.js';

const OUTPUT_CHARACTERS = 20_000;
const WORDS_CHARACTERS = 800;
const FATAL = /FATAL|BOOT FAILED|Error preparing configuration/;

/** Errors from earlier in a broker's life are not why it died. */
function dyingLines(tail: readonly string[]): string[] {
  const fatal = tail.findIndex((line) => FATAL.test(line));
  return tail.slice(fatal < 0 ? -100 : fatal);
}

function prefixOf(line: string): string {
  return parseLogLine(line)?.prefix ?? '';
}

function indentedTextOf(line: string): string {
  return parseLogLine(line)?.text ?? line;
}

function textOf(line: string): string {
  return indentedTextOf(line).trim();
}

/** What a broker printed as it exited. The error's own name often comes only in the reports that follow its last words. */
export function lastOutput(tail: readonly string[]): string {
  return dyingLines(tail).map(textOf).join('\n').slice(0, OUTPUT_CHARACTERS);
}

/** The lines that say why it exited. A failed boot is also told on stderr, which can overtake the log or cut into it. */
function reasonLines(lines: readonly string[]): string[] {
  const logged = lines.filter((line) => /\[(error|critical)\]/.test(prefixOf(line)));
  const start = logged.find((line) => FATAL.test(line)) ?? lines.find((line) => line.trim() === 'BOOT FAILED');
  if (start === undefined) return logged;
  if (textOf(start) !== 'BOOT FAILED') return logged.slice(logged.indexOf(start));
  return lines.slice(lines.indexOf(start)).filter((line) => prefixOf(line) === prefixOf(start));
}

/** Erlang prints a term over many lines, and indents all but the first. */
function statementsIn(lines: readonly string[]): string[] {
  const statements: string[][] = [];
  for (const [index, line] of lines.entries()) {
    const goesOn = /^\s/.test(indentedTextOf(line)) && index > 0 && prefixOf(line) === prefixOf(lines[index - 1] ?? '');
    if (goesOn) statements.at(-1)?.push(textOf(line));
    else if (textOf(line) !== '' || index === 0) statements.push([textOf(line)]);
  }
  return statements.map((parts) => parts.join(' ').trim());
}

/** The Erlang term with which the text begins. */
function firstTerm(text: string): string {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|<<|>>|[{}[\],]/g)) {
    if (['{', '[', '<<'].includes(token)) depth++;
    else if (['}', ']', '>>'].includes(token)) depth--;
    if (depth < 0 || (depth === 0 && token === ',')) return text.slice(0, index);
  }
  return text;
}

/** Each supervisor wraps the error of its child, so the cause is the innermost term. */
function unwrapped(statement: string): string {
  const wrapper = /^\{shutdown, ?\{failed_to_start_child, ?/;
  let rest = statement.slice(Math.max(0, statement.search(wrapper.source.slice(1))));
  let child: string | undefined;
  while (wrapper.test(rest)) {
    rest = rest.replace(wrapper, '');
    child = firstTerm(rest);
    rest = rest.slice(child.length + 1).trimStart();
  }
  return child === undefined
    ? statement
    : `${statement.slice(0, statement.indexOf('{'))}${child} did not start: ${firstTerm(rest)}`;
}

/** The broker's own words on why it exited, without the reports that only echo the cause. */
export function lastWords(tail: readonly string[]): string {
  const lines = dyingLines(tail);
  const errors = statementsIn(reasonLines(lines))
    .filter((text) => /\w/.test(text) && text !== 'BOOT FAILED')
    .map(unwrapped);
  const chosen = errors.length > 0 ? [...new Set(errors)].slice(0, 5) : lines.map(textOf).filter(Boolean).slice(-3);
  const words = chosen.join(' ');
  return (words.length > WORDS_CHARACTERS ? `${words.slice(0, WORDS_CHARACTERS - 1)}…` : words) || 'it logged nothing';
}

const ELECTED = /^queue '(.*)' in vhost '(.*)': candidate -> leader in term: (\d+)/;

/** Reading elections from the log times them exactly, and takes no CPU from the failover being timed. */
export function electionIn(line: string): { name: string; vhost: string; term: number } | undefined {
  const [, name, vhost, term] = ELECTED.exec(parseLogLine(line)?.text ?? '') ?? [];
  return name === undefined || vhost === undefined ? undefined : { name, vhost, term: Number(term) };
}

/** When the broker wrote a line, in milliseconds since 1970, or NaN. */
export function timeOf(line: string): number {
  return Date.parse(parseLogLine(line)?.time ?? '');
}
