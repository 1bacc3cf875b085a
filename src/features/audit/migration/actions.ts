// Turns the commands and manual actions of a runbook into steps. Stopping and starting applications is not here.

import { isDeepStrictEqual } from 'node:util';
import { parseConf } from '../../../base/conf.js';
import type { FieldTable } from '../../../base/field-table.js';
import { type Audited, auditDefinitions } from '../../../definitions/audit.js';
import { parseDefinitions } from '../../../definitions/read/definitions.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import { CORE_TYPES } from '../../../rabbitmq/routing.js';
import { admitCommand, admitDefinitions, type Refuse } from './admit.js';
import { dataCallIn } from './data-folder.js';
import { type MoveCall, moveCallIn } from './erlang.js';
import { Flaws } from './flaws.js';
import { Kubectl } from './kubernetes/read.js';
import { type LeftOut, leftOutOf, withoutLeftOut } from './left-out.js';
import { type MoveStep, MoveSteps } from './move-steps.js';
import { NodeSteps } from './nodes.js';
import type { Production } from './production.js';
import { isKnownProgram } from './programs.js';
import type { ReadAction } from './read-runbook.js';
import { type Command, FILES, type Folder, type Nodes } from './runbook.js';
import type { StepList } from './step-list.js';

const DELETIONS_AT_ONCE = 8;

/** Is given each action of a runbook, in order. */
export class ActionSteps {
  /** The audit of the plan's corrected files, on the version to reach. */
  readonly corrected: Audited;
  readonly flaws: Flaws;
  readonly nodes: NodeSteps;
  readonly kubectl: Kubectl;
  /** The exchanges of a plugin's type, which the lab does not have. */
  readonly foreign: readonly Named[];
  /** By id: what the plan has, and a sample does not. No import brings it into the lab. */
  readonly leftOut: LeftOut;
  readonly madeVhosts = new Set<string>();
  /** Of the batch that has moved in this stage. */
  moved: MoveStep['moved'];
  readonly #moves: MoveSteps;

  constructor(
    private readonly production: Production,
    target: string,
    private readonly folder: Folder,
    private readonly list: StepList,
    hasAdditions: boolean,
    /** The lab's own nodes are pods, so it can roll them out. */
    private readonly hasPods: boolean,
  ) {
    const read = <T>(name: string, parse: (text: string, file: string) => T): T =>
      parse(folder.read(name), folder.pathOf(name));
    const conf = read(FILES.conf, parseConf);
    const definitions = read(FILES.definitions, parseDefinitions);
    this.corrected = auditDefinitions({ definitions, conf, rabbitmq: target });
    const added = production.isSample && hasAdditions ? read(FILES.additions, parseDefinitions) : undefined;
    this.leftOut = leftOutOf(production, definitions, added);
    this.flaws = new Flaws(production, conf, read(FILES.removed, parseConf));
    this.nodes = new NodeSteps(production, this.corrected, this.flaws, list);
    this.kubectl = new Kubectl(production, folder, this.flaws);
    this.foreign = [...this.corrected.broker.exchanges.values()].flatMap(({ vhost, name, type }) =>
      CORE_TYPES.includes(type) ? [] : { vhost, name },
    );
    this.#moves = new MoveSteps(production, folder, (text, refuse) => this.admit(FILES.moves, refuse, text));
  }

  /** Looks ahead at an action of a way back. */
  foresee(action: ReadAction, refuse: Refuse): void {
    if (action.kind === 'command')
      this.nodes.expect(action.line, dataCallIn(action.words) ?? this.kubectl.dataCallIn(action, refuse));
  }

  play(action: ReadAction, refuse: Refuse): void {
    if (action.kind !== 'command' && action.kind !== 'install') this.#moves.forgetFiles();
    if (action.kind === 'upgrade' && this.kubectl.site && !this.hasPods)
      this.kubectl.notJudged.add('The rollout, for which the lab restarted containers: add --runtime kubernetes');
    const { line } = action;
    const data = action.kind === 'command' && dataCallIn(action.words);
    if (['upgrade', 'restart', 'startNodes'].includes(action.kind)) this.flaws.bootImport.change(line);
    if (data) {
      if (!isKnownProgram(FILES.dataScript, this.folder.read(FILES.dataScript)))
        refuse(`${FILES.dataScript} is not as the plan wrote it, so a rehearsal cannot tell what it does`);
      this.nodes.data(line, data, this.#nodes(action.on ?? 1, refuse));
    } else if (action.kind === 'stopNodes') this.nodes.stop(line);
    else if (action.kind === 'startNodes') this.nodes.start(line, action.on, refuse);
    else if (action.kind === 'acceptLoss') this.nodes.acceptLoss();
    else if (action.kind === 'emptyImport') this.flaws.bootImport.empty();
    else if (action.kind === 'refillImport') this.flaws.bootImport.fillWithExport(line);
    else if (action.kind === 'uninstall') this.nodes.uninstall();
    else if (this.nodes.isStopped && action.kind !== 'install' && action.kind !== 'startInParallel')
      refuse('every node is stopped here: put "start every node" before this');
    else if (action.kind === 'command') this.#command(action, refuse);
    else if (action.kind === 'upgrade')
      this.nodes.upgrade(
        line,
        this.#nodes(action.node, refuse)[0] as string,
        action.to,
        this.hasPods && this.kubectl.site ? { how: 'rollout' } : {},
      );
    else if (action.kind === 'restart') this.nodes.restart(line, this.#nodes(action.node, refuse)[0] as string);
    else if (action.kind === 'install')
      for (const node of this.#nodes(action.on, refuse)) this.flaws.install(node, action.file);
  }

  #nodes(on: Nodes, refuse: Refuse): string[] {
    const { nodes } = this.production.cluster;
    if (on === 'every') return Array.from({ length: nodes }, (_, index) => `n${index + 1}`);
    return on <= nodes ? [`n${on}`] : refuse(`there is no node ${on} in a cluster of ${nodes}`);
  }

  #move(line: number, call: MoveCall, nodes: readonly string[], refuse: Refuse): void {
    const { step, holding, moved } = this.#moves.stepOf(call, nodes, refuse);
    if (call.verb !== 'check') this.flaws.bootImport.change(line);
    if (holding !== undefined) this.madeVhosts.add(holding);
    this.moved = moved ?? this.moved;
    this.list.addFor(line, step);
  }

  #command({ words, on = 1, until, line }: Command & { line: number }, refuse: Refuse): void {
    const call = until ? undefined : moveCallIn(words);
    if (call) {
      this.#move(line, call, this.#nodes(on, refuse), refuse);
      return;
    }
    const admitted = admitCommand(words, refuse);
    const { run, imports, subcommand, operands } = admitted;
    const node = this.#nodes(on, refuse);
    const imported = imports === undefined ? {} : this.admit(imports, refuse);
    const shovels: FieldTable[] = [
      ...(imported.parameters ?? []).flatMap(({ component, value }) => (component === 'shovel' ? [value] : [])),
      ...(subcommand === 'set_parameter' ? [JSON.parse(operands.at(-1) as string)] : []),
    ];
    this.flaws.command(line, admitted, until, shovels);
    for (const { name } of imported.vhosts ?? []) this.madeVhosts.add(String(name));
    if (subcommand === 'add_vhost') for (const name of operands) this.madeVhosts.add(name);
    if (!until && run[1] === 'delete_queue' && !run.at(-1)?.startsWith('-')) {
      // No deletion depends on another, and each call of the tool boots an Erlang VM.
      const head = { node, run: run.slice(0, -1), atOnce: DELETIONS_AT_ONCE };
      const { each, ...previous } = (this.list.steps.at(-1) as { ctl?: { each?: string[] } } | undefined)?.ctl ?? {};
      if (each && isDeepStrictEqual(previous, head) && this.list.next > this.list.stageStart) {
        each.push(run.at(-1) as string);
        this.list.lines.get(this.list.steps.length)?.push(line);
      } else this.list.addFor(line, { ctl: { ...head, each: run.slice(-1) } });
      return;
    }
    const files = imports !== undefined && { [imports]: imported };
    const within = `${60 + Math.min(until?.lines ?? 0, 1000)}s`;
    this.list.addFor(line, {
      ctl: { node, run, ...(until && { until: { ...until, within } }), ...(files && { files }) },
    });
  }

  admit(name: string, refuse: Refuse, text: string = this.folder.read(name)): Record<string, FieldTable[]> {
    const foreign = this.foreign.map(idOf);
    const whole = admitDefinitions(text, this.folder.pathOf(name), new Set(foreign), refuse);
    return withoutLeftOut(this.leftOut, whole);
  }
}
