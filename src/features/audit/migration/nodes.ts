// Turns what a runbook does to whole nodes and to their data into steps.
import { listed } from '../../../base/formatting.js';
import type { Audited } from '../../../definitions/audit.js';
import { configOf } from '../../../definitions/config.js';
import { Dropped } from '../../../definitions/dropped.js';
import { isFrom, isVersion } from '../../../rabbitmq/versions.js';
import { nodeNames } from '../../../scenario/schema.js';
import type { Refuse } from './admit.js';
import type { DataCall } from './data-folder.js';
import type { Flaws } from './flaws.js';
import type { Production } from './production.js';
import { FILES } from './runbook.js';
import type { StepList } from './step-list.js';

interface Copy {
  /** The name of the lab's own backup. */
  readonly as: string;
  readonly folder: string;
  /** Those that the nodes had last run. */
  readonly versions: ReadonlyMap<string, string>;
  readonly installed: ReadonlySet<string>;
}

/** A series stands for any of its releases. */
function isSame(a: string, b: string): boolean {
  return isVersion(a, b) || isVersion(b, a);
}

export class NodeSteps {
  readonly #names: readonly string[];
  /** By node: the version that it has, and the one that last ran on its data. */
  readonly #versions: Map<string, string>;
  #writers: Map<string, string>;
  readonly #copies = new Map<string, Copy>();
  /** By line: the copy that a restore which is yet to come will need. */
  readonly #restores = new Map<number, string>();
  #latest: Copy | undefined;
  #isLossAccepted = false;
  #isStopped = false;

  constructor(
    private readonly production: Production,
    private readonly corrected: Audited,
    private readonly flaws: Flaws,
    private readonly list: StepList,
  ) {
    this.#names = nodeNames(production.cluster.nodes);
    this.#versions = new Map(this.#names.map((node) => [node, production.cluster.rabbitmq]));
    this.#writers = new Map(this.#versions);
  }

  /** Undefined while the nodes run several. */
  get version(): string | undefined {
    const [first, other] = new Set(this.#versions.values());
    return other === undefined ? first : undefined;
  }

  get isStopped(): boolean {
    return this.#isStopped;
  }

  get awaitsRestore(): boolean {
    return [...this.#restores.values()].some((name) => this.#copies.has(name));
  }

  /** Is told ahead of each call that a way back will make. */
  expect(line: number, call: DataCall | undefined): void {
    if (call?.verb === 'restore') this.#restores.set(line, call.name);
  }

  /** The lab boots with the settings that are known to be harmless, so the others are judged by the audit's rules. */
  #config(node: string, version: string): object | undefined {
    if (!this.flaws.has(node, FILES.conf)) return undefined;
    return configOf({ ...this.corrected, broker: { ...this.corrected.broker, version } }, new Dropped());
  }

  #boot(line: number, nodes: readonly string[], version: string): void {
    const newer = nodes.filter((node) => {
      const writer = this.#writers.get(node) as string;
      return !isSame(writer, version) && isFrom(writer, version);
    });
    if (newer.length > 0)
      this.flaws.add(
        line,
        `node ${listed(newer.map((node) => node.slice(1)))} would start on ${version} with data that a later version has written. RabbitMQ supports no downgrade, so restore the copy first`,
      );
    for (const node of nodes) for (const each of [this.#versions, this.#writers]) each.set(node, version);
  }

  upgrade(line: number, node: string, to: string, more: { how?: 'rollout' } = {}): void {
    this.flaws.upgrade(line, node, to);
    this.#boot(line, [node], to);
    this.list.addFor(line, { upgrade: { node, to, config: this.#config(node, to), ...more } });
  }

  restart(line: number, node: string): void {
    const config = this.#config(node, this.#versions.get(node) as string);
    this.list.addFor(line, config ? { recreate: { node, config } } : { restart: node });
  }

  stop(line: number): void {
    if (!this.#isStopped) this.list.addFor(line, { stop: 'all' });
    this.#isStopped = true;
  }

  /** With no version, each node has the one that it had. */
  start(line: number, wanted: string | undefined, refuse: Refuse): void {
    if (!this.#isStopped) refuse('the nodes are running: put "stop every node" before this');
    this.#isStopped = false;
    const [node = ''] = this.#names;
    const had = [...this.#versions.values()];
    if (wanted === undefined || had.every((version) => isSame(version, wanted))) {
      for (const [each, version] of this.#versions) this.#boot(line, [each], version);
      const config = this.#config(node, had[0] as string);
      this.list.addFor(line, config ? { recreate: { node: 'all', config } } : { start: 'all' });
      return;
    }
    // An image's tag may name only the series of the release that the nodes ran.
    const to = [...this.#writers.values()].find((version) => isSame(version, wanted)) ?? wanted;
    if (had.some((version) => !isFrom(version, to) && !isSame(version, to)))
      for (const each of this.#names) this.flaws.upgrade(line, each, to);
    this.#boot(line, this.#names, to);
    const config = this.#config(node, to) ?? this.production.cluster.config;
    this.list.addFor(line, { upgrade: { node: 'all', to, config, how: 'together' } });
  }

  acceptLoss(): void {
    this.#isLossAccepted = true;
  }

  uninstall(): void {
    this.flaws.installed = new Set(this.#latest?.installed);
  }

  /** The lab's own backup of the volumes stands for the script, which cannot run in a container that is stopped. */
  data(line: number, { verb, name, folder }: DataCall, nodes: readonly string[]): void {
    const flaw = (cause: string): void => this.flaws.add(line, cause);
    const copy = this.#copies.get(name);
    this.#restores.delete(line);
    if (!this.#isStopped) flaw(`the nodes run during this ${verb}: put "stop every node" before it`);
    else if (nodes.length < this.#names.length)
      flaw(`this ${verb} must be of every node, or the members of a queue would be from different times`);
    else if (verb === 'copy') {
      const as = `copy-${this.list.next}`;
      this.#latest = { as, folder, versions: new Map(this.#writers), installed: new Set(this.flaws.installed) };
      this.#copies.set(name, this.#latest);
      this.list.addFor(line, { backup: { volume: 'all' }, as });
    } else if (copy?.folder !== folder) flaw(`no step before this one makes the copy ${name} of ${folder}`);
    else {
      if (!this.#isLossAccepted)
        flaw(
          'a restore loses what came in since the copy, and the runbook does not say so: put "accept the loss of what came in since the copy" before it',
        );
      this.#isLossAccepted = false;
      this.#writers = new Map(copy.versions);
      this.list.addFor(line, { restore: copy.as });
    }
  }
}
