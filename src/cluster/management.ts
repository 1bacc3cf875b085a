import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { withDeadline } from '../base/wait.js';
import { Refusal } from '../clients/refusal.js';
import { type Endpoint, portOf } from '../scenario/endpoint.js';
import type { Policy } from '../scenario/topology.js';

const ANSWER_MS = 60_000;

/** One node's HTTP API. It asks the node's peers, so it serves for setting things up and not for watching a fault. */
export class Management {
  constructor(
    private readonly endpoint: Endpoint,
    private readonly signal: AbortSignal,
    private readonly changeMs = ANSWER_MS,
  ) {}

  /** Plain node:http with no shared agent, which no proxy setting can send elsewhere. */
  #call(method: 'GET' | 'PUT' | 'POST', parts: readonly string[], body?: string, tolerated?: number): Promise<string> {
    const { name: node, host, port, username, password } = this.endpoint;
    const path = `/api/${parts.map(encodeURIComponent).join('/')}`;
    const headers = { 'content-type': 'application/json' };
    const call = request({
      host,
      port,
      method,
      path,
      headers,
      auth: `${username}:${password}`,
      agent: false,
    });
    const answer = new Promise<string>((resolve, reject) => {
      call.on('error', reject).on('response', (response) => {
        const { statusCode = 0 } = response;
        text(response).then((content) => {
          if (statusCode < 300 || statusCode === tolerated) resolve(content);
          else reject(new Refusal(`${node} refused ${method} ${path} (${statusCode}): ${content.slice(0, 400)}`));
        }, reject);
      });
      call.end(body);
    });
    return withDeadline(answer, {
      what: `answer from ${node} to ${method} ${path}`,
      ms: method === 'GET' ? ANSWER_MS : this.changeMs,
      signal: this.signal,
    }).finally(() => call.destroy());
  }

  async createVhost(vhost: string): Promise<void> {
    await this.#call('PUT', ['vhosts', vhost], '{}');
    await this.#call(
      'PUT',
      ['permissions', vhost, this.endpoint.username],
      '{"configure":".*","write":".*","read":".*"}',
    );
  }

  async setPolicy({ vhost, name, pattern, applyTo, priority, definition, operator }: Policy): Promise<void> {
    await this.#call(
      'PUT',
      [operator ? 'operator-policies' : 'policies', vhost, name],
      JSON.stringify({ pattern, 'apply-to': applyTo, priority, definition }),
    );
  }

  async setParameter(component: string, vhost: string, name: string, value: object): Promise<void> {
    await this.#call('PUT', ['parameters', component, vhost, name], JSON.stringify({ value }));
  }

  async bindExchange(vhost: string, source: string, destination: string, key: string, args: object): Promise<void> {
    const body = JSON.stringify({ routing_key: key, arguments: args });
    await this.#call('POST', ['bindings', vhost, 'e', source, 'e', destination], body);
  }

  async isHealthy(check: string): Promise<boolean> {
    const path = ['health', 'checks', check, ...(check === 'port-listener' ? [String(portOf('amqp091'))] : [])];
    return (JSON.parse(await this.#call('GET', path, undefined, 503)) as { status: string }).status === 'ok';
  }

  exportDefinitions(): Promise<string> {
    return this.#call('GET', ['definitions']);
  }

  async importDefinitions(definitions: string): Promise<void> {
    await this.#call('POST', ['definitions'], definitions);
  }
}
