// The mistakes in a runbook that a run would not show: the lab's nodes have few settings, every feature flag, and no backlog.

import type { Conf } from '../../../base/conf.js';
import type { FieldTable } from '../../../base/field-table.js';
import { isKnown } from '../../../definitions/model/setting-names.js';
import { bootProblem, settingOf } from '../../../definitions/model/settings.js';
import { isFrom } from '../../../rabbitmq/versions.js';
import type { Until } from '../../../scenario/ctl.js';
import { type Admitted, vhostAt } from './admit.js';
import { BootImport } from './boot-import.js';
import type { Production } from './production.js';
import { FILES } from './runbook.js';
import { PERMITS } from './settings.js';

const DESTROYS = /^(delete_(vhost|queue|shovel)|purge_queue|clear_parameter)$/;

/** Is told of each action of a runbook, in order. */
export class Flaws {
  readonly found: string[] = [];
  readonly bootImport: BootImport;
  /** Each node with each file that it has been given. */
  installed = new Set<string>();
  /** The vhosts that shovels are emptying: the line that began that, and the number of queues. */
  readonly #emptying = new Map<string, { since: number; queues: number }>();
  /** The series of the latest upgrade, and whether the flags were enabled after it. */
  #series: string | undefined;
  #hasFlags = false;

  /** `removed` has the settings that the nodes have until `conf` is installed. */
  constructor(
    private readonly production: Production,
    private readonly conf: Conf,
    private readonly removed: Conf,
  ) {
    this.bootImport = new BootImport(conf, (line, cause) => this.add(line, cause));
  }

  add(line: number, cause: string): void {
    const flaw = `${FILES.runbook}:${line}: ${cause}.`;
    // A stage with a way back is played twice.
    if (!this.found.includes(flaw)) this.found.push(flaw);
  }

  install(node: string, file: string): void {
    if (file === FILES.definitions) this.bootImport.fill();
    this.installed.add(`${node} ${file}`);
  }

  has(node: string, file: string): boolean {
    return this.installed.has(`${node} ${file}`);
  }

  /** `shovels` are those that the command starts. */
  command(
    line: number,
    { subcommand, operands, vhost }: Admitted,
    until: Until | undefined,
    shovels: readonly FieldTable[],
  ): void {
    this.bootImport.command(line, subcommand);
    if (subcommand === 'enable_feature_flag' && operands.includes('all')) this.#hasFlags = true;
    const isEmptyOf = (queues: number): boolean =>
      until !== undefined && until.lines >= queues && until.are?.split(/\s+/)[operands.indexOf('messages')] === '0';
    if (subcommand === 'list_queues' && isEmptyOf(this.#emptying.get(vhost)?.queues ?? 0)) this.#emptying.delete(vhost);
    if (DESTROYS.test(subcommand)) {
      for (const [from, { since }] of this.#emptying)
        this.add(
          line,
          `${subcommand} comes before a check that the shovels of line ${since} have emptied the vhost ${from}. The lab's few messages might be through by then, and a real backlog would not. Put a "list_queues" before it that is repeated until each of their queues has 0 "messages"`,
        );
      this.#emptying.clear();
    }
    if (subcommand === 'purge_queue') this.add(line, 'purge_queue throws confirmed messages away');
    if (shovels.some((shovel) => (shovel['ack-mode'] ?? 'on-confirm') !== 'on-confirm'))
      this.add(line, 'a shovel whose "ack-mode" is not "on-confirm" loses messages if a node fails meanwhile');
    for (const from of shovels.map((shovel) => vhostAt('src', shovel))) {
      const { since = line, queues = 0 } = this.#emptying.get(from) ?? {};
      this.#emptying.set(from, { since, queues: queues + 1 });
    }
  }

  upgrade(line: number, node: string, to: string): void {
    const who = `node ${node.slice(1)}`;
    const series = to.split('.', 2).join('.');
    if (!this.#hasFlags && series !== this.#series)
      this.add(
        line,
        this.#series === undefined
          ? `no "rabbitmqctl enable_feature_flag all" comes before the first upgrade. The lab's nodes have every stable flag from the start, but ${who} of a cluster that lacks one may not boot on ${to}`
          : `no "rabbitmqctl enable_feature_flag all" comes between the last upgrade to ${this.#series} and this one. RabbitMQ requires the flags of ${this.#series} before an upgrade to ${to}, even where a node would boot without them`,
      );
    [this.#series, this.#hasFlags] = [series, false];

    const stops = (cause: string): void => this.add(line, `${who} would not boot on ${to}, since ${cause}`);
    const isInstalled = this.has(node, FILES.conf);
    const [name, conf] = isInstalled ? [FILES.conf, this.conf] : [FILES.removed, this.removed];
    for (const [key, setting] of conf.settings) {
      const problem = bootProblem(key, setting, to, conf);
      if (problem)
        stops(`${isInstalled ? `${name} has` : `${FILES.conf} is not installed, and it still has`} ${key}: ${problem}`);
      else if (!isKnown(key)) stops(`no version knows the setting on line ${setting.line} of ${name}`);
    }
    const { cluster } = this.production;
    for (const [key, use] of isInstalled || !isFrom(to, '4.3') ? [] : Object.entries(PERMITS)) {
      if (settingOf(this.conf, key) === 'true' && String(cluster.config?.[key]) !== 'true')
        this.add(
          line,
          `${who} would refuse ${use} on ${to}, since ${FILES.conf} is not installed, and it lacks ${key}`,
        );
    }
  }
}
