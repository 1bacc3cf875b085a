import { UsageError } from '../base/errors.js';
import { waitFor } from '../base/wait.js';
import type { Cluster } from '../cluster/cluster.js';
import type { Injector } from '../faults/injector.js';
import { leadersOf, statusOf } from '../faults/status.js';
import { queueNamed } from '../run/standing.js';
import { requireTool, type ToolResult } from '../run/tool.js';
import type { Fault, FaultArgs } from '../scenario/faults.js';
import { parseFaultStep } from './input.js';
import { logsOf } from './logs.js';
import type { InjectedFault, LabCluster } from './types.js';

/** Long enough for the peers of a silent leader to notice. */
const ELECTION_MS = 60_000;

/** What differs between a test's own cluster and one that it shares. */
export interface Access {
  readonly cluster: Cluster;
  /** Its targets name queues of `vhost`. */
  injector(vhost: string | undefined): Injector;
  /** Does work that changes the cluster. `step` numbers it in the cluster's ledger. */
  change<T>(work: (step: number) => Promise<T>): Promise<T>;
  tool(node: string, run: readonly string[]): Promise<ToolResult>;
  /** Reads what others may have changed. */
  refresh(): Promise<void>;
  end(): Promise<void>;
}

export function handleOf(access: Access, signal: AbortSignal): LabCluster {
  const { cluster } = access;
  const nodes = cluster.nodes.map((node) => cluster.urls(node));
  const injectors = new Map<string | undefined, Injector>();
  const injectorOf = (vhost?: string): Injector => {
    const injector = injectors.get(vhost) ?? access.injector(vhost);
    injectors.set(vhost, injector);
    return injector;
  };
  const inject = async (fault: Fault, args: FaultArgs<Fault>, vhost?: string): Promise<InjectedFault> => {
    const injector = injectorOf(vhost);
    const injection = await access.change((step) => injector.inject({ fault, args, step }));
    let undoing: Promise<boolean> | undefined;
    return {
      nodes: injection.nodes.map(({ name }) => name),
      proof: injector.proofOf(injection),
      // Two calls at once would both find the fault in force.
      async undo() {
        if (undoing) return undoing.then(() => false);
        undoing = access.change((step) => injector.undo(injection, step));
        return undoing.catch((error: unknown) => {
          undoing = undefined;
          throw error;
        });
      },
    };
  };
  const injectNamed = async <F extends Fault>(fault: F, args: FaultArgs<F> & unknown[]): Promise<void> => {
    if (args.length === 0) throw new UsageError('name at least one node');
    await inject(fault, args);
  };
  let disposal: Promise<void> | undefined;
  const handle: LabCluster = {
    nodes,
    urls: nodes.map(({ amqp }) => amqp),
    leader(name, vhost = '/') {
      const find = async (): Promise<string | false> => {
        await access.refresh();
        const { type, leader, hasMajority } = queueNamed(await leadersOf(cluster, signal), name, vhost);
        return leader !== null && (hasMajority || type === 'classic') && leader;
      };
      return waitFor(find, { what: `leader of ${name}`, ms: ELECTION_MS, every: 200, signal });
    },
    async killLeader(queue, vhost) {
      const leader = await handle.leader(queue, vhost);
      await handle.kill(leader);
      return leader;
    },
    kill: (...names) => injectNamed('kill', names),
    start: (...names) => injectNamed('start', names),
    partition: (...groups) =>
      injectNamed(
        'partition',
        groups.map((group) => [group].flat()),
      ),
    heal: () =>
      access.change(async (step) => {
        await access.refresh();
        await injectorOf().healNetwork(step);
        await injectorOf().awaitWhole();
      }),
    async fault(step, vhost) {
      const { fault, args } = parseFaultStep(step);
      return inject(fault, args, vhost);
    },
    status: () => statusOf(cluster, injectorOf(), signal),
    async ctl(node, ...command) {
      requireTool(command);
      const { exitCode, stdout, stderr } = await access.tool(node, command);
      return { exitCode, stdout, stderr };
    },
    logs: async (node) => logsOf(node === undefined ? cluster.nodes : [cluster.node(node)]),
    dispose() {
      for (const { recovery } of injectors.values()) recovery.reset();
      disposal ??= access.end();
      return disposal;
    },
    [Symbol.asyncDispose]: () => handle.dispose(),
  };
  return handle;
}
