// Runs a service that is a Compose project or a `docker run` in a sandbox of the engine.
import { listed } from '../base/formatting.js';
import type { Part } from '../base/life.js';
import { rememberVariables } from '../base/secrets/hide.js';
import { openSandbox } from '../runtime/open.js';
import type { Sandbox } from '../runtime/sandbox.js';
import { dockerRunArguments } from '../scenario/programs.js';
import type { Args } from '../scenario/steps.js';
import { ComposeProject } from '../workload/containers/compose.js';
import { placeRun } from '../workload/containers/docker-run.js';
import { GATEWAY, type Placing } from '../workload/containers/placing.js';
import { inherited } from '../workload/inherited.js';
import type { Containers, ContainersPlan } from '../workload/service-program.js';

function heldBackNotes(names: readonly string[]): string[] {
  return names.length > 0
    ? [`Held back from its containers, as addresses of another broker: ${names.join(', ')}.`]
    : [];
}

class SandboxedService implements Containers {
  readonly notes: string[] = [];
  httpPort: number | undefined;
  #project: ComposeProject | undefined;

  constructor(
    private readonly sandbox: Sandbox,
    private readonly args: Args<'service'>,
    private readonly signal: AbortSignal,
  ) {}

  get variables(): Readonly<Record<string, string>> {
    return this.sandbox.variables;
  }

  async read(variables: Readonly<Record<string, string>>): Promise<string[]> {
    const { compose, services = [], cwd } = this.args;
    if (!compose) return [GATEWAY];
    const invocation = { cwd, env: { ...inherited(), ...variables }, signal: this.signal };
    this.#project = new ComposeProject(await this.sandbox.readProject(compose, services, invocation), services);
    const { brokers, brokerHosts, judged, others } = this.#project;
    const roles = Object.entries({ judges: judged, 'only runs': others, 'stands in for': brokers });
    const said = roles.flatMap(([verb, names]) => (names.length > 0 ? `${verb} ${listed(names)}` : []));
    this.notes.push(`Of the Compose project, the lab ${said.join('; it ')}.`);
    return [GATEWAY, ...brokerHosts];
  }

  async start({ gateway, url, variablesFor }: ContainersPlan): Promise<Part[]> {
    const { sandbox, signal } = this;
    const { run = [], cwd, http } = this.args;
    const address = await sandbox.open(gateway, signal);
    const port = http && Number(new URL(http.url).port || 80);
    const placing: Placing = {
      id: sandbox.id,
      labels: sandbox.labels,
      url,
      variablesFor(own) {
        // The containers may print the secrets that their files give them.
        rememberVariables(Object.fromEntries(Object.entries(own).map(([name, value]) => [name, value ?? ''])));
        return variablesFor(own);
      },
      http: port === undefined ? undefined : { port, published: await sandbox.freePort() },
    };
    const project = this.#project;
    if (project) {
      const placed = project.place(placing);
      this.notes.push(...heldBackNotes(placed.heldBack));
      if (placing.http) this.httpPort = await sandbox.reach(placing.http.published);
      const parts = await sandbox.startProject(placed.project, project.judged, { cwd, env: inherited(), signal });
      return parts.map((part) => ({ ...part, restart: project.restartOf(part.name) }));
    }
    const { command, variables, restart, isOnHost, heldBack } = placeRun(run, cwd ?? '.', address, placing);
    this.notes.push(...heldBackNotes(heldBack));
    if (placing.http) this.httpPort = await sandbox.reach(isOnHost ? placing.http.port : placing.http.published);
    return [{ ...(await sandbox.create(command, { cwd, env: { ...inherited(), ...variables }, signal })), restart }];
  }

  remove(): Promise<void> {
    return this.sandbox.remove();
  }
}

/** Undefined for a service that is a process of this machine. */
export async function containersOf(args: Args<'service'>, signal: AbortSignal): Promise<Containers | undefined> {
  if (!args.compose && !dockerRunArguments(args.run ?? [])) return undefined;
  return new SandboxedService(await openSandbox(), args, signal);
}
