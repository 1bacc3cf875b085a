import { basename, extname } from 'node:path';
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
} from 'yaml';
import { messageOf, UsageError } from '../errors.js';
import { inconsistencies } from './consistency.js';
import { explain, type Problem } from './problems.js';
import { type Scenario, scenarioSchema } from './schema.js';

const MOST_PROBLEMS_SHOWN = 10;

/** Refuses a bad scenario with a `UsageError` that gives each problem as `file:line:column: cause`. */
export function parseScenario(text: string, file: string): Scenario {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, merge: true, prettyErrors: false, logLevel: 'error' });
  const refusal = (found: readonly { offset: number; message: string }[]): UsageError => {
    const lines = found
      .toSorted((a, b) => a.offset - b.offset)
      .map(({ offset, message }) => {
        const { line, col } = lineCounter.linePos(offset);
        return `${file}:${line}:${col}: ${message}`;
      });
    return new UsageError([...new Set(lines)].slice(0, MOST_PROBLEMS_SHOWN).join('\n'));
  };
  const locate = (problems: readonly Problem[]): UsageError =>
    refusal(problems.map((problem) => ({ offset: offsetOf(document, problem), message: problem.message })));

  const [broken] = [...document.errors, ...document.warnings];
  if (broken) {
    const pasted = PASTED.map(({ sign, message }) => ({ offset: text.search(sign), message })).find(
      ({ offset }) => offset >= 0,
    );
    throw refusal([pasted ?? { offset: broken.pos[0], message: SYNTAX[broken.code] ?? broken.message }]);
  }
  if (document.contents === null) throw locate([{ path: [], message: 'the file is empty: it needs queues and steps' }]);
  const flaws = prepare(document);
  if (flaws.length > 0) throw refusal(flaws);

  let written: unknown;
  try {
    written = document.toJS({ maxAliasCount: 10_000 });
  } catch (error) {
    throw locate([{ path: [], message: messageOf(error) }]);
  }
  const parsed = scenarioSchema.safeParse(written, { reportInput: true });
  if (!parsed.success) throw locate(explain(parsed.error.issues));
  const scenario = { name: basename(file, extname(file)), ...parsed.data } as Scenario;
  const problems = inconsistencies(scenario);
  if (problems.length > 0) throw locate(problems);
  return scenario;
}

const SYNTAX: Readonly<Record<string, string>> = {
  TAB_AS_INDENT: 'YAML does not indent with tabs: use spaces',
  MULTIPLE_DOCS: 'a second document begins here: keep one scenario in each file',
  DUPLICATE_KEY: 'this key is given twice: remove one',
  RESOURCE_EXHAUSTION: 'this is nested too deeply',
};

/** What comes along when YAML is copied from a web page, and makes the parser complain of something else. */
const PASTED = [
  { sign: /^```/m, message: 'this is a Markdown fence: remove it, and the one that closes it' },
  { sign: /(?<=^ *|[:-])\u00a0/m, message: 'this is a no-break space: type an ordinary one' },
];

/** Keys whose numbers are text: `4.10` is not the version `4.1`, and `007` is not the routing key `7`. */
const TEXT_KEYS: readonly unknown[] = ['rabbitmq', 'routingKey', 'run'];

/** What is under these goes to the broker as it is. */
const BROKERS_KEYS: readonly unknown[] = ['arguments', 'definition', 'config'];

/** Keeps such numbers as they were written, and finds what would not survive the conversion to plain data. */
function prepare(document: Document): { offset: number; message: string }[] {
  const flaws: { offset: number; message: string }[] = [];
  visit(document, {
    Pair(_, { key, value }, ancestors) {
      if (!isScalar(key)) return;
      if (key.value === '__proto__') flaws.push({ offset: key.range?.[0] ?? 0, message: 'this name cannot be used' });
      if (ancestors.some((above) => isPair(above) && isScalar(above.key) && BROKERS_KEYS.includes(above.key.value)))
        return;
      const isVersion = key.value === 'to' && isScalar(value) && /^\d+\.\d+$/.test(value.source ?? '');
      if (!TEXT_KEYS.includes(key.value) && !isVersion) return;
      for (const item of isSeq(value) ? value.items : [value]) {
        if (isScalar(item) && typeof item.value === 'number') item.value = item.source;
      }
    },
    Alias(_, alias, ancestors) {
      const anchor = alias.resolve(document);
      if (anchor && !ancestors.includes(anchor)) return;
      const message = anchor ? 'is used inside its own anchor' : 'has no anchor above it (quote it if it is text)';
      flaws.push({ offset: alias.range?.[0] ?? 0, message: `the alias *${alias.source} ${message}` });
    },
  });
  return flaws;
}

/** Follows the path as far as the file has it. */
function offsetOf(document: Document, { path, atKey }: Problem): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const [depth, part] of path.entries()) {
    if (isAlias(node)) node = node.resolve(document);
    if (isMap(node)) {
      const pair = node.items.find(({ key }) => isScalar(key) && String(key.value) === String(part));
      node = atKey && depth === path.length - 1 ? pair?.key : (pair?.value ?? pair?.key);
    } else node = isSeq(node) ? node.items[Number(part)] : undefined;
    if (!isNode(node)) break;
    offset = node.range?.[0] ?? offset;
  }
  return offset;
}
