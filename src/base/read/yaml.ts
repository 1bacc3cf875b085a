// Other tools' YAML, read as leniently as they read it. Its values can be secrets, so no refusal quotes one.
import { type Document, isAlias, isCollection, isNode, isScalar, LineCounter, parseAllDocuments, visit } from 'yaml';
import { UsageError } from '../errors.js';
import { type FieldTable, isTable } from '../field-table.js';
import { type Place, placeName } from '../place.js';
import type { SourceText } from './text.js';

const MAX_MEGABYTES = 20;
const MAX_ALIASES = 10_000;

export const REPEATED_KEY = 'this key is given twice, and a tool either refuses that or drops one value: keep one';

const SYNTAX: Readonly<Record<string, string>> = {
  TAB_AS_INDENT: 'YAML does not indent with tabs: use spaces',
  BAD_INDENT: 'this line is not indented like its neighbours, or a bracket above it is not closed',
  BLOCK_AS_IMPLICIT_KEY: 'a value with ": " in it needs quotes, and a key needs the indent of its neighbours',
  MISSING_CHAR: 'a quote, a colon, a comma or a "-" is missing here',
  RESOURCE_EXHAUSTION: 'this is nested too deeply',
};

/** What comes along when YAML is copied from a page. The parser's own complaint is then about some other place. */
const PASTED = [
  [/^```/m, 'this is a Markdown fence: remove it, and the one that closes it'],
  [/(?<=^ {0,99}|[:-])\u00a0/m, 'this is a no-break space: type an ordinary one'],
] as const;

interface Layer {
  readonly value: unknown;
  readonly path: readonly (string | number)[];
  readonly document: Document;
  readonly source: SourceText;
  readonly lines: LineCounter;
}

/** A value and where it is written. With several layers it is one file laid over another, as Helm does. */
export class Field {
  constructor(private readonly layers: readonly Layer[]) {}

  static layered(fields: readonly Field[]): Field {
    return new Field(fields.flatMap(({ layers }) => layers));
  }

  /** The last layer that sets it, or else the last. */
  get #top(): Layer {
    return this.layers.findLast(({ value }) => value !== undefined) ?? (this.layers.at(-1) as Layer);
  }

  get #node(): unknown {
    return this.#top.document.getIn(this.#top.path, true);
  }

  get value(): unknown {
    return this.#top.value ?? undefined;
  }

  /** Such as Compose's `!reset`. */
  get tag(): string | undefined {
    const node = this.#node;
    return isNode(node) ? node.tag : undefined;
  }

  /** The whole text of its file. */
  get fileText(): string {
    return this.#top.source.text;
  }

  get isSet(): boolean {
    return this.value !== undefined && this.value !== '';
  }

  /** Of as much of its path as the file has. */
  get at(): Place {
    const { path, document, source, lines } = this.#top;
    const nodes = [document.contents, ...path.map((_, depth) => document.getIn(path.slice(0, depth + 1), true))];
    return source.at ?? { file: source.file, line: lines.linePos(nodes.findLast(isNode)?.range?.[0] ?? 0).line };
  }

  /** Of a whole document, the first key that a mapping at any depth has twice. */
  get repeatedKeyAt(): Place | undefined {
    const { path, document, source, lines } = this.#top;
    const offset = path.length === 0 ? repeatedKeyIn(document) : undefined;
    return offset === undefined ? undefined : (source.at ?? { file: source.file, line: lines.linePos(offset).line });
  }

  refusal(cause: string): UsageError {
    const key = this.#top.path.filter((part) => typeof part === 'string').join('.');
    return new UsageError(`${placeName(this.at)}: "${key}" ${cause}`);
  }

  get(...keys: readonly string[]): Field {
    const under = (value: unknown, key: string): unknown =>
      isTable(value) && Object.hasOwn(value, key) ? value[key] : undefined;
    return new Field(
      this.layers.map((layer) => ({
        ...layer,
        value: keys.reduce(under, layer.value),
        path: [...layer.path, ...keys],
      })),
    );
  }

  has(...keys: readonly string[]): boolean {
    return keys.some((key) => this.get(key).#top.value !== undefined);
  }

  entries(): [key: string, field: Field][] {
    const keys = this.layers.flatMap(({ value }) => (isTable(value) ? Object.keys(value) : []));
    return [...new Set(keys)].map((key) => [key, this.get(key)]);
  }

  /** A later layer's list replaces an earlier one's. */
  items(): Field[] {
    if (this.isSet && !Array.isArray(this.value)) throw this.refusal('takes a list');
    const layer = this.#top;
    return (Array.isArray(layer.value) ? layer.value : []).map(
      (value: unknown, index) => new Field([{ ...layer, value, path: [...layer.path, index] }]),
    );
  }

  /** As it was written: the tag `3.10` is not the number 3.1. */
  text(): string | undefined {
    const { value } = this;
    if (value === undefined || typeof value === 'string') return value;
    const node = this.#node;
    if (isScalar(node)) return node.source;
    if (typeof value === 'object') throw this.refusal('takes text');
    return String(value);
  }

  flag(): boolean | undefined {
    const { value } = this;
    if (value !== undefined && typeof value !== 'boolean') throw this.refusal('takes true or false, with no quotes');
    return value;
  }

  count(most: number): number | undefined {
    const text = this.text();
    if (text === undefined) return undefined;
    if (!/^\d+$/.test(text) || Number(text) > most) throw this.refusal(`takes a whole number up to ${most}`);
    return Number(text);
  }

  table(): FieldTable {
    const { value = {} } = this;
    if (!isTable(value)) throw this.refusal('takes keys and values');
    return value;
  }

  /** The file that this value holds. A literal block keeps its lines and columns, and any other is all at one place. */
  embedded(): SourceText {
    const { source } = this.#top;
    const node = this.#node;
    const { at } = this;
    if (source.at || !isScalar(node) || node.type !== 'BLOCK_LITERAL' || !node.range)
      return heldAt(at, this.text() ?? '');
    const block = source.text.slice(node.range[0], node.range[1]);
    return { file: at.file, text: '\n'.repeat(at.line - 1) + block.replace(/^.*/, '') };
  }
}

export function heldAt(at: Place, text: string): SourceText {
  return { file: `${placeName(at)}, in its text`, text, at };
}

/** The parser's own check compares each key with every other, and does not follow an alias. */
function repeatedKeyIn(document: Document): number | undefined {
  const anchored = new Map<string, unknown>();
  const keysOf = new Map<unknown, Set<string>>();
  let offset: number | undefined;
  visit(document, {
    Scalar(_, { anchor, value }) {
      if (anchor) anchored.set(anchor, value);
    },
    Pair(_, { key }, path) {
      if (!isScalar(key) && !isAlias(key)) return undefined;
      const name = String(isAlias(key) ? anchored.get(key.source) : key.value);
      const keys = keysOf.get(path.at(-1)) ?? new Set();
      if (keys.has(name)) {
        offset = key.range?.[0] ?? 0;
        return visit.BREAK;
      }
      keysOf.set(path.at(-1), keys.add(name));
      return undefined;
    },
  });
  return offset;
}

/** `{{ name }}` is valid YAML: a mapping whose key is a mapping. */
function placeholderIn(document: Document): number | undefined {
  let offset: number | undefined;
  visit(document, {
    Pair(_, { key }) {
      if (!isCollection(key)) return undefined;
      offset = key.range?.[0];
      return visit.BREAK;
    },
  });
  return offset;
}

/**
 * Each document that is not empty, or else the place that shows the text to be a template. `isStrict` is for a kind of file whose reader
 * refuses a key that is given twice, and which has `{{` in its ordinary values.
 */
export function parseDocuments(source: SourceText, isStrict = false): Field[] | { readonly template: Place } {
  const { text, file } = source;
  if (text.length > MAX_MEGABYTES * 1e6)
    throw new UsageError(`${file}: it is larger than the limit of ${MAX_MEGABYTES} MB for YAML`);
  const lines = new LineCounter();
  // Kubernetes and Helm read YAML 1.1, in which `yes` is true.
  const options = { version: '1.1', uniqueKeys: isStrict, prettyErrors: false, logLevel: 'silent' } as const;
  const documents = parseAllDocuments(text, { ...options, lineCounter: lines });
  const refusal = (offset: number, cause: string): UsageError => {
    const { line, col } = lines.linePos(offset);
    return new UsageError(`${file}:${line}:${col}: ${cause}`);
  };
  const sign = text.search(/\{\{|\{%|<%/);
  const fields: Field[] = [];
  for (const document of documents) {
    const [error] = document.errors;
    const wrongLine = error && text.split('\n')[lines.linePos(error.pos[0]).line - 1];
    const mayBeTemplate = error && (!isStrict || /^\s*(- |[\w-]+: )?\{\{/m.test(text) || wrongLine?.includes('{{'));
    if (sign >= 0 && (mayBeTemplate || placeholderIn(document) !== undefined))
      return { template: source.at ?? { file, line: lines.linePos(sign).line } };
    if (error?.code === 'DUPLICATE_KEY')
      throw refusal(error.pos[0], 'this key is given twice: put "---" between two files');
    if (error) {
      const [slip, cause] = PASTED.find(([each]) => each.test(text)) ?? [];
      throw refusal(slip ? text.search(slip) : error.pos[0], cause ?? SYNTAX[error.code] ?? 'this is not valid YAML');
    }
    try {
      const value: unknown = document.toJS({ maxAliasCount: MAX_ALIASES });
      // An alias inside its own anchor gives a value without an end.
      JSON.stringify(value);
      if (value !== null) fields.push(new Field([{ value, path: [], document, source, lines }]));
    } catch {
      throw refusal(document.range[0], 'an alias in this document has no anchor, is inside it, or repeats too much');
    }
  }
  return fields;
}
