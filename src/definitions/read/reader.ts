// Goes through files and folders, and hands each file to the reader of its kind.
import { realpathSync } from 'node:fs';
import { basename, dirname, extname } from 'node:path';
import { parseConf } from '../../base/conf.js';
import { atPath, UsageError } from '../../base/errors.js';
import { placeName } from '../../base/place.js';
import { filesUnder } from '../../base/read/folders.js';
import type { SourceText } from '../../base/read/text.js';
import { Field, parseDocuments } from '../../base/read/yaml.js';
import { redactor } from '../../base/secrets/hide.js';
import { readText, statOf } from '../../base/text-file.js';
import { hasBroker, isCompose, readCompose } from './compose.js';
import { parseDefinitions } from './definitions.js';
import { readHelmValues, valuesIn } from './helm.js';
import { detectFormat } from './kinds.js';
import { isResource, readResource, withoutOtherResources } from './kubernetes.js';
import { nearMisses } from './near-misses.js';
import { CAUSES, MAX_CONF_MEGABYTES, MAX_FILE_MEGABYTES, type Part, pluginsAt, type ReadContext } from './parts.js';

const MAX_TOTAL_MEGABYTES = 500;

export const KINDS_READ =
  "definitions, a rabbitmq.conf, enabled_plugins, the operators' resources, Helm values or a Compose file with RabbitMQ in it";
const ENVIRONMENT = 'these are environment variables, as in rabbitmq-env.conf, which the lab does not read';
const PLACEHOLDER = /\{\{|\{%|<%|\$\{/;
/** What shows that YAML which cannot be read was meant for the broker. */
const BROKERS_YAML =
  /apiVersion: *["']?rabbitmq\.com\/|image:.*rabbitmq|rabbitmq\.conf|erlangCookie|loadDefinition|"vhosts?"/;

/** How a file came to be read: the user named it, or a broker is given it, or it was only in a folder or another file. */
type Origin = 'named' | 'mounted' | 'found';

/** Helm values or a Compose file, which the next of its kind may be laid over. */
interface Layer {
  readonly field: Field;
  readonly origin: Origin;
  /** It shows by itself that it is about RabbitMQ. */
  readonly isCertain: boolean;
}

class Reader implements ReadContext {
  readonly redact = redactor();
  readonly #seen = new Set<string>();
  readonly #values: Layer[] = [];
  readonly #compose: Layer[] = [];
  #length = 0;

  readonly held = (text: SourceText): Part[] =>
    detectFormat(text, false) === 'yaml' ? [] : this.#text(text, 'found', true);

  mounted(path: string): Part[] | undefined {
    const stat = statOf(path);
    // The broker reads every .conf file of such a folder, whatever is in it.
    const read = (text: SourceText): Part[] =>
      text.file.endsWith('.conf') ? this.#text(text, 'mounted', true) : this.held(text);
    if (stat?.isDirectory()) return filesUnder(path).flatMap((file) => this.#texts(file, 'found').flatMap(read));
    return stat?.isFile() ? this.#texts(path, 'mounted').flatMap((text) => this.#text(text, 'mounted')) : undefined;
  }

  passOver(path: string): void {
    const stat = statOf(path);
    for (const file of stat?.isDirectory() ? filesUnder(path) : stat ? [path] : []) this.#seen.add(identityOf(file));
  }

  all(inputs: readonly (string | SourceText)[]): Part[] {
    const files = inputs.flatMap((input): [SourceText, Origin][] => {
      if (typeof input !== 'string') return [[input, 'named']];
      if (!statOf(input)?.isDirectory()) return [[this.#load(input), 'named']];
      return filesUnder(input).flatMap((file) =>
        this.#found(file).map((text): [SourceText, Origin] => [text, 'found']),
      );
    });
    const isYaml = ([text, origin]: [SourceText, Origin]): boolean => detectFormat(text, origin === 'named') === 'yaml';
    const silent: SourceText[] = [];
    const read = ([text, origin]: [SourceText, Origin]): Part[] => {
      if (!this.#isNew(text.file) && !text.isConf) return [];
      const parts = this.#text(text, origin);
      if (parts.length === 0 && origin === 'found') silent.push(text);
      return parts;
    };
    // A deployment comes first: it decides which of the files beside it are its own, and they override its settings.
    const resources = files.filter(isYaml).flatMap(read);
    const [values, compose] = [stacks(this.#values), stacks(this.#compose)];
    const parts = [
      ...resources,
      ...values.flatMap((stack) => readHelmValues(Field.layered(stack), this)),
      ...compose.flatMap((stack) => [...readCompose(Field.layered(stack), this)]),
      ...files.filter((file) => !isYaml(file)).flatMap(read),
    ];
    const layers = [...values, ...compose].flat().map(({ at }) => at.file);
    const confs = parts.flatMap((part) => ('conf' in part ? (part.file ?? []) : []));
    return [...parts, ...nearMisses(silent, layers, confs).map((unreadable) => ({ unreadable }))];
  }

  #isNew(file: string): boolean {
    const identity = identityOf(file);
    return !this.#seen.has(identity) && Boolean(this.#seen.add(identity));
  }

  #load(file: string): SourceText {
    const text = readText(file, MAX_FILE_MEGABYTES);
    this.#length += text.length;
    if (this.#length > MAX_TOTAL_MEGABYTES * 1e6)
      throw new UsageError(`with ${file}, the files are larger than the limit of ${MAX_TOTAL_MEGABYTES} MB in all`);
    return { file, text };
  }

  /** A file with no extension can be a program, and is let be if it is no text. */
  #found(file: string): SourceText[] {
    try {
      return [this.#load(file)];
    } catch (error) {
      if (basename(file).includes('.') || this.#length > MAX_TOTAL_MEGABYTES * 1e6) throw error;
      return [];
    }
  }

  #texts(file: string, origin: Origin): SourceText[] {
    return !this.#isNew(file) ? [] : origin === 'found' ? this.#found(file) : [this.#load(file)];
  }

  #text(source: SourceText, origin: Origin, isHeld = false): Part[] {
    const { file, text, at: pinned } = source;
    const lineOf = (sign: RegExp) =>
      pinned ?? { file, line: text.slice(0, Math.max(0, text.search(sign))).split('\n').length };
    const isSure = origin === 'named' || (origin === 'mounted' && !file.endsWith('.json'));
    const kind = detectFormat(source, isSure);
    if (kind === undefined || (kind === 'definitions' && origin === 'mounted' && text.trim() === '')) return [];
    if (kind === 'erlang') return [{ unreadable: { at: lineOf(/\S/), cause: CAUSES.erlang } }];
    if (kind === 'environment')
      return origin === 'named' || /ERL_ARGS|FEATURE_FLAGS/.test(text)
        ? [
            {
              unreadable: {
                at: lineOf(/\S/),
                cause: `${ENVIRONMENT}: put what bears on queues or clustering into a rabbitmq.conf`,
              },
            },
          ]
        : [];
    if (kind === 'plugins') {
      const names = text
        .split('\n')
        .flatMap((line, index) =>
          pluginsAt(pinned ?? { file, line: index + 1 }, line.replace(/%.*/, '').match(/\w+/g) ?? []),
        );
      return [{ plugins: names }];
    }
    if (kind === 'yaml') return origin === 'mounted' ? [] : this.#yaml(source, origin);
    const template = (): Part[] =>
      refusedIfNamed([{ unreadable: { at: lineOf(PLACEHOLDER), cause: CAUSES.template } }], origin);
    if (kind === 'conf') {
      if (text.length > MAX_CONF_MEGABYTES * 1e6)
        throw new UsageError(`${file}: it is larger than the limit of ${MAX_CONF_MEGABYTES} MB for a rabbitmq.conf`);
      if (!source.isConf && /^[^#\n]*(\{\{.*\}\}|\{%.*%\}|<%.*%>)/m.test(text)) return template();
      return [{ conf: parseConf(text, file, pinned), ...(!isHeld && { file }) }];
    }
    try {
      return [{ definitions: parseDefinitions(text, file, { redact: this.redact, at: pinned }) }];
    } catch (error) {
      if (origin !== 'named' && error instanceof UsageError && /template/.test(error.message.slice(file.length)))
        return template();
      throw error;
    }
  }

  #yaml(whole: SourceText, origin: Origin): Part[] {
    const source = { ...whole, text: withoutOtherResources(whole.text) };
    const matters = origin === 'named' || (extname(source.file) !== '' && BROKERS_YAML.test(source.text));
    let documents: ReturnType<typeof parseDocuments>;
    try {
      documents = parseDocuments(source);
    } catch (error) {
      if (matters) throw error;
      return [];
    }
    if ('template' in documents)
      return matters
        ? refusedIfNamed([{ unreadable: { at: documents.template, cause: CAUSES.template } }], origin)
        : [];
    const parts = documents.flatMap((field): Part[] => {
      if (isResource(field)) return readResource(field, this);
      const values = valuesIn(field);
      // Bitnami's charts deploy these beside their own, which is how the chart of the operator is given a cluster.
      const extra = field.get('extraDeploy');
      const resources = Array.isArray(extra.value) ? extra.items().filter(isResource) : [];
      const deployed = resources.flatMap((each) => readResource(each, this));
      if (deployed.some((part) => 'deployment' in part)) return deployed;
      if (isCompose(field) && !values?.isCertain) this.#compose.push({ field, origin, isCertain: hasBroker(field) });
      else if (values) this.#values.push({ field: values.values, origin, isCertain: values.isCertain });
      else if (origin === 'named' && deployed.length === 0)
        throw new UsageError(`${placeName(field.at)}: the lab cannot tell what this is: give ${KINDS_READ}`);
      return deployed;
    });
    return refusedIfNamed(parts, origin);
  }
}

/** An audit that went on without a template that the user named could pass on nothing. */
function refusedIfNamed(parts: Part[], origin: Origin): Part[] {
  for (const part of origin === 'named' ? parts : []) {
    if ('unreadable' in part && part.unreadable.cause === CAUSES.template)
      throw new UsageError(`${placeName(part.unreadable.at)}: ${CAUSES.template}`);
  }
  return parts;
}

/** Named files are laid over each other in their order, as with `-f`. Of those found, only Compose's override is. */
function stacks(layers: readonly Layer[]): Field[][] {
  const named = layers.filter(({ origin }) => origin === 'named').map(({ field }) => field);
  const found = layers.filter(({ origin }) => origin !== 'named');
  const isOverride = ({ field }: Layer): boolean => /compose\.override\.ya?ml$/.test(field.at.file);
  const bases = found.filter((layer) => layer.isCertain && !isOverride(layer));
  const alone = bases.map(({ field }) => {
    const over = found.filter((each) => isOverride(each) && dirname(each.field.at.file) === dirname(field.at.file));
    return [field, ...over.map((each) => each.field)];
  });
  return named.length > 0 ? [...alone, named] : alone;
}

function identityOf(file: string): string {
  return statOf(file)?.isFile() ? atPath(file, () => realpathSync(file)) : file;
}

export function readParts(inputs: readonly (string | SourceText)[]): Part[] {
  return new Reader().all(inputs);
}
