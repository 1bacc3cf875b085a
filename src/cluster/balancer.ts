// HAProxy in front of the nodes: its settings, and what it is asked through its runtime API.

import { EnvironmentError } from '../base/errors.js';
import { waitFor } from '../base/wait.js';
import type { Sidecar } from '../runtime/runtime.js';
import type { BalancerSettings } from '../scenario/cluster.js';
import { milliseconds } from '../scenario/duration.js';
import { portOf } from '../scenario/endpoint.js';

/** On the balancer's own loopback. */
const API_PORT = 9999;
const PROXY = 'rabbitmq';

/** A node whose port does not answer is tried for two seconds, and the client is then sent to another. */
export function haproxyConfig(
  { algorithm, checkInterval, idleTimeout }: BalancerSettings,
  nodes: readonly string[],
): string {
  return [
    'global',
    '  maxconn 4000',
    '  nbthread 1',
    `  stats socket ipv4@127.0.0.1:${API_PORT} level admin`,
    `listen ${PROXY}`,
    '  mode tcp',
    `  bind :${portOf('amqp091')}`,
    `  balance ${algorithm === 'last' ? 'first' : algorithm}`,
    '  timeout connect 2s',
    '  retries 3',
    '  option redispatch 1',
    ...['client', 'server'].map((side) => `  timeout ${side} ${milliseconds(idleTimeout)}ms`),
    ...(algorithm === 'last' ? nodes.toReversed() : nodes).map(
      (node) => `  server ${node} ${node}:${portOf('amqp091')} check inter ${milliseconds(checkInterval)}ms`,
    ),
  ].join('\n');
}

export class Balancer {
  constructor(readonly machine: Sidecar) {}

  #ask(command: string): Promise<string> {
    const script = `exec 3<>/dev/tcp/127.0.0.1/${API_PORT} && echo "$1" >&3 && cat <&3`;
    return this.machine.run('ask the balancer', script, command);
  }

  /** The row of `show stat` for each node. */
  async #servers(): Promise<Map<string, Record<string, string>>> {
    const [heading = [], ...rows] = (await this.#ask('show stat')).split('\n').map((line) => line.split(','));
    const servers = rows.map((row) => Object.fromEntries(heading.map((key, index) => [key, row[index] ?? ''])));
    return new Map(servers.map((server) => [server.svname ?? '', server]));
  }

  /** For nodes that are known to serve: the balancer would need two more checks to believe it. */
  async admit(nodes: readonly string[], signal: AbortSignal): Promise<void> {
    const areUp = async (): Promise<boolean> => {
      await this.#ask(nodes.map((node) => `set server ${PROXY}/${node} health up`).join('; '));
      const servers = await this.#servers();
      return nodes.every((node) => servers.get(node)?.status === 'UP');
    };
    await waitFor(areUp, { what: 'sign that the balancer takes every node for healthy', ms: 30_000, signal });
  }

  /** Closes the connections to these nodes, as its idle timeout does. Returns how many there were. */
  async drop(nodes: readonly string[]): Promise<number> {
    const servers = await this.#servers();
    const count = nodes.reduce((sum, node) => sum + Number(servers.get(node)?.scur), 0);
    if (!(count > 0)) throw new EnvironmentError('the balancer has no connection to drop');
    const refusal = await this.#ask(nodes.map((node) => `shutdown sessions server ${PROXY}/${node}`).join('; '));
    if (refusal !== '') throw new EnvironmentError(`the balancer would not drop its connections: ${refusal}`);
    return count;
  }
}
