// Writes scenarios as YAML. Layout is decided on the document's nodes and never on its text, so users' text cannot change it.
import { Document, isCollection, isMap, isScalar, isSeq, type Node, Scalar, visit, type YAMLMap } from 'yaml';
import { escapedInQuotes } from '../base/formatting.js';

/** For each section, the depth at which its collections go on one line. A section itself is at depth 1. */
const LAYOUTS = {
  /** As the built-in scenarios are: a queue or a step on each line. */
  compact: new Map(Object.entries({ queues: 2, exchanges: 2, outcome: 2, steps: 3, other: 1 })),
  /** For a team's whole topology, which also needs a line for each binding and policy. */
  listed: new Map(Object.entries({ queues: 2, exchanges: 2, bindings: 2, policies: 2, steps: 3, outcome: 4 })),
  /** A key on each line. */
  block: new Map<string, number>(),
};

export interface WriteOptions {
  readonly layout?: keyof typeof LAYOUTS;
  /** The lines of a comment at the top. An empty one is left blank. */
  readonly header?: readonly string[];
  /** The comment above a step, by the step's index. */
  readonly comments?: ReadonlyMap<number, string>;
  /** The indexes of the steps that have an empty line above them. */
  readonly breaks?: ReadonlySet<number>;
  /** Longer lines are folded. By default none is. */
  readonly lineWidth?: number;
}

function oneLine(comment: string): string {
  return comment.replace(/[\p{Cc}\u2028\u2029]/gu, ' ');
}

export function withHeader(header: readonly string[], yaml: string): string {
  return header.map((line) => (line === '' ? '\n' : `# ${escapedInQuotes(oneLine(line))}\n`)).join('') + yaml;
}

function flowFrom(node: unknown, depth: number): void {
  if (!isCollection(node)) return;
  if (depth === 1) node.flow = true;
  else for (const child of isMap(node) ? node.items.map(({ value }) => value) : node.items) flowFrom(child, depth - 1);
}

/** Writes `kill: [n1]` as `kill: n1`. */
function shortenTarget({ items: [verb] }: YAMLMap): void {
  if (!verb || !isSeq(verb.value) || verb.value.items.length !== 1) return;
  const [only] = verb.value.items;
  if (isScalar(only) && /^n\d$/.test(String(only.value))) verb.value = only;
}

/**
 * Left to itself, the library writes some texts in a form that reads back as something else: "<<" as a merge, a colon
 * at the end of a line as a key's, and spaces before several lines as indentation.
 */
function needsQuotes(text: string, isInFlow: boolean): boolean {
  const isMisread = text === '<<' || (isInFlow && text.includes(':\n')) || (/^\s/.test(text) && text.includes('\n'));
  return isMisread || escapedInQuotes(text) !== text;
}

/** The text reads back as the same values. It holds nothing that a terminal or a CI system would act on. */
export function scenarioText(scenario: object, options: WriteOptions = {}): string {
  const { layout = 'compact', header = [], comments, breaks, lineWidth = 0 } = options;
  const document = new Document(scenario, { aliasDuplicateObjects: false });
  const depths = LAYOUTS[layout];
  for (const { key, value } of (document.contents as YAMLMap).items)
    flowFrom(value, depths.get(String(key)) ?? depths.get('other') ?? Infinity);
  const steps = document.get('steps');
  for (const [index, step] of (isSeq<Node>(steps) ? steps.items : []).entries()) {
    const comment = comments?.get(index);
    if (comment !== undefined) step.commentBefore = ` ${oneLine(comment)}`;
    if (breaks?.has(index)) step.spaceBefore = true;
    if (layout === 'compact' && isMap(step)) shortenTarget(step);
  }
  visit(document, {
    Scalar(_, node, ancestors) {
      const isInFlow = ancestors.some((above) => isCollection(above) && above.flow);
      if (typeof node.value === 'string' && needsQuotes(node.value, isInFlow)) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  const text = document.toString({ lineWidth });
  if (escapedInQuotes(text) === text) return withHeader(header, text);
  return withHeader(header, escapedInQuotes(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true })));
}

/** Runs of steps with an empty line between them. */
export function episodesText(head: object, episodes: readonly (readonly unknown[])[]): string {
  const steps: unknown[] = [];
  const breaks = new Set<number>();
  for (const episode of episodes) breaks.add(steps.push(...episode));
  return scenarioText({ ...head, steps }, { breaks });
}
