import { EnvironmentError } from '../base/errors.js';
import { hidden, knownIn, UNMISTAKABLE } from '../base/secrets/hide.js';
import { waitFor } from '../base/wait.js';
import { type OpenTap, openTap } from '../clients/tap.js';
import type { Endpoint } from '../scenario/endpoint.js';
import { UserProgram } from './program.js';
import { HttpCaller } from './requests.js';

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
        if ('routingKey' in event && knownIn(event.routingKey, UNMISTAKABLE).length > 0)
          event.routingKey = hidden(event.routingKey);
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

  async dispose(): Promise<void> {
    await this.close(false);
    await this.#tap?.close();
  }
}
