import { type Random, seeded } from '../base/random.js';
import type { ClientSession } from '../clients/driver.js';
import { Identities } from '../clients/identity.js';
import type { Recorder } from '../history/events.js';
import type { Labels } from '../scenario/labels.js';
import type { ClientProtocol } from '../scenario/protocols.js';
import { Bodies } from './bodies.js';
import { ClientProgram } from './client-program.js';
import { Consuming } from './consuming.js';
import { UserProgram } from './program.js';
import { Publishing } from './publishing.js';
import type { ClientContext } from './reconnecting-client.js';
import { ServiceProgram } from './service-program.js';
import { Tracers } from './tracers.js';

type Job = Publishing | Consuming | UserProgram;

/** Every client of a run. */
export class Workload<Owner extends ClientSession = ClientSession> implements ClientContext {
  readonly bodies: Bodies;
  readonly identities = new Identities();
  readonly tracers: Tracers;
  readonly jitter: Random;
  /** An exclusive queue lives as long as the connection that declared it. By queue label. */
  readonly owners = new Map<string, Owner>();
  readonly #jobs = new Map<string | symbol, Job>();
  #clients = 0;
  #requests = 0;

  constructor(
    readonly history: Recorder,
    seed: number,
    readonly labels: Labels,
    readonly protocols: readonly ClientProtocol[] = [],
    readonly feedsService = true,
  ) {
    this.bodies = new Bodies(seed);
    this.tracers = new Tracers(history, labels);
    this.jitter = seeded(seed, 2);
  }

  nextClient(): number {
    return ++this.#clients;
  }

  nextRequest(): number {
    return ++this.#requests;
  }

  async start(job: Job, name: string | undefined, signal: AbortSignal): Promise<void> {
    this.#jobs.set(name ?? Symbol(), job);
    await job.run(signal);
  }

  /** A publisher gets a moment for the answers it is owed. Its connections stay until the ending, for later ones. */
  async end(name: string, signal: AbortSignal): Promise<void> {
    const job = this.#jobs.get(name);
    if (job instanceof Publishing) {
      job.stop();
      await job.settle(1000, signal);
    } else await (job instanceof Consuming ? job.end() : job?.close(true));
  }

  /** Has the owners of exclusive queues ack all that they get, and returns the labels of those queues. */
  catchUp(): string[] {
    return this.#all(Consuming).flatMap((job) => job.catchUp());
  }

  #all<Kind>(kind: abstract new (...args: never[]) => Kind): Kind[] {
    return [...this.#jobs.values()].filter((job): job is Job & Kind => job instanceof kind);
  }

  get clientPrograms(): ClientProgram[] {
    return this.#all(ClientProgram);
  }

  get services(): ServiceProgram[] {
    return this.#all(ServiceProgram);
  }

  /** A `client` or a `service`, by the `as` of its step. */
  program(name: string): UserProgram {
    const job = this.#jobs.get(name);
    if (job instanceof UserProgram) return job;
    throw new Error(`no program is called ${name}`);
  }

  stopSending(): void {
    for (const job of this.#all(Publishing)) job.stop();
    for (const { requests } of this.services) requests?.stop();
  }

  /** Returns whether any were owed. None will come for the queues that are `hopeless`. */
  async awaitAnswers(hopeless: ReadonlySet<string>, signal: AbortSignal): Promise<boolean> {
    return (await Promise.all(this.#all(Publishing).map((job) => job.settle(20_000, signal, hopeless)))).includes(true);
  }

  /** A user's program always gets SIGTERM first, since only it knows what it has to clean up. */
  async closeClients(isPolite: boolean): Promise<void> {
    await Promise.all([...this.#jobs.values()].map((job) => job.close(isPolite || job instanceof UserProgram)));
  }

  async dispose(): Promise<void> {
    await this.closeClients(false).finally(() => Promise.all(this.services.map((service) => service.dispose())));
    for (const session of this.owners.values()) session.destroy('the run is over');
  }
}
