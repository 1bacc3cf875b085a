import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { EnvironmentError } from '../base/errors.js';
import { settleAll } from '../base/wait.js';
import { saveRegistry } from '../cluster/actions.js';
import { Management } from '../cluster/management.js';
import type { Node } from '../cluster/node.js';
import { footprint } from '../cluster/probes.js';
import { resolve } from '../cluster/targets.js';
import { DATA_FOLDER } from '../runtime/runtime.js';
import type { StepContext, StepHandlers } from './context.js';
import { exportReading } from './export.js';
import { change, management } from './topology.js';

/** A `measure` step reports the growth since the reading before it: an earlier `measure`'s, or that before a `publish`. */
export async function recordFootprint(context: StepContext, step: number): Promise<void> {
  const asked = context.history.now();
  const each = await settleAll(context.cluster.running.map((node) => footprint(node, context.signal)));
  const diskBytes = each.reduce((sum, node) => sum + node.diskBytes, 0);
  const memoryBytes = each.reduce((sum, node) => sum + node.memoryBytes, 0);
  context.history.record({ type: 'reading', step, asked, reading: { kind: 'footprint', diskBytes, memoryBytes } });
}

/** So that a fault hits the messages of the experiment, and not an installation that is a moment old. */
export async function settleStorage({ cluster, signal }: StepContext): Promise<void> {
  await settleAll(
    cluster.running.map(async (node) => {
      await saveRegistry(node, signal);
      if (!cluster.plan.needs.includes('disks')) return;
      const { exitCode, stderr } = await node.exec(['sync', '-f', DATA_FOLDER], { ms: 60_000, signal });
      if (exitCode !== 0) throw new EnvironmentError(`${node.name}'s disk could not be synced: ${stderr.trim()}`);
    }),
  );
}

export const storage: StepHandlers<'backup' | 'restore' | 'measure'> = {
  async backup(context, { number, args, as = '' }) {
    if ('definitions' in args) {
      const [node] = await resolve(context, args.definitions, ['running']);
      const asked = context.history.now();
      const json = await new Management(
        context.cluster.endpoint(node as Node, 'management'),
        context.signal,
      ).exportDefinitions();
      context.backups.set(as, { kind: 'definitions', json });
      context.history.record({ type: 'reading', step: number, asked, reading: exportReading(json) });
      return undefined;
    }
    // A copy of a running node's files would be of no one moment.
    const nodes = await resolve(context, args.volume, ['down']);
    const fileOf = ({ name }: Node): string => join(context.scratch, `${number}-${name}.tar`);
    mkdirSync(context.scratch, { recursive: true });
    await settleAll(nodes.map((node) => node.machine.saveVolume(fileOf(node))));
    context.backups.set(as, { kind: 'volumes', files: new Map(nodes.map((node) => [node.name, fileOf(node)])) });
    return undefined;
  },

  async restore(context, { args }) {
    const backup = context.backups.get(args);
    if (backup?.kind === 'definitions')
      await change(context, async () => (await management(context)).importDefinitions(backup.json));
    else if (backup) {
      const nodes = await resolve(context, [...backup.files.keys()], ['down', 'destroyed']);
      await settleAll(
        nodes.map(async (node) => {
          await node.rebuild({ volume: 'new' });
          await node.machine.loadVolume(backup.files.get(node.name) as string);
        }),
      );
    }
    return undefined;
  },

  async measure(context, { number }) {
    await recordFootprint(context, number);
    return undefined;
  },
};
