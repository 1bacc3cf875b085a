// Turns a runbook into the steps of a scenario: its own commands, with traffic around them and checks after each stage.
import { isDeepStrictEqual } from 'node:util';
import { parseConf } from '../../../base/conf.js';
import { UsageError } from '../../../base/errors.js';
import type { FieldTable } from '../../../base/field-table.js';
import { commandLine } from '../../../base/formatting.js';
import { auditDefinitions } from '../../../definitions/audit.js';
import { configOf } from '../../../definitions/config.js';
import { Dropped } from '../../../definitions/dropped.js';
import { parseDefinitions } from '../../../definitions/read/definitions.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import { CORE_TYPES } from '../../../rabbitmq/routing.js';
import { MESSAGE_BYTES } from '../rehearsal/sample.js';
import { admitCommand, admitDefinitions, type Refuse } from './admit.js';
import { Flaws } from './flaws.js';
import { goalSteps } from './goal.js';
import { TEMPORARY } from './holding.js';
import type { Production } from './production.js';
import { type ReadAction, type ReadStage, readRunbook } from './read-runbook.js';
import { type Command, FILES, type Nodes } from './runbook.js';
import { BATCH, RATE, type TrafficQueue, trafficOf } from './traffic.js';

/** The files of a plan, by their plain names. */
export interface Folder {
  pathOf(name: string): string;
  read(name: string): string;
}

/** Steps count from 1. */
export interface StageSteps {
  readonly title: string;
  readonly first: number;
  readonly last: number;
  /** The steps between which the applications of a vhost are stopped, if they are started again in this stage. */
  readonly pauses: readonly (readonly [from: number, to: number])[];
}

const SETTLE = '3m';
const DELETIONS_AT_ONCE = 8;

export class RunbookSteps {
  readonly steps: object[] = [];
  readonly stages: StageSteps[] = [];
  /** The lines of the runbook that each step runs. The other steps are the lab's own. */
  readonly lines = new Map<number, number[]>();
  /** What it means if one of the lab's own steps fails. */
  readonly meanings = new Map<number, string>();
  /** What is wrong with the runbook, and needs no cluster to show it. */
  readonly flaws: string[];
  /** The lines at which a block begins that is not run. */
  readonly notRun: readonly number[];
  readonly traffic: readonly TrafficQueue[];
  /** The queues that some step publishes to. */
  readonly used = new Set<string>();
  /** The exchanges of a plugin's type, which the lab does not have. */
  readonly foreign: readonly Named[];
  readonly #corrected;
  readonly #flaws: Flaws;
  readonly #madeVhosts = new Set<string>();
  /** By vhost: the key of the bindings of its temporary exchanges. */
  readonly #temporaryKeys = new Map<string, string>();
  /** By vhost: the names of the clients at work, and the step at which they were stopped. */
  readonly #publishers = new Map<string, string>();
  readonly #consumers = new Map<string, string>();
  readonly #stopped = new Map<string, number>();
  #pauses: [number, number][] = [];

  constructor(
    private readonly production: Production,
    readonly target: string,
    private readonly folder: Folder,
  ) {
    const read = <T>(name: string, parse: (text: string, file: string) => T): T =>
      parse(folder.read(name), folder.pathOf(name));
    const { stages: runbook, notRun } = read(FILES.runbook, readRunbook);
    const conf = read(FILES.conf, parseConf);
    this.notRun = notRun;
    const definitions = read(FILES.definitions, parseDefinitions);
    this.#corrected = auditDefinitions({ definitions, conf, rabbitmq: target });
    this.#flaws = new Flaws(production, this.#corrected, conf, read(FILES.removed, parseConf));
    this.flaws = this.#flaws.found;
    this.foreign = [...this.#corrected.broker.exchanges.values()].flatMap(({ vhost, name, type }) =>
      CORE_TYPES.includes(type) ? [] : { vhost, name },
    );
    this.traffic = trafficOf(production, this.#corrected.broker.queues);

    this.#batch(this.#labels(['resting', 'drifting']));
    for (const vhost of this.#vhosts) this.#consume(vhost);
    for (const stage of runbook) this.#stage(stage);
    for (const vhost of this.#stopped.keys())
      this.flaws.push(`The applications of the vhost ${vhost} are stopped, and never started again.`);
    this.#flaws.end();
    this.#checkTheEnd();
  }

  get #vhosts(): string[] {
    return [...new Set(this.traffic.map(({ vhost }) => vhost))];
  }

  #labels(roles: readonly TrafficQueue['role'][], vhost?: string): string[] {
    return this.traffic.flatMap((each) =>
      roles.includes(each.role) && (vhost ?? each.vhost) === each.vhost ? each.label : [],
    );
  }

  #add(step: object): number {
    return this.steps.push(step);
  }

  #batch(to: readonly string[]): void {
    for (const label of to) this.used.add(label);
    // Each queue takes a connection, which stays open until the step is over.
    for (let at = 0; at < to.length; at += 50)
      this.#add({ publish: { to: to.slice(at, at + 50), count: BATCH, size: MESSAGE_BYTES, via: 'any' } });
  }

  #begin(clients: Map<string, string>, vhost: string, step: object): void {
    const as = `clients-${this.steps.length + 1}`;
    this.#add({ ...step, as });
    clients.set(vhost, as);
  }

  #end(clients: Map<string, string>, vhost: string): void {
    if (clients.has(vhost)) this.#add({ end: clients.get(vhost) });
    clients.delete(vhost);
  }

  #publish(vhost: string): void {
    const to = this.#labels(['busy'], vhost);
    for (const label of to) this.used.add(label);
    if (to.length > 0)
      this.#begin(this.#publishers, vhost, { publish: { to, rate: RATE, size: MESSAGE_BYTES, via: 'any' } });
  }

  #consume(vhost: string): void {
    const from = this.#labels(['busy'], vhost).filter((label) => this.production.queues[label]?.type !== 'stream');
    if (from.length > 0) this.#begin(this.#consumers, vhost, { consume: { from, via: 'any' } });
  }

  /** Each stage has publishers of its own, so that a lost message is that stage's. */
  #stage({ title, actions }: ReadStage): void {
    const first = this.steps.length + 1;
    this.#pauses = [];
    for (const vhost of this.#vhosts) if (!this.#stopped.has(vhost)) this.#publish(vhost);
    for (const action of actions) {
      this.#act(action, (cause) => {
        throw new UsageError(`${this.folder.pathOf(FILES.runbook)}:${action.line}: ${cause}`);
      });
    }
    const available = [...this.#publishers.keys()].flatMap((vhost) => this.#labels(['busy'], vhost));
    if (available.length > 0) this.#add({ expect: { available, within: SETTLE } });
    // The messages of a vhost whose applications are stopped may be in the middle of their move.
    const depth = this.#vhosts.flatMap((vhost) => (this.#stopped.has(vhost) ? [] : this.#labels(['resting'], vhost)));
    if (depth.length > 0) this.#add({ expect: { depth, is: BATCH, within: '1m' } });
    for (const vhost of this.#vhosts) this.#end(this.#publishers, vhost);
    this.stages.push({ title, first, last: this.steps.length, pauses: this.#pauses });
  }

  #act(action: ReadAction, refuse: Refuse): void {
    if (action.kind === 'command') this.#command(action, refuse);
    else if (action.kind === 'upgrade') this.#upgrade(action, refuse);
    else if (action.kind === 'install') {
      for (const node of this.#nodes(action.on, refuse)) this.#flaws.install(node, action.file);
    } else if (!this.#vhosts.includes(action.vhost)) refuse(`no queue is in the vhost ${commandLine([action.vhost])}`);
    else if (action.kind === 'stop') this.#stop(action.vhost);
    else this.#start(action.vhost);
  }

  #nodes(on: Nodes, refuse: Refuse): string[] {
    const { nodes } = this.production.cluster;
    if (on === 'every') return Array.from({ length: nodes }, (_, index) => `n${index + 1}`);
    return on <= nodes ? [`n${on}`] : refuse(`there is no node ${on} in a cluster of ${nodes}`);
  }

  /** The consumers stop first, so that every queue has messages to move. */
  #stop(vhost: string): void {
    if (this.#stopped.has(vhost)) return;
    this.#end(this.#consumers, vhost);
    this.#batch(this.#labels(['busy', 'passing'], vhost));
    this.#end(this.#publishers, vhost);
    this.#stopped.set(vhost, this.steps.length + 1);
  }

  #start(vhost: string): void {
    const since = this.#stopped.get(vhost);
    if (since === undefined) return;
    this.#stopped.delete(vhost);
    this.#pauses.push([since, this.steps.length + 1]);
    this.#consume(vhost);
    this.#publish(vhost);
    const passing = this.#labels(['passing'], vhost);
    if (passing.length === 0) return;
    const readers = new Map<string, string>();
    this.#begin(readers, vhost, { consume: { from: passing, via: 'any' } });
    this.#add({ expect: { depth: passing, is: 0, within: SETTLE } });
    this.#end(readers, vhost);
  }

  #command({ words, on = 1, until, line }: Command & { line: number }, refuse: Refuse): void {
    const admitted = admitCommand(words, refuse);
    const { run, imports, subcommand, operands } = admitted;
    const node = this.#nodes(on, refuse);
    const imported = imports === undefined ? {} : this.#admit(imports, refuse);
    const shovels: FieldTable[] = [
      ...(imported.parameters ?? []).flatMap(({ component, value }) => (component === 'shovel' ? [value] : [])),
      ...(subcommand === 'set_parameter' ? [JSON.parse(operands.at(-1) as string)] : []),
    ];
    this.#flaws.command(line, admitted, until, shovels);
    for (const { name } of imported.vhosts ?? []) this.#madeVhosts.add(String(name));
    for (const { vhost, source, routing_key: key } of imported.bindings ?? [])
      if (
        String(key).startsWith(TEMPORARY) &&
        !this.#corrected.broker.exchanges.has(idOf({ vhost: String(vhost), name: String(source) }))
      )
        this.#temporaryKeys.set(String(vhost), String(key));
    if (subcommand === 'add_vhost') for (const name of operands) this.#madeVhosts.add(name);
    if (!until && run[1] === 'delete_queue' && !run.at(-1)?.startsWith('-')) {
      // No deletion depends on another, and each call of the tool boots an Erlang VM.
      const head = { node, run: run.slice(0, -1), atOnce: DELETIONS_AT_ONCE };
      const { each, ...previous } = (this.steps.at(-1) as { ctl?: { each?: string[] } } | undefined)?.ctl ?? {};
      if (each && isDeepStrictEqual(previous, head) && this.steps.length > (this.stages.at(-1)?.last ?? 0)) {
        each.push(run.at(-1) as string);
        this.lines.get(this.steps.length)?.push(line);
      } else this.lines.set(this.#add({ ctl: { ...head, each: run.slice(-1) } }), [line]);
      return;
    }
    const files = imports !== undefined && { [imports]: imported };
    const within = `${60 + Math.min(until?.lines ?? 0, 1000)}s`;
    const step = this.#add({
      ctl: { node, run, ...(until && { until: { ...until, within } }), ...(files && { files }) },
    });
    this.lines.set(step, [line]);
  }

  #admit(name: string, refuse: Refuse): Record<string, FieldTable[]> {
    const foreign = this.foreign.map(idOf);
    return admitDefinitions(this.folder.read(name), this.folder.pathOf(name), new Set(foreign), refuse);
  }

  /** The lab boots with the settings that are known to be harmless, so the others are judged by the audit's rules. */
  #upgrade({ node: number, to, line }: Extract<ReadAction, { kind: 'upgrade' }>, refuse: Refuse): void {
    const [node] = this.#nodes(number, refuse) as [string];
    this.#flaws.upgrade(line, node, to);
    const onVersion = { ...this.#corrected, broker: { ...this.#corrected.broker, version: to } };
    const config = this.#flaws.has(node, FILES.conf) && { config: configOf(onVersion, new Dropped()) };
    this.lines.set(this.#add({ upgrade: { node, to, ...config } }), [line]);
  }

  #checkTheEnd(): void {
    const first = this.steps.length + 1;
    const admitted = this.#admit(FILES.definitions, (cause) => {
      throw new UsageError(cause);
    });
    const goal = {
      corrected: this.#corrected,
      admitted,
      vhosts: [...this.#madeVhosts],
      temporaryKeys: this.#temporaryKeys,
    };
    for (const [step, meaning] of goalSteps(goal, this.production, this.traffic)) {
      const number = this.#add(step);
      if (meaning !== undefined) this.meanings.set(number, meaning);
    }
    this.stages.push({ title: "The lab's checks of the goal", first, last: this.steps.length, pauses: [] });
  }
}
