import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EnvironmentError } from '../base/errors.js';
import type { Part } from '../base/life.js';
import { hidden, knownIn, UNMISTAKABLE } from '../base/secrets/hide.js';
import { waitFor } from '../base/wait.js';
import { Shapes } from '../clients/shapes.js';
import { type OpenTap, openTap } from '../clients/tap.js';
import { milliseconds } from '../scenario/duration.js';
import { type Endpoint, LOOPBACK, portOf } from '../scenario/endpoint.js';
import { type Certificates, issueCertificates } from './certificates.js';
import { GATEWAY, type Placing, STATE_FOLDER } from './containers/placing.js';
import { environmentOf } from './inherited.js';
import { type ProgramSetUp, UserProgram, variablesOf } from './program.js';
import { HttpCaller } from './requests.js';
import { authorityFileIn, javaVariables, trustFiles, trustVariables } from './trust.js';
import { linesOfCommand } from './verify.js';

const AMQPS_PORT = 5671;

function withoutSecrets(key: string): string {
  return knownIn(key, UNMISTAKABLE).length > 0 ? hidden(key) : key;
}

export interface ContainersPlan extends Pick<Placing, 'url' | 'variablesFor'> {
  readonly gateway: {
    readonly aliases: readonly string[];
    readonly ports: ReadonlyMap<number, number>;
    readonly files: Readonly<Record<string, Buffer>>;
  };
}

/** Where a service runs that is a Compose project or a `docker run`. */
export interface Containers {
  /** Reads its files, and returns the names under which it may look for its broker. */
  read(variables: Readonly<Record<string, string>>): Promise<string[]>;
  start(plan: ContainersPlan): Promise<Part[]>;
  /** Once it has started: the port of this machine's loopback that stands in for the one in its `http`. */
  readonly httpPort: number | undefined;
  /** With these, Docker's own tools find its containers. */
  readonly variables: Readonly<Record<string, string>>;
  /** What the lab changed of it. */
  readonly notes: readonly string[];
  remove(): Promise<void>;
}

/** A team's service, which knows nothing of the lab: its processes, the tap that it connects through, and its callers. */
export class ServiceProgram extends UserProgram<'service'> {
  readonly #shapes = new Shapes(
    (n, parts) => this.context.history.record({ type: 'shape', client: this.client, n, parts }),
    this.step.args.varies,
  );
  readonly requests =
    this.step.args.http && new HttpCaller(this.step.args.http, this.client, this.context.history, this.#shapes);
  /** Set it before the first start. */
  containers: Containers | undefined;
  #tap: OpenTap | undefined;
  #parts: readonly Part[] | undefined;
  /** Ends the wait for its HTTP endpoint. */
  #listening = new AbortController();

  /** It is told the tap's addresses in place of its endpoints. Its callers begin once it listens. */
  async run(): Promise<void> {
    const { requests, containers } = this;
    const { restart } = this.step.args;
    // Compose returns only when all has started, and by then the first container may have connected.
    if (containers) this.recordStart();
    this.#parts ??= await (containers ? this.#asContainers(containers) : this.#asProcess());
    await this.supervise(this.#parts, { restart });
    if (!containers) this.recordStart();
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

  async #openTap(certificates: Certificates | undefined): Promise<readonly Endpoint[]> {
    const { client, requests } = this;
    const { history, identities } = this.context;
    this.#tap = await openTap(this.setUp.endpoints, {
      identities,
      shapes: this.#shapes,
      tls: certificates?.server,
      requestsIn: requests?.foundIn,
      hear(connection, event) {
        if ('routingKey' in event) event.routingKey = withoutSecrets(event.routingKey);
        if ('cc' in event && event.cc) event.cc = event.cc.map(withoutSecrets);
        history.record({ type: 'wire', client, connection, ...event });
      },
    });
    return this.#tap.endpoints;
  }

  #variables(setUp: ProgramSetUp, start: number, javaOptions?: string | null, hasUrl = false): Record<string, string> {
    const { tls } = this.step.args;
    const own = variablesOf(setUp, start, tls ? authorityFileIn(setUp.state) : '');
    // Without it, many services fall back on localhost, where a real broker may listen.
    const given: Record<string, string> = { ...(!hasUrl && { AMQP_URL: own.QUORUM_LAB_URL }), ...this.withGiven(own) };
    if (!tls) return given;
    return {
      ...trustVariables(setUp.state),
      ...given,
      ...javaVariables(setUp.state, given.JAVA_TOOL_OPTIONS ?? javaOptions),
    };
  }

  async #asProcess(): Promise<Part[]> {
    const { setUp } = this;
    const { http, tls } = this.step.args;
    if (await this.requests?.isListening()) {
      throw new EnvironmentError(
        `something else already listens at ${new URL(http?.url ?? '').host}, and the lab calls only the service that it starts`,
      );
    }
    const certificates = tls ? issueCertificates(['localhost', LOOPBACK]) : undefined;
    mkdirSync(setUp.state, { recursive: true });
    for (const [file, bytes] of Object.entries(certificates ? trustFiles(certificates.authority) : {}))
      writeFileSync(join(setUp.state, file), bytes);
    const endpoints = await this.#openTap(certificates);
    return [this.asProcess((start) => this.#variables({ ...setUp, endpoints }, start, process.env.JAVA_TOOL_OPTIONS))];
  }

  /** The gateway has a broker's usual ports, so that a host's name is all that a container needs. */
  async #asContainers(containers: Containers): Promise<Part[]> {
    const { endpoints, management } = this.setUp;
    const { tls } = this.step.args;
    const first = tls ? AMQPS_PORT : portOf('amqp091');
    const inside: ProgramSetUp = {
      ...this.setUp,
      endpoints: endpoints.map((each, index) => ({ ...each, host: GATEWAY, port: first + index })),
      management: { ...management, host: GATEWAY, port: portOf('management') },
      others: [],
      state: STATE_FOLDER,
    };
    // A container's own AMQP_URL is led to the lab with its query, or held back.
    const variablesFor: Placing['variablesFor'] = (own) =>
      this.#variables(inside, 1, own.JAVA_TOOL_OPTIONS, Boolean(own.AMQP_URL));
    const variables = variablesFor({});
    const aliases = await containers.read(variables);
    const certificates = tls ? issueCertificates(aliases) : undefined;
    const tapped = await this.#openTap(certificates);
    const ports = new Map(tapped.map(({ port }, index) => [first + index, port]));
    ports.set(inside.management.port, management.port);
    const gateway = { aliases, ports, files: certificates ? trustFiles(certificates.authority) : {} };
    const parts = await containers.start({ gateway, variablesFor, url: variables.QUORUM_LAB_URL ?? '' });
    for (const note of containers.notes) this.log(`quorum-lab: ${note}`);
    if (this.requests) this.requests.port = containers.httpPort;
    return parts;
  }

  #stopRequests(): void {
    this.#listening.abort();
    this.requests?.stop();
  }

  /** Returns once it is gone, and all that it sent is recorded. The other containers of its project stay. */
  override async close(isPolite: boolean): Promise<void> {
    this.#stopRequests();
    if (this.isRunning) this.context.history.record({ type: 'stopped', client: this.client });
    await super.close(isPolite);
    this.requests?.abort();
    await this.#tap?.drain();
  }

  /** Runs its `verify` command, if it has one. Of what that prints, only the ids that this run knows are recorded. */
  async verify(isKnown: (id: string) => boolean, signal: AbortSignal, isRunning = false): Promise<void> {
    const { verify, cwd, patience } = this.step.args;
    if (verify === undefined) return;
    const { history, identities } = this.context;
    const own = this.withGiven(variablesOf(this.setUp, this.starts));
    const env = { ...environmentOf(this.step.args), ...own, ...this.containers?.variables };
    const askedAt = history.now();
    const { lines, ...failure } = await linesOfCommand(verify, { cwd, env, ms: milliseconds(patience), signal });
    const inEach = <T>(find: (line: string) => T[]): T[] => lines.flatMap((line) => [...new Set(find(line))]);
    history.record({
      type: 'verified',
      client: this.client,
      lines: lines.length,
      requests: inEach((line) => this.requests?.foundIn(Buffer.from(line)) ?? []),
      ids: inEach((line) => [line, ...identities.foundIn(Buffer.from(line))].filter(isKnown)),
      ...failure,
      ...(isRunning && { isRunning, ms: Math.ceil(history.now() - askedAt) }),
    });
  }

  async dispose(): Promise<void> {
    try {
      await this.close(true);
    } finally {
      await Promise.all([this.#tap?.close(), this.containers?.remove()]);
    }
  }
}
