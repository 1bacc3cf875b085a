// Goes through files and folders, and hands each file to the reader of its kind.

import { readFileSync, realpathSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { atPath, UsageError } from '../../base/errors.js';
import { type Place, placeName } from '../../base/place.js';
import { filesUnder, isScript } from '../../base/read/folders.js';
import { markOf, type SourceText } from '../../base/read/text.js';
import { type Field, parseDocuments, REPEATED_KEY } from '../../base/read/yaml.js';
import { redactor } from '../../base/secrets/hide.js';
import { decodeText, readBytes, statOf } from '../../base/text-file.js';
import { isCompose, readFoundCompose, readNamedCompose } from './compose.js';
import { readConf } from './conf.js';
import { parseDefinitions } from './definitions.js';
import { readFoundValues, readValuesFiles, VALUES } from './helm.js';
import { namesBroker } from './images.js';
import { detectFormat } from './kinds.js';
import { isResource, readResources, withoutOtherResources } from './kubernetes.js';
import {
  CAUSES,
  MAX_CONF_MEGABYTES,
  MAX_FILE_MEGABYTES,
  type Part,
  pluginsAt,
  type ReadContext,
  type Unit,
  unreadable,
} from './parts.js';
import { needsHelm, templateAt } from './rendering.js';
import { changesBroker, setsUpBroker } from './signs.js';
import { type Input, withoutSources } from './sources.js';
import { readTerraform } from './terraform.js';
import { bearsOnBroker } from './variables.js';

const MAX_TOTAL_MEGABYTES = 500;

export const KINDS_READ =
  'definitions, a rabbitmq.conf, enabled_plugins, Kubernetes resources, a Compose file or the output of "terraform show -json"';
const PLUGIN_LIST = /^\[\s*(([a-z]\w*|'\w+')\s*(,\s*([a-z]\w*|'\w+')\s*)*)?\]\s*\.$/;
const PLACEHOLDER = /\{\{|\{%|<%|\$\{/;
/** What shows that YAML which cannot be read was meant for the broker. */
const BROKERS_YAML = /image:.*rabbitmq|rabbitmq\.conf|loadDefinition|RABBITMQ_(NODE_?NAME|ERLANG_COOKIE)|"vhosts?" *:/;

export interface Reading {
  readonly units: readonly Unit[];
  /** The files that the user named, and that gave nothing. */
  readonly unused: readonly string[];
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Manifests and Compose files have readers that tell more exactly. A name such as INSTALL is one of prose. */
function isForeign({ file, text }: SourceText): boolean {
  const isKnown = !isScript(file) && /^\s{0,2}"?(apiVersion|services)"?:/m.test(text) && /\.(ya?ml|json)$/.test(file);
  return !isKnown && !/^[A-Z]+$/.test(basename(file)) && setsUpBroker(text);
}

function identityOf(file: string): string {
  return statOf(file)?.isFile() ? atPath(file, () => realpathSync(file)) : file;
}

class Reader implements ReadContext {
  readonly redact = redactor();
  readonly #texts = new Map<string, SourceText>();
  /** The nodes of a cluster mount the same files, which are read once. */
  readonly #held = new Map<string, SourceText & { readonly parts: Part[] }>();
  readonly #mounted = new Set<string>();
  #named: readonly SourceText[] = [];
  #length = 0;

  constructor(readonly nodes: number | undefined) {}

  readonly held = (source: SourceText, isSure = false): Part[] => {
    const key = `${isSure} ${source.name} ${source.file}`;
    const earlier = this.#held.get(key);
    if (earlier?.text === source.text) return earlier.parts;
    const parts = this.#text(source, isSure);
    this.#held.set(key, { ...source, parts });
    return parts;
  };

  mounted(path: string): SourceText[] | undefined {
    const stat = statOf(path);
    const texts = stat?.isDirectory() ? this.#under(path) : stat?.isFile() ? [this.#load(path)] : undefined;
    // What a script does is the cluster's concern wherever it is mounted.
    for (const { file, text } of texts ?? []) if (!changesBroker(text)) this.#mounted.add(identityOf(file));
    return texts;
  }

  standIn(name: string): SourceText | undefined {
    const [source, other] = this.#named.filter(({ file }) => basename(file) === name);
    if (source && !other) this.#mounted.add(identityOf(source.file));
    return other ? undefined : source;
  }

  all(given: readonly (string | SourceText)[]): Reading {
    const inputs = new Map<string, Input>();
    for (const each of given) {
      const isFolder = typeof each === 'string' && statOf(each)?.isDirectory() === true;
      for (const source of typeof each !== 'string' ? [each] : isFolder ? this.#under(each) : [this.#load(each)]) {
        const identity = source.isConf ? '' : identityOf(source.file);
        if (!inputs.get(identity)?.isNamed) inputs.set(identity, { ...source, isNamed: !isFolder });
      }
    }
    const { units: sources, plain } = withoutSources([...inputs.values()]);
    const readable = plain.filter(({ file, text, isConf }) => isConf || !(isScript(file) || text.startsWith('#!')));
    this.#named = readable.filter(({ isNamed }) => isNamed);
    const yaml = new Set(readable.filter((each) => detectFormat(each, each.isNamed) === 'yaml'));
    // A deployment comes first: the files that it mounts are its own, and no other cluster's.
    const deployed = this.#yaml([...yaml]);
    const isMounted = ({ file, isConf }: SourceText): boolean => !isConf && this.#mounted.has(identityOf(file));
    const loose = readable.filter((each) => !yaml.has(each) && !isMounted(each)).flatMap((each) => this.#loose(each));
    const read = new Set([...deployed, ...loose].flatMap(({ files }) => files));
    const foreign = plain
      .filter((each) => !read.has(each.file) && !isMounted(each) && isForeign(each))
      .map(({ file }) => ({ files: [file], parts: [unreadable({ file, line: 1 }, CAUSES.foreign)] }));
    const units = [
      ...sources,
      ...deployed,
      ...loose,
      ...foreign,
      ...this.#passedOver(this.#named.filter(isMounted), deployed),
    ];
    const used = new Set(units.flatMap(({ files }) => files));
    const unused = plain.filter((each) => each.isNamed && !used.has(each.file) && !isMounted(each));
    return { units: units.filter(({ parts }) => parts.length > 0), unused: unused.map(({ file }) => file) };
  }

  /** Settings that the user named, and that are mounted only where no broker reads them, as in a job. */
  #passedOver(mounted: readonly SourceText[], deployed: readonly Unit[]): Unit[] {
    const settings = mounted.filter((each) => ['conf', 'plugins'].includes(detectFormat(each, true) ?? ''));
    if (settings.length === 0) return [];
    const judged = new Set(deployed.flatMap(({ parts }) => parts));
    const taken = [...this.#held.values()].filter(({ parts }) => parts.some((part) => judged.has(part)));
    const read = new Set(taken.map(({ file }) => identityOf(file)));
    return settings
      .filter(({ file, text }) => text.trim() !== '' && !read.has(identityOf(file)))
      .map(({ file }) => ({ files: [file], parts: [unreadable({ file, line: 1 }, CAUSES.unused)] }));
  }

  #load(file: string): SourceText {
    const known = this.#texts.get(file);
    if (known !== undefined) return known;
    const bytes = readBytes(file, MAX_FILE_MEGABYTES);
    const source = { file, text: decodeText(bytes, file), ...markOf(bytes) };
    this.#texts.set(file, source);
    this.#length += source.text.length;
    if (this.#length > MAX_TOTAL_MEGABYTES * 1e6)
      throw new UsageError(`with ${file}, the files are larger than the limit of ${MAX_TOTAL_MEGABYTES} MB in all`);
    return source;
  }

  /** A file with no extension can be a program, and is let be if it is no text. */
  #under(folder: string): SourceText[] {
    return filesUnder(folder).flatMap((file) => {
      try {
        return this.#load(file);
      } catch (error) {
        // A script is only searched for signs, which are the same in each of Windows' code pages.
        if (isScript(file) && (statOf(file)?.size ?? 0) < MAX_CONF_MEGABYTES * 1e6)
          return { file, text: atPath(file, () => readFileSync(file, 'latin1')) };
        if (basename(file).includes('.') || this.#length > MAX_TOTAL_MEGABYTES * 1e6) throw error;
        return [];
      }
    });
  }

  #loose(input: Input): Unit[] {
    const parts = this.#text(input, input.isNamed);
    if (parts.length === 0) return [];
    return [{ files: [input.file], parts, isNamed: input.isNamed, ...(input.isConf && { claims: [] }) }];
  }

  #text(source: SourceText, isSure: boolean): Part[] {
    const { file, text, at: pinned, name = basename(file) } = source;
    const lineOf = (sign: RegExp): Place =>
      pinned ?? { file, line: text.slice(0, Math.max(0, text.search(sign))).split('\n').length };
    const kind = !isSure && (isScript(name) || text.startsWith('#!')) ? undefined : detectFormat(source, isSure);
    if (kind === undefined || kind === 'yaml') {
      // A dashboard is often named after the broker too.
      const isBroken = /(definition|rabbit).*\.json/i.test(name) && !text.includes('"panels"') && !isJson(text);
      if (source.name !== undefined && changesBroker(text)) return [unreadable(lineOf(/\S/), CAUSES.script)];
      if (isBroken && PLACEHOLDER.test(text)) return [templateAt(lineOf(PLACEHOLDER), text)];
      const cause = isBroken
        ? 'this is not JSON: if it holds definitions, name it to see what is wrong'
        : CAUSES.mistaken;
      return isBroken || isSure ? [unreadable(lineOf(/\S/), cause)] : [];
    }
    if (kind === 'terraform') return readTerraform(source, this);
    if (kind === 'erlang') return [unreadable(lineOf(/\S/), CAUSES.erlang)];
    if (kind === 'environment')
      return isSure || bearsOnBroker(text) ? [unreadable(lineOf(/\S/), CAUSES.environment)] : [];
    if (kind === 'plugins') {
      const names = text
        .split('\n')
        .flatMap((line, index) =>
          pluginsAt(pinned ?? { file, line: index + 1 }, line.replace(/%.*/, '').match(/\w+/g) ?? []),
        );
      const cause =
        'the broker starts only with a list such as "[a,b].": put one comma between the names, and a final dot after it';
      const isExact = PLUGIN_LIST.test(text.replace(/%.*/g, '').trim());
      return [{ plugins: names }, ...(isExact ? [] : [unreadable(lineOf(/\]/), cause)])];
    }
    if (kind === 'conf') {
      if (text.length > MAX_CONF_MEGABYTES * 1e6)
        throw new UsageError(`${file}: it is larger than the limit of ${MAX_CONF_MEGABYTES} MB for a rabbitmq.conf`);
      const isTemplate = !source.isConf && /^[^#\n]*(\{\{.*\}\}|\{%.*%\}|<%.*%>)/m.test(text);
      if (isTemplate) return [templateAt(lineOf(PLACEHOLDER), text)];
      const { conf, doubts } = readConf(source);
      return [{ conf }, ...doubts];
    }
    if (text.trim() === '' && source.name !== undefined) return [];
    try {
      const definitions = parseDefinitions(text, file, { redact: this.redact, at: pinned });
      return [
        { definitions, isFile: true, ...(definitions.exportedFrom && { exportedAt: lineOf(/"rabbit(mq)?_version"/) }) },
      ];
    } catch (error) {
      if (error instanceof UsageError && /template/.test(error.message.slice(file.length)))
        return [templateAt(lineOf(PLACEHOLDER), text)];
      throw error;
    }
  }

  /** The documents of a file, or else why it has none. */
  #documents(input: Input): Field[] | Part {
    const source = { ...input, text: withoutOtherResources(input.text) };
    const matters = (): boolean =>
      input.isNamed || (extname(input.file) !== '' && (BROKERS_YAML.test(source.text) || namesBroker(source.text)));
    try {
      const documents = parseDocuments(source);
      if (!('template' in documents)) return documents;
      return matters() ? templateAt(documents.template, source.text) : [];
    } catch (error) {
      if (input.isNamed || !(error instanceof UsageError)) throw error;
      const cause = 'this is not valid YAML: name it to see what is wrong';
      return matters() ? unreadable({ file: input.file, line: 1 }, cause) : [];
    }
  }

  #yaml(inputs: readonly Input[]): Unit[] {
    const units: Unit[] = [];
    const resources: Field[] = [];
    const [named, found] = [
      { compose: [], other: [] },
      { compose: [], other: [] },
    ] as [Sorted, Sorted];
    for (const input of inputs) {
      const documents = this.#documents(input);
      if (!Array.isArray(documents)) units.push({ files: [input.file], parts: [documents] });
      for (const document of Array.isArray(documents) ? documents : []) {
        const { compose, other } = input.isNamed ? named : found;
        (isResource(document) ? resources : isCompose(document) ? compose : other).push(document);
        // Bitnami's charts deploy these beside their own, which is how the chart of the operator is given a cluster.
        const extra = document.get('extraDeploy');
        const deployed = Array.isArray(extra.value) ? extra.items().filter(isResource) : [];
        if (!deployed.some((each) => namesBroker(JSON.stringify(each.value)))) continue;
        for (const each of deployed) resources.push(each);
        units.push({ files: [input.file], parts: [needsHelm(extra.at, VALUES, undefined, [input.file])] });
      }
    }
    const ofResources = readResources(resources, this);
    const others = [
      ...readNamedCompose(named.compose, this),
      ...readFoundCompose(found.compose, this),
      ...readValuesFiles(named.other, true, this),
      ...readFoundValues(found.other, this),
    ];
    const read = [...units, ...ofResources, ...others];
    // That the resources of a file were read says nothing of its other documents.
    const used = new Set([...units, ...others].flatMap(({ files }) => files));
    const isLeft = ({ at }: Field): boolean => !used.has(at.file);
    const hasResources = ({ at }: Field): boolean => ofResources.some(({ files }) => files.includes(at.file));
    const isBrokers = ({ value }: Field): boolean => namesBroker(JSON.stringify(value));
    const strange = named.other.find(
      (each) => isLeft(each) && !hasResources(each) && !setsUpBroker(each.fileText) && !each.has('image', 'rabbitmq'),
    );
    if (strange) throw new UsageError(`${placeName(strange.at)}: the lab cannot tell what this is: give ${KINDS_READ}`);
    const left = [...named.other, ...found.other, ...found.compose].filter((each) => isLeft(each) && isBrokers(each));
    // Any resource may bear on a broker, but the settings of an application that only mention one do not.
    const repeats = [...resources, ...named.compose, ...named.other]
      .concat([...found.compose, ...found.other].filter((each) => !isLeft(each)))
      .flatMap(({ repeatedKeyAt }) => repeatedKeyAt ?? [])
      .map((at) => ({ files: [at.file], parts: [unreadable(at, REPEATED_KEY)] }));
    return [
      ...read,
      ...repeats,
      ...left.map(({ at }) => ({ files: [at.file], parts: [unreadable(at, CAUSES.foreign)] })),
    ];
  }
}

type Sorted = Record<'compose' | 'other', Field[]>;

export function readUnits(inputs: readonly (string | SourceText)[], nodes?: number): Reading {
  return new Reader(nodes).all(inputs);
}
