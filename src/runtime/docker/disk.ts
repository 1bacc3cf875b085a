import type Docker from 'dockerode';
import { EnvironmentError } from '../../base/errors.js';
import { helperScript } from '../../base/package.js';
import type { Disk } from '../runtime.js';
import { runScript } from './exec.js';

/** A node's disk: ext4 on a loop device, made and broken from the helper container. */
export class LoopDisk implements Disk {
  constructor(
    private readonly helper: Docker.Container,
    private readonly cluster: string,
    private readonly node: string,
  ) {}

  #run(action: string, ...args: string[]): Promise<string> {
    const image = `/disks/${this.cluster}-${this.node}.img`;
    return runScript(this.helper, `${action} ${this.node}'s disk`, helperScript('disk.sh'), action, image, ...args);
  }

  /** Makes an empty file system, on a new device or on the one that it has. Returns the device. */
  async format(isLarge = false): Promise<string> {
    const device = await this.#run('format', isLarge ? 'large' : 'small');
    if (!/^\/dev\/loop\d+$/.test(device))
      throw new EnvironmentError(`${this.node}'s disk is on "${device}", which is no loop device`);
    return device;
  }

  cutPower(): Promise<string> {
    return this.#run('cut', helperScript('guard.pl') + helperScript('shutdown.pl'));
  }

  async fill(): Promise<string> {
    const free = await this.#run('fill');
    if (free !== '0') throw new EnvironmentError(`${this.node}'s disk still has ${free} bytes free`);
    return '0 bytes free';
  }

  async free(): Promise<string> {
    return `${await this.#run('free')} bytes free`;
  }

  async isFilled(): Promise<boolean> {
    return (await this.#run('list')).includes('filled');
  }

  freeze(): Promise<string> {
    return this.#run('freeze');
  }

  thaw(): Promise<string> {
    return this.#run('thaw');
  }

  async isFrozen(): Promise<boolean> {
    return (await this.#run('list')).includes('frozen');
  }
}

/** A process that waits for a frozen disk cannot be killed, so this comes before a cluster's removal. */
export async function thawAll(helper: Docker.Container): Promise<void> {
  const script =
    'for mark in /disks/*.frozen; do [ ! -e "$mark" ] || bash -c "$1" bash thaw "/disks/$(basename "$mark" .frozen)"; done';
  await runScript(helper, 'thaw the disks', script, helperScript('disk.sh'));
}
