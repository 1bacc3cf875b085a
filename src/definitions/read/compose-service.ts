// One service of a Compose project, by Compose's rules for laying files over each other. No variable is filled in.

import { basename, dirname, isAbsolute, join, posix, relative, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import type { Place } from '../../base/place.js';
import { Field } from '../../base/read/yaml.js';
import { CHANGING, type Container, isWithin, type Mount, tidyPath } from './container.js';
import { DEFINED, PROJECT, SERVICE } from './fields/compose.js';
import { unknownFields } from './fields/shape.js';
import { doubtOfPath, doubtsOfCommand, READ_ONLY } from './harmless.js';
import { CAUSES, type Part, type ReadContext, type Stated, unreadable } from './parts.js';
import { needsCompose } from './rendering.js';
import { BEARING_VARIABLE } from './variables.js';

const VARIABLE = 'this depends on a variable';
const CHOSEN = 'a variable chooses this volume: if it stays the same and is on a disk that is kept, waive this';
/** Stands for a variable in a text, so that the colons in `${A:-b}` split nothing. */
const UNKNOWN = '\u0001';
/** Stands for the target of a mount that tools read in different ways. */
const DRIVE = `${UNKNOWN}drive`;
const BROKERS_FILE = /\.(conf|config|json)$|^enabled_plugins$|^definitions(\.d)?$/;

/** `$$` is a dollar sign, and any other `$` before a name begins a variable. */
function marked(text: string): string {
  return text.replace(/\$(\$|\{(?:[^{}]|\{[^{}]*\})*\}|[A-Za-z_]\w*)/g, (_, rest) => (rest === '$' ? '$' : UNKNOWN));
}

/** Whether a value has some text whatever the shell has: `${A:?}` stops Compose, and `${A:-b}` has a default. */
export function isNeverEmpty(value: string | undefined): boolean {
  const sure = (value ?? '').replace(/^\$\{\w+:(\?[^{}]*|-[^{}$]+)\}/, 'text');
  return /[^\s"']/.test(marked(sure).replaceAll(UNKNOWN, ''));
}

function listIn(field: Field): Field[] {
  return Array.isArray(field.value) ? field.items() : field.isSet ? [field] : [];
}

function textsOf(field: Field): unknown[] {
  return listIn(field).map((each) => each.text());
}

export class ComposeService {
  /** What was asked of it so far, and that only Compose or another file could answer. */
  readonly open: Part[] = [];
  readonly #layers: readonly Field[];
  readonly #answers = new Map<string, boolean>();
  #others: readonly ComposeService[] | undefined;

  constructor(
    readonly name: string,
    private readonly project: readonly Field[],
  ) {
    this.#layers = project.map((file) => file.get('services', name)).filter(({ isSet }) => isSet);
  }

  get at(): Place {
    return (this.#layers[0] ?? (this.project[0] as Field)).at;
  }

  /** What each file says under this key, since the last one that resets or overrides it. */
  all(key: string): Field[] {
    const fields = this.#layers.filter((layer) => layer.has(key)).map((layer) => layer.get(key));
    const last = fields.findLastIndex(({ tag }) => tag === '!reset' || tag === '!override');
    return fields.slice(Math.max(last, 0)).filter(({ tag }) => tag !== '!reset');
  }

  last(key: string, ...keys: string[]): Field | undefined {
    const fields = this.all(key);
    const field = fields.length > 0 ? Field.layered(fields).get(...keys) : undefined;
    return field?.isSet ? field : undefined;
  }

  /** A variable's default tells whether this is a broker, and is never taken for what is deployed. */
  get likelyImage(): string {
    return (this.last('image')?.text() ?? '').replace(/\$\{\w+:?-([^{}]*)\}/g, '$1');
  }

  get hasOpenImageName(): boolean {
    return (
      marked(this.last('image')?.text() ?? '')
        .split('/')
        .at(-1)
        ?.startsWith(UNKNOWN) ?? false
    );
  }

  /** Compose writes out the name of the project and of each network, and each mount in its long form. */
  get #isRendered(): boolean {
    const [file, other] = this.project;
    const networks = file?.get('networks').entries() ?? [];
    const isLong = this.all('volumes')
      .flatMap(listIn)
      .every((each) => each.has('type'));
    const isNamed =
      networks.length > 0 ? networks.every(([, each]) => each.has('name')) : this.last('network_mode') !== undefined;
    return !other && file?.has('name') === true && isNamed && isLong;
  }

  #unrendered(at: Place, why: string): Part {
    return needsCompose(
      at,
      why,
      this.project.map((file) => file.at.file),
    );
  }

  leaveOpen(at: Place, why: string): undefined {
    this.open.push(this.#unrendered(at, why));
  }

  /** Undefined if it has a variable. */
  known(field: Field, text = field.text() ?? ''): string | undefined {
    return marked(text).includes(UNKNOWN) ? this.leaveOpen(field.at, VARIABLE) : marked(text);
  }

  /** Paths count from the first file. One that a person wrote as absolute is a path of some other machine. */
  #pathOf(path: string): string | undefined {
    if (isAbsolute(path)) return this.#isRendered ? path : undefined;
    return /^(~|[A-Za-z]:)/.test(path) ? undefined : join(dirname((this.project[0] as Field).at.file), path);
  }

  #bound(field: Field, source: string, target: string, context: ReadContext): Mount {
    const { at } = field;
    const files: Mount['files'] = () => {
      if (source.includes(UNKNOWN)) return this.#unrendered(at, VARIABLE);
      const path = this.#pathOf(source);
      const texts = path === undefined ? undefined : context.mounted(path);
      if (path && texts)
        return texts.map((text) => ({ path: posix.join(target, relative(path, text.file)), source: text }));
      const given = context.standIn(basename(source));
      const cause = path ? 'what this mounts is not there' : 'a mount by an absolute path is not followed';
      return given ? [{ path: target, source: given }] : unreadable(at, `${cause}: give that file too`);
    };
    const isWorthReading = [source, target].some((path) => BROKERS_FILE.test(basename(path)));
    const onMachine = tidyPath(
      /^[/~]/.test(source) ? source : resolve(dirname((this.project[0] as Field).at.file), source),
    );
    // A project that is audited in a temporary folder is deployed elsewhere.
    const isOutside = isAbsolute(source) && !isWithin(onMachine, resolve(dirname(at.file)));
    const written = (typeof field.value === 'string' ? field : field.get('source')).text() ?? '';
    const isChosen =
      source.includes(UNKNOWN) && marked(written.replace(/^\$(PWD|HOME|\{(PWD|HOME)\})\//, '')).includes(UNKNOWN);
    const doubt = isChosen ? CHOSEN : isOutside ? doubtOfPath(onMachine) : undefined;
    const known = source.includes(UNKNOWN) ? JSON.stringify(field.value) : onMachine;
    return { at, target, isKept: true, source: known, doubt, files, isWorthReading };
  }

  #volume(field: Field, context: ReadContext): Mount {
    const { at } = field;
    const isShort = typeof field.value === 'string';
    const words = marked(isShort ? (field.text() ?? '') : '').split(/(?<!^[A-Za-z]):/);
    // Compose 2 takes `d:/data` for one path on a Windows drive, also on Linux, and not for the volume `d`.
    if (words.length === 1 && /^[A-Za-z]:/.test(words[0] ?? '')) {
      this.leaveOpen(
        at,
        'Compose takes a volume with a name of one letter for a Windows drive, so give it a longer one',
      );
      return { at, target: DRIVE, isKept: false, files: () => [] };
    }
    const [source = '', written = ''] = isShort
      ? [words.length > 1 ? words[0] : '', words[1] ?? words[0]]
      : ['source', 'target'].map((key) => marked(field.get(key).text() ?? ''));
    const target = tidyPath(written);
    const type = field.get('type').value ?? (/^([./~]|[A-Za-z]:)/.test(source) ? 'bind' : 'volume');
    if (type === 'bind' || (isShort && source.includes(UNKNOWN))) {
      // Empty, a variable leaves no source. With more text beside it, some volume or folder is mounted.
      if (source === UNKNOWN) this.leaveOpen(at, VARIABLE);
      return this.#bound(field, source, target, context);
    }
    const volume = Field.layered(this.project).get('volumes', source);
    const option = (key: string): string => marked(volume.get('driver_opts', key).text() ?? '');
    const isKept = type === 'volume' && source !== '' && !/^(tmp|ram)fs$/.test(option('type'));
    const isPlain =
      (volume.get('driver').text() ?? 'local') === 'local' &&
      /^(none|bind|nfs4?|cifs|ext4|xfs|btrfs|)$/.test(option('type'));
    const name = volume.get('driver_opts', 'device').text() ?? volume.get('name').text() ?? source;
    const inside = field.get('volume', 'subpath').text() ?? '';
    const isFolder = /^(none|bind|)$/.test(option('type'));
    const doubt =
      (!isPlain && 'the lab does not know the driver or the type of this volume: if it keeps its files, waive this') ||
      (/(^|,)ro(,|$)/.test(option('o')) && READ_ONLY) ||
      (marked(name + inside).includes(UNKNOWN) && CHOSEN) ||
      (isFolder || /^\/dev\/z?ram/.test(option('device')) ? doubtOfPath(option('device')) : undefined);
    const files: Mount['files'] = () => (isKept ? unreadable(at, CAUSES.elsewhere) : []);
    const isBare = isShort ? /(^|,)nocopy(,|$)/.test(words[2] ?? '') : field.get('volume', 'nocopy').value === true;
    const isMadeApart = Boolean(volume.get('external').value) || option('device') !== '' || inside !== '' || !isPlain;
    const copiesImage = isBare ? undefined : isMadeApart ? 'if empty' : 'surely';
    return { at, target, isKept, source: isKept ? posix.join(name, inside) : undefined, doubt, copiesImage, files };
  }

  #volumes(context: ReadContext): Mount[] {
    return this.all('volumes')
      .flatMap(listIn)
      .map((field) => {
        const mount = this.#volume(field, context);
        const isReadOnly =
          typeof field.value === 'string' ? /:.*[:,]ro(,|$)/.test(field.value) : field.get('read_only').value === true;
        return isReadOnly ? { ...mount, doubt: READ_ONLY } : mount;
      });
  }

  /** The sources of the mounts that it can write to. */
  writes(context: ReadContext): string[] {
    return this.#volumes(context).flatMap(({ source, doubt }) => (source && doubt !== READ_ONLY ? source : []));
  }

  /** Of a broker: its hooks, its health check, and each key that the lab does not know. */
  get doubts(): Part[] {
    const hooks = ['post_start', 'pre_stop'].flatMap((key) => this.all(key).flatMap(listIn));
    const commands = [...hooks.map((each) => each.get('command')), this.last('healthcheck', 'test') ?? []].flat();
    const mode = this.last('deploy', 'mode');
    const used = [...this.references, ...this.#networks.map((name) => ({ key: 'networks', name }))];
    return [
      ...commands.flatMap(doubtsOfCommand),
      ...this.#layers.flatMap((layer) => unknownFields(layer, SERVICE)),
      ...this.project.flatMap((file) => [
        ...unknownFields(file, PROJECT),
        ...used.flatMap(({ key, name }) => unknownFields(file.get(key, name), DEFINED.get(key) ?? 'any')),
      ]),
      ...(mode && mode.value !== 'replicated'
        ? [unreadable(mode.at, 'this leaves the number of nodes to Swarm: give --nodes', { lacks: 'nodes' })]
        : []),
    ];
  }

  /** The services that Compose starts before it. */
  get dependencies(): string[] {
    const namesIn = (key: string): string[] =>
      this.all(key).flatMap((list) =>
        Array.isArray(list.value)
          ? list.items().map((each) => each.text() ?? '')
          : list.entries().map(([name]) => name),
      );
    const shared = ['network_mode', 'ipc', 'pid'].flatMap(
      (key) => /^service:(.+)/.exec(this.last(key)?.text() ?? '')?.[1] ?? [],
    );
    return [
      ...['depends_on', 'links', 'volumes_from'].flatMap(namesIn).map((each) => each.split(':')[0] ?? ''),
      ...shared,
    ];
  }

  /** What it names, with the key of the project under which that must be defined. */
  get references(): { readonly key: string; readonly name: string; readonly at: Place }[] {
    const named = (own: string, key: string, nameOf: (text: string, field: Field) => string | undefined) =>
      this.all(own).flatMap((list) => {
        const entries = Array.isArray(list.value)
          ? list
              .items()
              .map(
                (each) =>
                  [marked((typeof each.value === 'string' ? each : each.get('source')).text() ?? ''), each] as const,
              )
          : list.entries();
        return entries.flatMap(([text, field]) => {
          const name = nameOf(text, field);
          return name && !name.includes(UNKNOWN) ? { key, name, at: field.at } : [];
        });
      });
    const volumeOf = (text: string, field: Field): string | undefined =>
      field.get('type').value === 'volume'
        ? text
        : typeof field.value === 'string'
          ? /^(\w[\w.-]+):/.exec(text)?.[1]
          : undefined;
    return [
      ...named('volumes', 'volumes', volumeOf),
      ...named('networks', 'networks', (name) => (name === 'default' ? undefined : name)),
      ...['configs', 'secrets'].flatMap((key) => named(key, key, (name) => name)),
      ...named('depends_on', 'services', (name, field) => (field.get('required').value === false ? undefined : name)),
    ];
  }

  #config(field: Field, kind: string, context: ReadContext): Mount {
    const { at } = field;
    const name = (typeof field.value === 'string' ? field : field.get('source')).text() ?? '';
    const written = marked(field.get('target').text() ?? name);
    const target = posix.resolve(kind === 'secrets' ? '/run/secrets' : '/', written);
    const defined = Field.layered(this.project).get(kind, name);
    const [file, content] = [defined.get('file'), defined.get('content')];
    if (file.isSet) return { ...this.#bound(field, marked(file.text() ?? ''), target, context), isKept: false };
    const files: Mount['files'] = () => {
      if (!content.isSet) return unreadable(at, CAUSES.elsewhere);
      const source = content.embedded();
      const text = this.known(content, source.text);
      return text === undefined
        ? this.#unrendered(content.at, VARIABLE)
        : [{ path: target, source: { ...source, text, name: basename(target) } }];
    };
    return { at, target, isKept: false, files, isWorthReading: content.isSet || BROKERS_FILE.test(basename(target)) };
  }

  /** A later mount replaces an earlier one with the same target. */
  #mounts(context: ReadContext): Mount[] {
    const under = (key: string): Field[] => this.all(key).flatMap(listIn);
    const mounts = [
      ...this.#volumes(context),
      ...['configs', 'secrets'].flatMap((kind) => under(kind).map((field) => this.#config(field, kind, context))),
      ...under('tmpfs').map((field): Mount => {
        const [target = ''] = marked(field.text() ?? '').split(':');
        return { at: field.at, target: tidyPath(target), isKept: false, files: () => [] };
      }),
    ];
    return [...new Map(mounts.map((mount) => [mount.target, mount])).values()];
  }

  /** As they are written, with those of `environment` over those of `env_file`. Undefined takes the shell's. */
  variables(context: ReadContext): { written: Map<string, Stated<string | undefined>>; isWhole: boolean } {
    const written = new Map<string, Stated<string | undefined>>();
    let isWhole = true;
    for (const field of this.all('env_file').flatMap(listIn)) {
      const given = this.known(typeof field.value === 'string' ? field : field.get('path'));
      const path = given && this.#pathOf(given);
      const [source] = (path && context.mounted(path)) || [];
      // Compose also takes `NAME: value`, and a bare name, which gets the shell's value.
      const isPlain =
        source &&
        !source.mark?.startsWith('utf-16') &&
        !/^\s*(export +)?RABBITMQ_\w+\s*(:|$)/m.test(source.text) &&
        !field.has('format');
      if (!isPlain) this.leaveOpen(field.at, 'the lab cannot read this file of variables');
      isWhole &&= Boolean(isPlain);
      for (const [name, value] of Object.entries(isPlain ? parseEnv(source.text) : {}))
        written.set(name, { value, at: field.at });
    }
    for (const layer of this.all('environment')) {
      for (const [name, field] of layer.entries()) written.set(name, { value: field.text(), at: field.at });
      for (const field of Array.isArray(layer.value) ? layer.items() : []) {
        const [, name = '', value] = /^([^=]*)(?:=(.*))?$/s.exec(field.text() ?? '') ?? [];
        if (marked(name).includes(UNKNOWN)) isWhole = this.leaveOpen(field.at, VARIABLE) ?? false;
        written.set(name, { value, at: field.at });
      }
    }
    return { written, isWhole };
  }

  /** The single ports of the machine that it takes, such as 5672/tcp. An empty address is every address. */
  get published(): { readonly port: string; readonly address: string; readonly at: Place }[] {
    return this.all('ports')
      .flatMap(listIn)
      .flatMap((field) => {
        const long = (key: string): string | undefined => field.get(key).text();
        const [, address = '', port, protocol = 'tcp'] = field.has('target')
          ? ['', long('host_ip'), long('published'), long('protocol')]
          : (/^(?:(.*):)?(\d+):\d+(?:\/(\w+))?$/.exec(field.text() ?? '') ?? []);
        if (!/^[1-9]\d*$/.test(port ?? '') || address.includes('$')) return [];
        return { port: `${port}/${protocol}`, address: address.replace(/^0\.0\.0\.0$/, ''), at: field.at };
      });
  }

  get command(): Container['command'] {
    const fields = ['entrypoint', 'command'].flatMap((key) => this.last(key) ?? []);
    const words = fields.flatMap(listIn).map((each) => each.text());
    return fields[0] && { value: words.join(' ').trim(), at: fields[0].at };
  }

  get #networks(): string[] {
    const names = this.all('networks').flatMap((each) =>
      Array.isArray(each.value) ? each.value.map(String) : each.entries().map(([name]) => name),
    );
    const joins = (name: string): boolean => {
      const network = Field.layered(this.project).get('networks', name);
      const external = network.get('external');
      const real = network.get('name').text() ?? external.get('name').text() ?? (external.value ? name : '');
      return (
        /^(bridge|overlay|macvlan|ipvlan)$/.test(network.get('driver').text() ?? 'bridge') &&
        !/^(host|none|bridge)$/.test(real) &&
        /^(true|1)$/i.test(network.get('driver_opts', 'com.docker.network.bridge.enable_icc').text() ?? 'true')
      );
    };
    return this.last('network_mode') ? [] : (names.length > 0 ? names : ['default']).filter(joins);
  }

  /** Docker's DNS serves only the networks of a project, and no "network_mode". */
  sharesNetworkWith(other: ComposeService): boolean {
    return this.#networks.some((name) => other.#networks.includes(name));
  }

  /** What Docker's DNS calls it on these networks. Its "domainname" is no part of that. */
  #namesOn(networks: readonly string[]): unknown[] {
    const aliases = networks.flatMap((name) =>
      this.all('networks').flatMap((each) => textsOf(each.get(name, 'aliases'))),
    );
    return [this.name, ...['hostname', 'container_name'].map((key) => this.last(key)?.text()), ...aliases];
  }

  /** What its `extra_hosts` say. */
  #addressOf(host: string): string | undefined {
    const lines = this.all('extra_hosts').flatMap((each) =>
      Array.isArray(each.value)
        ? each.value.map((line) => String(line).split(/[:=]/))
        : each.entries().map(([name, { value }]) => [name, String(value)]),
    );
    return lines.find(([name]) => name === host)?.[1];
  }

  /** Docker also writes its "hostname" with its "domainname" into its own /etc/hosts. */
  findsItselfAs(host: string): boolean {
    const full = ['hostname', 'domainname'].map((key) => this.last(key)?.text()).join('.');
    return host === full || this.#addressOf(host)?.startsWith('127.') === true || this.isReachedAs(host, this);
  }

  /** Whether Docker's DNS gives the other only this service's address for that host, and nothing overrides it. */
  isReachedAs(host: string, from: ComposeService): boolean {
    const sharedBy = (service: ComposeService): string[] =>
      service.#networks.filter((name) => from.#networks.includes(name));
    const shared = sharedBy(this);
    const addresses = shared.map((name) => this.last('networks', name, 'ipv4_address')?.text());
    const fixed = from.#addressOf(host);
    if (fixed !== undefined) return addresses.includes(fixed);
    const isLinked = from.all('links').flatMap(textsOf).includes(`${this.name}:${host}`);
    if (isLinked || addresses.includes(host)) return true;
    this.#others ??= Field.layered(this.project)
      .get('services')
      .entries()
      .flatMap(([name]) => (name === this.name ? [] : new ComposeService(name, this.project)));
    const isCalled = (service: ComposeService): boolean =>
      sharedBy(service).length > 0 && service.#namesOn(sharedBy(service)).includes(host);
    // Peers with the same networks get the same answer, and a project can have many services.
    const key = JSON.stringify([host, from.#networks]);
    const isAlone = this.#answers.get(key) ?? (isCalled(this) && !this.#others.some(isCalled));
    this.#answers.set(key, isAlone);
    return isAlone;
  }

  #hostname(): Container['hostname'] {
    const [hostname, network] = [this.last('hostname'), this.last('network_mode')];
    if (hostname?.text()?.includes('{{')) this.open.push(unreadable(hostname.at, 'Swarm fills in this host name'));
    if (hostname) return { value: this.known(hostname), at: hostname.at };
    const uts = this.last('uts');
    if (uts?.text() === 'host') return { value: 'the-host', at: uts.at };
    const mode = network ? this.known(network) : 'bridge';
    if (!network || mode === 'bridge' || mode === 'none') return { value: CHANGING, at: this.at };
    if (mode !== 'host' && mode !== undefined)
      this.open.push(unreadable(network.at, 'this leaves the host name to another container: set RABBITMQ_NODENAME'));
    return { value: mode === 'host' ? 'the-host' : undefined, at: network.at };
  }

  container(context: ReadContext): Container {
    const [image, build] = [this.last('image'), this.last('build')];
    const { written, isWhole } = this.variables(context);
    const variables = new Map<string, Stated<string | undefined>>();
    for (const [name, { value, at }] of written) {
      if (!BEARING_VARIABLE.test(name) || (value === undefined && this.#isRendered)) continue;
      const isKnown = value !== undefined && !marked(value).includes(UNKNOWN);
      variables.set(name, { value: isKnown ? marked(value) : this.leaveOpen(at, VARIABLE), at });
    }
    const mounts = this.#mounts(context);
    const open = mounts.filter(({ target }) => target.includes(UNKNOWN));
    for (const { at, target } of open) if (target !== DRIVE) this.leaveOpen(at, VARIABLE);
    const borrowed = this.last('volumes_from');
    if (borrowed) this.open.push(unreadable(borrowed.at, 'the volumes of another container are not followed'));
    const isExtended = this.last('extends') !== undefined;
    // With a variable in it, only its name is kept, and a digest that no version can be read from.
    const name = image && (this.known(image) ?? `${this.likelyImage.replace(/:[^/]*$/, '')}@unknown`);
    return {
      at: this.at,
      image: { value: build ? '' : (name ?? ''), at: (build ?? image ?? this).at },
      variables,
      // Once Compose has rendered the file, a variable with no value is not set.
      environment: new Map([...written].filter(([, { value }]) => value !== undefined || !this.#isRendered)),
      mounts,
      command: this.command,
      hostname: this.#hostname(),
      mayHaveOtherVariables: !isWhole || isExtended,
      mayHaveOtherMounts: open.length > 0 || borrowed !== undefined || isExtended,
    };
  }
}
