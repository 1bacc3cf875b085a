// On a shared cluster, two computers can have one host name, and a process id means nothing on the other.
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { createFile } from '../../base/text-file.js';
import { cachePath } from '../cache.js';
import { CLUSTER, type LabelledCluster, type Marks, marksFor, standingAmong } from '../standing.js';

const COMPUTER = 'quorum-lab.computer';
const BOOT_ID = '/proc/sys/kernel/random/boot_id';

/** The boot tells apart the machines that were cloned with the lab's cache. */
function thisComputer(): string {
  const file = cachePath('computer');
  if (!existsSync(file)) createFile(file, randomUUID());
  return [file, BOOT_ID]
    .filter(existsSync)
    .map((each) => readFileSync(each, 'utf8').trim())
    .join(' ');
}

export function sharedMarksFor(id: string, isKept = false): Marks {
  return { ...marksFor(id, isKept), [COMPUTER]: thisComputer() };
}

/** Only a process of this computer, since its last boot, can be known to be dead. */
export function standingOnShared(things: readonly Marks[]): LabelledCluster[] {
  const own = thisComputer();
  const isOwn = (id: string): boolean => things.some((marks) => marks[CLUSTER] === id && marks[COMPUTER] === own);
  return standingAmong(things).map((each) => (isOwn(each.id) ? each : { ...each, owner: 'unknown' }));
}
