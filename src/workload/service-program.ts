import { EnvironmentError } from '../base/errors.js';
import { hidden, knownIn, UNMISTAKABLE } from '../base/secrets/hide.js';
import { waitFor } from '../base/wait.js';
import { type OpenTap, openTap } from '../clients/tap.js';
import { milliseconds } from '../scenario/duration.js';
import type { Endpoint } from '../scenario/endpoint.js';
import { UserProgram } from './program.js';
import { HttpCaller } from './requests.js';
import { linesOfCommand } from './verify.js';

function withoutSecrets(key: string): string {
  return knownIn(key, UNMISTAKABLE).length > 0 ? hidden(key) : key;
}

/** A team's service, which knows nothing of the lab: its process, the tap that it connects through, and its callers. */
export class ServiceProgram extends UserProgram<'service'> {
  readonly requests = this.step.args.http && new HttpCaller(this.step.args.http, this.client, this.context.history);
  #tap: OpenTap | undefined;
  /** Ends the wait for its HTTP endpoint. */
  #listening = new AbortController();

  /** It is told the tap's address in place of its first endpoint. Its callers begin once it listens. */
  async run(): Promise<void> {
    const { client, requests, step } = this;
    const { history, identities } = this.context;
    if (!this.#tap && (await requests?.isListening())) {
      throw new EnvironmentError(
        `something else already listens at ${new URL(step.args.http?.url ?? '').host}, and the lab calls only the service that it starts`,
      );
    }
    this.#tap ??= await openTap(this.setUp.endpoints[0] as Endpoint, {
      identities,
      requestsIn: requests?.foundIn,
      hear(connection, event) {
        if ('routingKey' in event) event.routingKey = withoutSecrets(event.routingKey);
        if ('cc' in event && event.cc) event.cc = event.cc.map(withoutSecrets);
        history.record({ type: 'wire', client, connection, ...event });
      },
    });
    await this.spawn([this.#tap.endpoint]);
    this.#listening = new AbortController();
    const { signal } = this.#listening;
    void this.ended.then(() => this.#stopRequests());
    if (!requests) return;
    // If it never listens, the step that waits for it says so.
    waitFor(() => requests.isListening(), { what: 'HTTP endpoint', ms: 86_400_000, signal }).then(
      () => signal.aborted || requests.start(),
      () => {},
    );
  }

  #stopRequests(): void {
    this.#listening.abort();
    this.requests?.stop();
  }

  /** Returns once it is gone, and all that it sent is recorded. */
  override async close(isPolite: boolean): Promise<void> {
    this.#stopRequests();
    if (this.isRunning) this.context.history.record({ type: 'stopped', client: this.client });
    await super.close(isPolite);
    this.requests?.abort();
    await this.#tap?.drain();
  }

  /** Runs its `verify` command, if it has one. Of what that prints, only the ids that this run knows are recorded. */
  async verify(wasDelivered: (id: string) => boolean, signal: AbortSignal): Promise<void> {
    const { verify, cwd, patience } = this.step.args;
    if (verify === undefined) return;
    const { history, identities } = this.context;
    const env = this.environment(this.setUp.endpoints);
    const { lines, ...failure } = await linesOfCommand(verify, { cwd, env, ms: milliseconds(patience), signal });
    const inEach = <T>(find: (line: string) => T[]): T[] => lines.flatMap((line) => [...new Set(find(line))]);
    history.record({
      type: 'verified',
      client: this.client,
      lines: lines.length,
      requests: inEach((line) => this.requests?.foundIn(Buffer.from(line)) ?? []),
      ids: inEach((line) => [line, ...identities.foundIn(Buffer.from(line))].filter(wasDelivered)),
      ...failure,
    });
  }

  async dispose(): Promise<void> {
    await this.close(false);
    await this.#tap?.close();
  }
}
