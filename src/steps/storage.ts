import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Management } from '../broker/management.js';
import { saveRegistry } from '../cluster/actions.js';
import { restoreVolume, saveVolume } from '../cluster/containers.js';
import { DATA_FOLDER, type Node } from '../cluster/node.js';
import { footprint } from '../cluster/probes.js';
import { EnvironmentError } from '../errors.js';
import { together } from '../wait.js';
import type { Handlers, Lab } from './lab.js';
import { resolve } from './targets.js';
import { management } from './topology.js';

/** A `measure` step reports the growth since the reading before it: an earlier `measure`'s, or that before a `publish`. */
export async function recordFootprint(lab: Lab, step: number): Promise<void> {
  const asked = lab.history.now();
  const each = await together(lab.cluster.running.map((node) => footprint(node, lab.signal)));
  const diskBytes = each.reduce((sum, node) => sum + node.diskBytes, 0);
  const memoryBytes = each.reduce((sum, node) => sum + node.memoryBytes, 0);
  lab.history.record({ type: 'reading', step, asked, reading: { kind: 'footprint', diskBytes, memoryBytes } });
}

/** So that a fault hits the messages of the experiment, and not an installation that is a moment old. */
export async function settleStorage({ cluster, signal }: Lab): Promise<void> {
  await together(
    cluster.running.map(async (node) => {
      await saveRegistry(node, signal);
      if (!cluster.plan.needs.includes('disks')) return;
      const { exitCode, stderr } = await node.exec(['sync', '-f', DATA_FOLDER], { ms: 60_000, signal });
      if (exitCode !== 0) throw new EnvironmentError(`${node.name}'s disk could not be synced: ${stderr.trim()}`);
    }),
  );
}

export const storage: Handlers<'backup' | 'restore' | 'measure'> = {
  async backup(lab, { number, args, as = '' }) {
    if ('definitions' in args) {
      const [node] = await resolve(lab, args.definitions, ['running']);
      const json = await new Management(lab.cluster.access(node as Node), lab.signal).exportDefinitions();
      lab.backups.set(as, { kind: 'definitions', json });
      return undefined;
    }
    // A copy of a running node's files would be of no one moment.
    const nodes = await resolve(lab, args.volume, ['down']);
    const fileOf = ({ name }: Node): string => join(lab.scratch, `${number}-${name}.tar`);
    mkdirSync(lab.scratch, { recursive: true });
    await together(nodes.map((node) => saveVolume(node, fileOf(node))));
    lab.backups.set(as, { kind: 'volumes', files: new Map(nodes.map((node) => [node.name, fileOf(node)])) });
    return undefined;
  },

  async restore(lab, { args }) {
    const backup = lab.backups.get(args);
    if (backup?.kind === 'definitions') await (await management(lab)).importDefinitions(backup.json);
    else if (backup) {
      const nodes = await resolve(lab, [...backup.files.keys()], ['down', 'destroyed']);
      await together(nodes.map((node) => restoreVolume(node, backup.files.get(node.name) as string)));
    }
    return undefined;
  },

  async measure(lab, { number }) {
    await recordFootprint(lab, number);
    return undefined;
  },
};
