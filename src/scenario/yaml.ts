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
import type { z } from 'zod';
import { messageOf, UsageError } from '../base/errors.js';
import { explain, type Problem } from './problems.js';

export const MAX_YAML_MEGABYTES = 2;
const MAX_DEPTH = 50;
/** Counts the values in a file with its aliases written out. */
const MAX_VALUES = 1_000_000;
const MOST_PROBLEMS_SHOWN = 10;

/** One kind of YAML file that users write. */
export interface FileKind<Value> {
  readonly schema: z.ZodType<Value>;
  /** Completes "the file is empty: it needs ...". */
  readonly needs: string;
  /** What the schema cannot see. */
  inconsistencies?(value: Value): Problem[];
}

/** Refuses a bad file with a `UsageError` that gives each problem as `file:line:column: cause`. */
export function parseYaml<Value>(text: string, file: string, kind: FileKind<Value>): Value {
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
  if (document.contents === null) throw locate([{ path: [], message: `the file is empty: it needs ${kind.needs}` }]);
  const flaws = prepare(document);
  if (flaws.length > 0) throw refusal(flaws);

  let written: unknown;
  try {
    written = document.toJS({ maxAliasCount: 10_000 });
    refuseExcess(written);
  } catch (error) {
    throw locate([{ path: [], message: messageOf(error) }]);
  }
  const parsed = kind.schema.safeParse(written, { reportInput: true });
  if (!parsed.success) throw locate(explain(parsed.error.issues));
  const problems = kind.inconsistencies?.(parsed.data) ?? [];
  if (problems.length > 0) throw locate(problems);
  return parsed.data;
}

/** Aliases share what they repeat, so a small file can stand for more than any check could walk. */
function refuseExcess(written: unknown): void {
  let values = 0;
  const walk = (value: unknown, depth: number): void => {
    if (++values > MAX_VALUES) throw new Error(`its aliases expand to more than the limit of ${MAX_VALUES} values`);
    if (depth > MAX_DEPTH) throw new Error(TOO_DEEP);
    if (typeof value === 'object' && value !== null) for (const each of Object.values(value)) walk(each, depth + 1);
  };
  walk(written, 0);
}

const TOO_DEEP = `this is nested too deeply: the limit is ${MAX_DEPTH} levels`;

const SYNTAX: Readonly<Record<string, string>> = {
  TAB_AS_INDENT: 'YAML does not indent with tabs: use spaces',
  MULTIPLE_DOCS: 'a second document begins here: keep one in each file',
  DUPLICATE_KEY: 'this key is given twice: remove one',
  RESOURCE_EXHAUSTION: TOO_DEEP,
};

/** What comes along when YAML is copied from a web page, and makes the parser complain of something else. */
const PASTED = [
  { sign: /^```/m, message: 'this is a Markdown fence: remove it, and the one that closes it' },
  { sign: /(?<=^ *|[:-])\u00a0/m, message: 'this is a no-break space: type an ordinary one' },
];

/** Keys whose numbers are text: `4.10` is not the version `4.1`, and `007` is not the routing key `7`. */
const TEXT_KEYS: readonly unknown[] = ['rabbitmq', 'routingKey', 'run', 'succeeds'];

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
      if (!TEXT_KEYS.includes(String(key.value).replace(/^cluster\./, '')) && !isVersion) return;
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
