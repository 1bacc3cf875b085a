import { EnvironmentError } from '../base/errors.js';
import { hidden, knownIn, UNMISTAKABLE } from '../base/secrets/hide.js';
import { waitFor } from '../base/wait.js';
import { type OpenTap, openTap } from '../clients/tap.js';
import type { Endpoint } from '../scenario/endpoint.js';
import type { StepOf } from '../scenario/steps.js';
import { ExternalProcess, type Surroundings } from './external-client.js';
import type { ClientContext } from './reconnecting-client.js';
import { Requests } from './requests.js';

/** A team's service, which knows nothing of the lab: its process, the tap that it connects through, and its callers. */
export class ServiceProcess {
  readonly client: number;
  readonly requests: Requests | undefined;
  #tap: OpenTap | undefined;
  #process: ExternalProcess<'service'> | undefined;
  /** Aborts when the life that is under way ends. */
  #life = new AbortController();

  constructor(
    private readonly context: Pick<ClientContext, 'history' | 'identities' | 'nextClient'>,
    readonly step: StepOf<'service'>,
    private readonly endpoint: Endpoint,
    /** Given the endpoint that the service is to dial. */
    private readonly surroundings: (tapped: Endpoint) => Surroundings,
  ) {
    this.client = context.nextClient();
    this.requests = step.args.http && new Requests(step.args.http, this.client, context.history);
  }

  get isRunning(): boolean {
    return this.#process?.isRunning ?? false;
  }

  /** Starts it, or starts it again. Its callers begin once it listens. */
  async run(): Promise<void> {
    const { client, requests, step } = this;
    const { history, identities } = this.context;
    if (!this.#process && (await requests?.isListening())) {
      throw new EnvironmentError(
        `something else already listens at ${new URL(step.args.http?.url ?? '').host}, and the lab calls only the service that it starts`,
      );
    }
    this.#tap ??= await openTap(this.endpoint, {
      identities,
      requestsIn: requests?.foundIn,
      hear(connection, event) {
        if ('routingKey' in event && knownIn(event.routingKey, UNMISTAKABLE).length > 0)
          event.routingKey = hidden(event.routingKey);
        history.record({ type: 'wire', client, connection, ...event });
      },
    });
    this.#process ??= new ExternalProcess(
      { history, nextClient: () => client },
      step,
      this.surroundings(this.#tap.endpoint),
    );
    await this.#process.run();
    this.#life = new AbortController();
    const { signal } = this.#life;
    void this.#process.ended.then(() => this.#endLife());
    if (!requests) return;
    // If it never listens, the step that waits for it says so.
    waitFor(() => requests.isListening(), { what: 'HTTP endpoint', ms: 86_400_000, signal }).then(
      () => signal.aborted || requests.start(),
      () => {},
    );
  }

  #endLife(): void {
    this.#life.abort();
    this.requests?.stop();
  }

  /** Returns once it is gone, and all that it sent is recorded. */
  async close(isPolite: boolean): Promise<void> {
    this.#endLife();
    if (this.isRunning) this.context.history.record({ type: 'stopped', client: this.client });
    await this.#process?.close(isPolite);
    this.requests?.abort();
    await this.#tap?.drain();
  }

  async dispose(): Promise<void> {
    await this.close(false);
    await this.#tap?.close();
  }
}
