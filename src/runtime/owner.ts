import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { codeOf } from '../base/errors.js';
import { machineId } from './machine-id.js';

/** Enough to tell later, from another process, whether this one still lives. A process id alone gets reused. */
interface Owner {
  readonly host: string;
  /** This and `init` are not in every token. */
  readonly machine?: string;
  readonly boot: string;
  readonly pids: string;
  /** When process 1 started. A new container may get the number of an old one's namespace. */
  readonly init?: string;
  readonly pid: number;
  readonly started: string;
}

/** Off Linux there is no /proc, and only the machine and the process id are left. */
function fromProc(read: () => string): string {
  try {
    return read().trim();
  } catch {
    return '';
  }
}

function statusOf(pid: number): { isZombie: boolean; started: string } {
  const stat = fromProc(() => readFileSync(`/proc/${pid}/stat`, 'utf8'));
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return { isZombie: fields[0] === 'Z', started: fields[19] ?? '' };
}

function identify(pid: number): Owner {
  return {
    host: hostname(),
    machine: machineId(),
    boot: fromProc(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8')),
    pids: fromProc(() => readlinkSync('/proc/self/ns/pid')),
    init: statusOf(1).started,
    pid,
    started: statusOf(pid).started,
  };
}

export function ownerToken(pid = process.pid): string {
  return JSON.stringify(identify(pid));
}

/** A host name can change, as a Mac's does with its network, and two machines can have the same. So it comes last. */
function isSameMachine(owner: Owner, now: Owner, isFromOwnVm: boolean): boolean {
  if (owner.boot !== '' && owner.boot === now.boot)
    return owner.host === now.host || (owner.init ?? now.init) === now.init;
  if (owner.machine && now.machine) return owner.machine === now.machine;
  // Whatever runs in the VM itself has a boot id.
  return owner.host === now.host || (isFromOwnVm && owner.boot === '' && now.boot === '');
}

/**
 * `unknown` is a process that cannot be seen from here, such as a lab in another container on the same engine.
 * `isFromOwnVm` says that the token was found on an engine that only this computer uses.
 */
export function livenessOf(token: string, isFromOwnVm = false): 'alive' | 'dead' | 'unknown' {
  let owner: Owner;
  try {
    owner = JSON.parse(token) as Owner;
  } catch {
    return 'unknown';
  }
  if (!Number.isInteger(owner?.pid) || owner.pid <= 0) return 'unknown';
  const now = identify(owner.pid);
  if (!isSameMachine(owner, now, isFromOwnVm)) return 'unknown';
  // Docker Desktop's engine is shared by Windows and its Linux, which have one host name and different boots.
  if (owner.boot !== now.boot) return owner.boot !== '' && now.boot !== '' ? 'dead' : 'unknown';
  if (owner.pids !== now.pids) return 'unknown';
  try {
    process.kill(owner.pid, 0);
  } catch (error) {
    if (codeOf(error) === 'ESRCH') return 'dead';
  }
  return statusOf(owner.pid).isZombie || (now.started !== '' && now.started !== owner.started) ? 'dead' : 'alive';
}
