import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type Docker from 'dockerode';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import type { Life, Part, Print } from '../../base/life.js';
import { packagePath } from '../../base/package.js';
import { hidden } from '../../base/secrets/hide.js';
import { LOOPBACK, portOf } from '../../scenario/endpoint.js';
import { type GatewayPlan, type Invocation, SANDBOX_PREFIX, type Sandbox } from '../sandbox.js';
import { runProgram } from '../set-up.js';
import { marksFor } from '../standing.js';
import { dockerCall, type Engine, findEngine } from './engine.js';
import { runScript } from './exec.js';
import { serveGateway } from './gateway.js';
import { Images } from './images.js';
import { folderOf } from './leftovers.js';
import { readContainerLog } from './log.js';
import { freePort, publishedPorts, startPublishing } from './ports.js';
import { relay } from './relay.js';
import { removeSandbox, stopPolitely } from './sandbox-removal.js';

/** Where the lab's idle connections wait at the gateway. */
const IDLE_PORT = 7000;
/** Long enough to pull or build a team's images. */
const START_MS = 900_000;
/** Linux takes 128 kB in one word of a command. */
const WORD = /.{1,100000}/g;
const LAST_LINES = 10;
const PROGRESS = /^\s*(Container|Network|Volume) \S+\s/;
const SERVICE = 'com.docker.compose.service';
/** These would choose another engine, project or file. */
const FOREIGN = /^(COMPOSE_(FILE|PROJECT_NAME|REMOVE_ORPHANS)|DOCKER_CONTEXT)$/;

/** What Compose said, without its own path and its lines of progress. */
function reasonIn(error: unknown): string {
  const lines = messageOf(error)
    .replace(/^.*? (failed: |(?=timed out))/, '')
    .split('\n');
  return lines.filter((line, index) => index === lines.length - 1 || !PROGRESS.test(line)).join('\n');
}

async function follow(container: Docker.Container, print: Print): Promise<Life> {
  const { StartedAt } = (await dockerCall('inspect a container', container.inspect())).State;
  const since = Date.parse(StartedAt);
  const log = await readContainerLog(container, { since, follow: true }, (line) =>
    print(line, { isStdout: true, isWhole: true }),
  );
  let hasExited = false;
  const ended = container
    .wait()
    .then(
      ({ StatusCode }) => ({ how: `code ${StatusCode}`, isClean: StatusCode === 0 }),
      (error: unknown) => ({ how: `no code, since the engine lost it (${messageOf(error)})`, isClean: false }),
    )
    .finally(() => {
      hasExited = true;
      return log.ended.catch(() => undefined);
    });
  return {
    ended,
    get hasExited() {
      return hasExited;
    },
    terminate: () => void stopPolitely(container),
    kill: () => void container.kill().catch(() => undefined),
  };
}

function partOf(container: Docker.Container, isStarted: boolean): Part {
  let starts = 0;
  return {
    async start(print) {
      if (starts++ > 0 || !isStarted) await dockerCall('start a container', container.start());
      return follow(container, print);
    },
  };
}

class DockerSandbox implements Sandbox {
  readonly id = SANDBOX_PREFIX + randomBytes(4).toString('hex');
  readonly labels = marksFor(this.id);
  readonly #file = join(folderOf(this.id), 'compose.json');
  #keeper: ChildProcess | undefined;
  #endGateway: (() => void) | undefined;

  constructor(private readonly engine: Engine) {}

  get variables(): Record<string, string> {
    return { DOCKER_HOST: this.engine.endpoint.host, COMPOSE_PROJECT_NAME: this.id, COMPOSE_FILE: this.#file };
  }

  async open({ aliases, ports, files }: GatewayPlan, signal: AbortSignal): Promise<string> {
    const { id, labels: Labels, engine } = this;
    const { docker } = engine;
    // If the lab is killed, this pipe closes. Should the keeper die too, the next lab finds the labels.
    const script = packagePath('dist', 'runtime', 'docker', 'sandbox-keeper.js');
    const words = [process.execPath, script, engine.endpoint.host, id];
    this.#keeper = spawn('sh', ['-c', 'read _; exec "$0" "$@"', ...words], {
      cwd: '/',
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    }).on('error', () => {});
    const { ref } = await new Images(engine, { signal, note() {}, mayInstall: async () => false }).onDebian('host');
    await dockerCall('make a network', docker.createNetwork({ Name: id, Driver: 'bridge', Labels }));
    await dockerCall('make a volume', docker.createVolume({ Name: id, Labels }));
    const name = `${id}-gateway`;
    const container = docker.getContainer(name);
    const perl = readFileSync(packagePath('cluster', 'helper', 'gateway.pl'), 'utf8');
    await startPublishing([{ service: 'gateway', container, ports: [IDLE_PORT] }], async (chosen) => {
      const made = docker.createContainer({
        name,
        Image: ref,
        Labels,
        Cmd: ['perl', '-e', perl, ...[IDLE_PORT, ...ports.keys()].map(String)],
        ExposedPorts: { [`${IDLE_PORT}/tcp`]: {} },
        HostConfig: {
          Init: true,
          NetworkMode: id,
          Binds: [`${id}:/state`],
          PortBindings: { [`${IDLE_PORT}/tcp`]: [{ HostIp: LOOPBACK, HostPort: Object.values(chosen)[0] }] },
        },
        NetworkingConfig: { EndpointsConfig: { [id]: { Aliases: [...aliases] } } },
      });
      await dockerCall('make the gateway', made);
      await dockerCall('start the gateway', container.start());
    });
    await runScript(container, "open the service's folder", 'chmod 1777 /state');
    for (const [file, bytes] of Object.entries(files)) {
      // biome-ignore lint/suspicious/noTemplateCurlyInString: it is bash
      const write = 'printf %s "${@:2}" | base64 -d >"/state/$1"';
      await runScript(container, `write ${file}`, write, file, ...(bytes.toString('base64').match(WORD) ?? []));
    }
    const published = (await publishedPorts(container, 'gateway')).get(IDLE_PORT) as number;
    this.#endGateway = serveGateway(await this.reach(published), ports);
    const { Networks } = (await dockerCall('inspect the gateway', container.inspect())).NetworkSettings;
    return Networks[id]?.IPAddress ?? '';
  }

  /** Detached from the terminal: Ctrl-C would leave it creating what the lab is removing. */
  #run(command: readonly string[], { cwd, env, signal }: Invocation): Promise<string> {
    const own = Object.fromEntries(Object.entries(env).filter(([name]) => !FOREIGN.test(name)));
    return runProgram(command, {
      ms: START_MS,
      signal,
      detached: true,
      extendEnv: false,
      env: { ...own, DOCKER_HOST: this.engine.endpoint.host },
      ...(cwd !== undefined && { cwd }),
    });
  }

  async readProject(files: readonly string[], services: readonly string[], invocation: Invocation): Promise<unknown> {
    const named = files.flatMap((file) => ['--file', file]);
    const config = ['--project-name', this.id, ...named, 'config', '--format', 'json', '--', ...services];
    const printed = await this.#run([...this.engine.compose.command, ...config], invocation).catch((error: unknown) => {
      invocation.signal.throwIfAborted();
      throw new EnvironmentError(`Compose could not read the project: ${reasonIn(error)}`);
    });
    return JSON.parse(printed);
  }

  #containers(): Promise<Docker.ContainerInfo[]> {
    const filters = { label: [`com.docker.compose.project=${this.id}`] };
    return dockerCall('list the containers', this.engine.docker.listContainers({ all: true, filters }));
  }

  /** Of each container that has failed, since they are all removed before anybody could look. */
  async #lastWords(): Promise<string[]> {
    const failed = (await this.#containers()).filter(({ Status }) =>
      /^(Exited|Restarting) \([^0]|unhealthy/.test(Status),
    );
    const told = failed.map(async ({ Id, Labels }) => {
      const lines: string[] = [];
      const keep = (line: string): unknown => lines.push(`  ${line.slice(0, 300)}`) > LAST_LINES && lines.shift();
      await (await readContainerLog(this.engine.docker.getContainer(Id), { since: 0, follow: false }, keep)).ended;
      return lines.length > 0 ? [`The last output of ${Labels[SERVICE]}:`, ...lines] : [];
    });
    return (await Promise.all(told)).flat();
  }

  async startProject(
    project: object,
    services: readonly string[],
    invocation: Invocation,
  ): Promise<(Part & { name: string })[]> {
    const { docker, compose } = this.engine;
    mkdirSync(folderOf(this.id), { mode: 0o700 });
    writeFileSync(this.#file, JSON.stringify(project));
    const up = [...compose.command, '--project-name', this.id, '--file', this.#file, 'up', '--detach'];
    await this.#run(up, invocation).catch(async (error: unknown) => {
      invocation.signal.throwIfAborted();
      throw new EnvironmentError(
        hidden([`Compose could not start the project: ${reasonIn(error)}`, ...(await this.#lastWords())].join('\n')),
      );
    });
    const all = await this.#containers();
    const broker = all.find(
      ({ Labels, Ports }) =>
        !services.includes(Labels[SERVICE] ?? '') &&
        Ports?.some(({ PrivatePort }) => PrivatePort === portOf('amqp091')),
    )?.Labels[SERVICE];
    if (broker !== undefined)
      throw new EnvironmentError(
        `the image of the service ${broker} has a broker's port, and the lab would not see what goes there: give it "expose: [5672]", and the lab stands in for it`,
      );
    return all.flatMap(({ Id, Labels: { [SERVICE]: name = '' } }) =>
      services.includes(name) ? [{ name, ...partOf(docker.getContainer(Id), true) }] : [],
    );
  }

  async create(command: readonly string[], invocation: Invocation): Promise<Part> {
    const { docker } = this.engine;
    const container = docker.getContainer((await this.#run(command, invocation)).trim());
    const { NetworkMode } = (await dockerCall('inspect the container', container.inspect())).HostConfig;
    if (NetworkMode !== 'host' && NetworkMode !== this.id)
      await dockerCall('connect the container', docker.getNetwork(this.id).connect({ Container: container.id }));
    return partOf(container, false);
  }

  freePort(): Promise<number> {
    return freePort();
  }

  async reach(port: number): Promise<number> {
    return this.engine.isPrivate ? ((await relay([port], this.id, 'exit'))[0] as number) : port;
  }

  async remove(): Promise<void> {
    const keeper = this.#keeper;
    this.#keeper = undefined;
    if (!keeper) return;
    try {
      await removeSandbox(this.engine, this.id);
    } finally {
      this.#endGateway?.();
      keeper.kill('SIGKILL');
    }
  }
}

/** On the engine that runs already. It makes nothing yet. */
export async function dockerSandbox(): Promise<Sandbox> {
  const engine = await findEngine().catch((error: unknown) => {
    throw new EnvironmentError('a service in a container needs Docker and Compose on this machine: ask "doctor"', {
      cause: error,
    });
  });
  return new DockerSandbox(engine);
}
