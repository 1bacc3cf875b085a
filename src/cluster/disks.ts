import type Docker from 'dockerode';
import { EnvironmentError } from '../errors.js';
import { helperScript, runScript } from './exec.js';

/** Each node's disk: ext4 on a loop device, made and broken from the helper container. */
export class Disks {
  constructor(
    private readonly helper: Docker.Container,
    private readonly cluster: string,
  ) {}

  #run(action: string, node: string, ...args: string[]): Promise<string> {
    const image = `/disks/${this.cluster}-${node}.img`;
    return runScript(this.helper, `${action} ${node}'s disk`, helperScript('disk.sh'), action, image, ...args);
  }

  /** Returns the device. */
  async attach(node: string): Promise<string> {
    const device = await this.#run('attach', node);
    if (!/^\/dev\/loop\d+$/.test(device))
      throw new EnvironmentError(`${node}'s disk is on "${device}", which is no loop device`);
    return device;
  }

  /** Whatever was not fsynced is gone. */
  cut(node: string): Promise<string> {
    return this.#run('cut', node, helperScript('guard.pl') + helperScript('shutdown.pl'));
  }

  async fill(node: string): Promise<string> {
    const free = await this.#run('fill', node);
    if (free !== '0') throw new EnvironmentError(`${node}'s disk still has ${free} bytes free`);
    return '0 bytes free';
  }

  async free(node: string): Promise<string> {
    return `${await this.#run('free', node)} bytes free`;
  }
}
