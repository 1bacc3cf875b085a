// What each file of a plan says, without its prose, comments and layout.
import { createHash } from 'node:crypto';
import { type Node, type ParseError, parseTree } from 'jsonc-parser';
import { parse } from 'yaml';
import { parseConf } from '../../../base/conf.js';
import { isKnown } from '../../../definitions/model/setting-names.js';
import { type ReadAction, readRunbook } from './read-runbook.js';
import { FILES, lineOf, where } from './runbook.js';

/** Only `what` is ever shown, so it has no value of a setting or of a JSON file, which could be a secret. */
export type Entry = readonly [what: string, digest: string, line: number];

function withSortedKeys(_: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

export function entryOf(what: string, content: unknown, line: number): Entry {
  const digest = createHash('sha256').update(JSON.stringify([content], withSortedKeys));
  return [what, digest.digest('base64url').slice(0, 16), line];
}

function runbookEntries(text: string): Entry[] {
  const step = ({ line, ...action }: ReadAction, wayBack?: string): Entry => {
    const node = action.kind === 'command' && action.on !== undefined ? ` (${where(action.on)})` : '';
    return entryOf(lineOf(action) + node + (wayBack ? ` (in way back ${wayBack})` : ''), [action, wayBack], line);
  };
  return readRunbook(text, FILES.runbook).stages.flatMap(({ actions, waysBack }) => [
    // Days may pass between two stages, so it matters where one ends.
    entryOf('the start of a stage', 'stage', actions[0]?.line ?? 1),
    ...actions.flatMap((action, index) => [
      step(action),
      ...waysBack
        .filter(({ after }) => after === index + 1)
        .flatMap(({ name, line, actions: back }) => [
          entryOf(`the start of way back ${name}`, name, line),
          ...back.map((each) => step(each, name)),
        ]),
    ]),
  ]);
}

function confEntries(text: string, name: string): Entry[] {
  const { settings, includes } = parseConf(text, name);
  return [
    ...[...settings]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      // A stray line of a password can look like a setting.
      .map(([key, { value, line }]) => entryOf(isKnown(key) ? key : 'an unknown setting', [key, value], line)),
    ...includes.map(({ line }) => entryOf('an include', 'include', line)),
  ];
}

function propertiesOf({ children = [] }: Node): [string, Node][] {
  return children
    .map(({ children: [key, value] = [] }): [string, Node] => [key?.value, value as Node])
    .sort(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0));
}

function holdsObjects({ type, children = [] }: Node): boolean {
  return children.some((child) => (type === 'array' && child.type === 'object') || holdsObjects(child));
}

/** One for each queue, binding, policy and the like. */
function jsonEntries(text: string): Entry[] {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { disallowComments: true });
  if (!root || errors.length > 0) return [entryOf('text that is not JSON', text, 1)];
  const lines = new Uint32Array(text.length + 1);
  for (let at = 0, line = 1; at <= text.length; line += Number(text[at++] === '\n')) lines[at] = line;
  // The broker tells 1.0 from 1, so a number counts as it is written.
  const contentOf = (node: Node): unknown => {
    if (node.type === 'object') return { of: propertiesOf(node).map(([key, value]) => [key, contentOf(value)]) };
    if (node.type === 'number') return { number: text.slice(node.offset, node.offset + node.length) };
    return node.children?.map(contentOf) ?? node.value;
  };
  const within = (node: Node, path: string): Entry[] => {
    const properties = node.type === 'object' ? propertiesOf(node) : [];
    if (node.type === 'array' && (node.children?.length === 0 || holdsObjects(node)))
      return (node.children ?? []).flatMap((each, at) => within(each, holdsObjects(each) ? `${path}[${at}]` : path));
    if (node.type === 'object' && (node === root || holdsObjects(node)))
      return properties.flatMap(([key, value]) => within(value, path ? `${path}.${key}` : key));
    const names = ['name', 'source', 'destination'].flatMap(
      (key) => properties.find(([own]) => own === key)?.[1].value ?? [],
    );
    const what = names.length > 0 ? `${path}: ${names.join(' to ')}` : path;
    return [entryOf(what, [path, contentOf(node)], lines[node.offset] ?? 1)];
  };
  return within(root, '');
}

function scenarioEntries(text: string): Entry[] {
  const lines = text.split('\n');
  return Object.entries(parse(text) as object)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, value]) => entryOf(key, [key, value], lines.findIndex((line) => line.startsWith(`${key}:`)) + 1 || 1));
}

function programEntries(text: string, comment: string): Entry[] {
  return text.split('\n').flatMap((written, index) => {
    const line = written.trim();
    return line === '' || line.startsWith(comment) ? [] : [entryOf('a line of the program', line, index + 1)];
  });
}

export function entriesOf(name: string, written: string): Entry[] {
  const text = written.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
  if (name === FILES.runbook) return runbookEntries(text);
  if (name === FILES.scenario) return scenarioEntries(text);
  if (name.endsWith('.conf')) return confEntries(text, name);
  return name.endsWith('.json') ? jsonEntries(text) : programEntries(text, name.endsWith('.erl') ? '%' : '#');
}
