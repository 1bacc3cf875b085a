// Secrets in a scenario, an event or a result. Names, ids and keywords are left alone, because the judge goes by them.
import { commandLine } from '../formatting.js';
import { isSecretName, isSecretWord, secretsIn, type TextSpan } from './find.js';
import { hidden, knownIn, remember, UNMISTAKABLE } from './hide.js';
import { numberedStandIns, replaced, STAND_IN } from './stand-ins.js';

/** `given` is what a user hands to a broker or a program. A `table` is that too, and may hold names that the judge reads. */
type Kind = 'prose' | 'given' | 'table';

/** The keys under which a secret can lie, wherever they occur. */
const KINDS = new Map<string, Kind>([
  ...['question', 'description', 'command', 'reason', 'output', 'lastWords', 'proof', 'text', 'error'].map(
    (key) => [key, 'prose'] as const,
  ),
  // What a step expects of the broker's words must be changed as those words are.
  ...['refused', 'bootFails', 'crashes', 'with'].map((key) => [key, 'prose'] as const),
  ...['config', 'settings', 'env', 'run', 'succeeds', 'verify', 'variant', 'url', 'headers', 'body'].map(
    (key) => [key, 'given'] as const,
  ),
  ...['arguments', 'definition', 'labels', 'expr'].map((key) => [key, 'table'] as const),
]);
/** The keys of these are a user's labels, which mean nothing even if they are among the above. */
const BY_LABEL = new Set(['queues', 'exchanges', 'zones', 'leaders', 'members', 'replicas']);

function kindAt(path: readonly string[], key: string): Kind | undefined {
  // These are the labels of an alert's event, into which a template can copy any other.
  return path.length === 0 && key === 'labels' ? 'given' : KINDS.get(key);
}

/** It only says where the lab is to put a value of its own. */
const PLACEHOLDER = /^\$\{(QUORUM_LAB_\w+|ID)\}$/;

interface Place {
  /** Lists count from 1, as they do for `--set`. */
  readonly path: readonly string[];
  readonly kind: Kind | undefined;
  /** All of the value is a secret. */
  readonly isSecret: boolean;
}

type Rewrite = (text: string, place: Place) => string;

function walk(
  value: unknown,
  rewrite: Rewrite,
  place: Place = { path: [], kind: undefined, isSecret: false },
): unknown {
  const { path, kind, isSecret } = place;
  if (typeof value === 'string' || (typeof value === 'number' && (isSecret || kind === 'given'))) {
    const text = kind === undefined ? value : rewrite(String(value), place);
    return text === String(value) ? value : text;
  }
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) {
    const words = kind === 'given' ? value.map(String) : [];
    // A parameter, such as a shovel, names queues.
    const inner = words.includes('set_parameter') ? 'table' : kind;
    return value.map((item, index) => {
      const isTool = index === 0 && path.at(-2) === 'ctl';
      const own = { path: [...path, String(index + 1)], kind: inner, isSecret: isSecret || isSecretWord(words, index) };
      return isTool ? item : walk(item, rewrite, own);
    });
  }
  const isOpen = kind === 'given' || kind === 'table';
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => {
      const named = BY_LABEL.has(path.at(-1) ?? '') || path[0] === 'outcome' ? undefined : kindAt(path, key);
      const own = { path: [...path, key], kind: isOpen ? kind : named, isSecret: isOpen && isSecretName(key) };
      return [key, walk(item, rewrite, own)];
    }),
  );
}

function shownIn(text: string, { isSecret }: Place): TextSpan[] {
  const spans: TextSpan[] = isSecret && !/^(true|false|none)$/.test(text) ? [[0, text.length]] : secretsIn(text);
  return spans.filter((span) => !PLACEHOLDER.test(text.slice(...span)));
}

/** Remembers the secrets of a scenario, so that they are hidden wherever they turn up again. */
export function learn(value: unknown): void {
  walk(value, (text, place) => {
    for (const span of shownIn(text, place)) remember(text.slice(...span));
    return text;
  });
}

const standInsByKey = new Map<string, (secret: string) => string>();

/** Two values of one key never become the same, or two bindings would, and the runs of a sweep. */
function standInFor(secret: string, key: string): string {
  const standIn = standInsByKey.get(key) ?? numberedStandIns();
  standInsByKey.set(key, standIn);
  return `<${standIn(secret)}>`;
}

/** A shell would take a stand-in outside quotes for a redirection. */
function requoted(command: string): string {
  return command.replace(/(?:'[^']*'|\\.|\S)+/g, (word) => (word.startsWith("'") ? word : commandLine([word])));
}

/** A copy with stand-ins for its secrets. A scenario stays valid. */
export function concealed<T>(value: T): T {
  return walk(value, (text, place) => {
    if (place.kind === 'prose') return place.path.at(-1) === 'command' ? requoted(hidden(text)) : hidden(text);
    const spans = [...shownIn(text, place), ...knownIn(text, place.kind === 'table' ? UNMISTAKABLE : undefined)];
    return replaced(text, spans, (secret) => standInFor(secret, place.path.at(-1) ?? ''));
  }) as T;
}

/** The paths at which a scenario would hand a stand-in to a broker or a program. */
export function standInsOf(scenario: object): string[] {
  const paths: string[] = [];
  walk(scenario, (text, { path, kind }) => {
    if (kind !== 'prose' && STAND_IN.test(text)) paths.push(path.join('.'));
    return text;
  });
  return paths;
}
