import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { execaSync } from 'execa';

function outputOf(program: string, ...args: string[]): string {
  return execaSync(program, args, { timeout: 10_000, stdin: 'ignore' }).stdout;
}

function readId(): string | undefined {
  if (process.platform === 'darwin') {
    const registry = outputOf('/usr/sbin/ioreg', '-rd1', '-c', 'IOPlatformExpertDevice');
    return /"IOPlatformUUID" = "([\w-]+)"/.exec(registry)?.[1];
  }
  // An image may have the file empty, or saying "uninitialized".
  return /^[\da-f]{32}$/m.exec(readFileSync('/etc/machine-id', 'utf8'))?.[0];
}

let known: string | undefined;

/** Outlasts a reboot and a change of the host name. Empty if the system has none. Others may read it, so it is hashed. */
export function machineId(): string {
  try {
    const id = known === undefined && readId();
    known ??= id ? createHash('sha256').update(`quorum-lab ${id}`).digest('hex').slice(0, 32) : '';
  } catch {
    known = '';
  }
  return known;
}
