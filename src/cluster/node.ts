import type Docker from 'dockerode';
import { ask, type DockerError } from '../engine/engine.js';
import { EnvironmentError } from '../errors.js';
import type { NodeState } from '../history/events.js';
import { waitFor, withDeadline } from '../wait.js';
import { type ExecOptions, type Exited, exec } from './exec.js';
import { type Following, followLog, lastWords } from './log.js';

export const DATA_FOLDER = '/var/lib/rabbitmq';
const KILLED = 137;
const GRACE_SECONDS = 90;
const ENGINE_GONE = 'the Docker engine no longer answers';

export interface NodeListeners {
  line(node: string, line: string): void;
  /** The broker exited and nobody asked it to. */
  crash(node: string, reason: string): void;
  /** The lab can no longer see the broker, which may well run on. */
  blind(error: EnvironmentError): void;
}

export interface NodeParts {
  readonly name: string;
  readonly docker: Docker;
  readonly host: Docker.Container;
  readonly broker: Docker.Container;
  readonly volume: string;
  /** On this machine's loopback. */
  readonly ports: { readonly amqp: number; readonly management: number };
}

/** One node. Each fault returns once the engine shows that it took effect, with the proof; if it did not, it throws. */
export class Node {
  readonly name: string;
  readonly docker: Docker;
  readonly volume: string;
  readonly ports: NodeParts['ports'];
  host: Docker.Container;
  broker: Docker.Container;
  hostname: string;
  state: NodeState = 'running';
  /** It has been seen to serve since it last started. */
  isReady = false;
  /** Its log has said that it listens. With a quieter log it never does. */
  mayListen = false;
  /** Why the broker exited by itself, if it did. */
  crash: string | undefined;
  /** A step expects its boot to fail, so its exit is a result. */
  mayFailBoot = false;
  /** What a fault has left it short of. An alarm is past once the broker whose limit was moved has exited. */
  shortage: 'alarm' | 'past alarm' | 'disk full' | undefined;
  #log: Following | undefined;
  #isExitExpected = false;

  constructor(
    parts: NodeParts,
    private readonly listeners: NodeListeners,
  ) {
    ({
      name: this.name,
      docker: this.docker,
      host: this.host,
      broker: this.broker,
      volume: this.volume,
      ports: this.ports,
    } = parts);
    this.hostname = parts.name;
  }

  async #inspect(): Promise<Docker.ContainerInspectInfo['State']> {
    return (await ask(`inspect ${this.name}`, this.broker.inspect())).State;
  }

  async imageId(): Promise<string> {
    return (await ask(`inspect ${this.name}`, this.broker.inspect())).Image;
  }

  /** Follows the log of a broker that has just started. The log's end is how a crash is noticed. */
  async watch(from: 'its start' | 'now' = 'its start'): Promise<void> {
    this.#isExitExpected = false;
    this.crash = undefined;
    const startedAt = from === 'now' ? undefined : (await this.#inspect()).StartedAt;
    this.mayListen = from === 'now';
    const log = await followLog(this.broker, startedAt, (line) => {
      this.mayListen ||= line.includes('started TCP listener');
      this.listeners.line(this.name, line);
    });
    this.#log = log;
    void log.ended.then(async () => {
      if (this.#isExitExpected || this.#log !== log) return;
      const state = await this.#inspect().catch((error: DockerError) =>
        error.status === undefined ? ENGINE_GONE : 'its container is gone',
      );
      if (this.#isExitExpected || this.#log !== log) return;
      this.state = 'down';
      this.isReady = false;
      if (typeof state === 'string') this.crash = state;
      else if (state.OOMKilled) this.crash = 'it ran out of memory';
      else this.crash = state.ExitCode === KILLED ? 'it was killed from outside the lab' : lastWords(log.tail);
      if (state === ENGINE_GONE) this.listeners.blind(new EnvironmentError(state));
      else this.listeners.crash(this.name, this.crash);
    });
  }

  /** Takes over a node in whatever state another command left it, and thaws it if it is frozen. */
  async adopt(): Promise<void> {
    const { Running, Paused } = await this.#inspect();
    if (Paused) await this.resume();
    this.unwatch();
    this.#log = undefined;
    this.state = Running ? 'running' : 'down';
    if (Running) await this.watch('now');
  }

  /** From here on, the broker's exit is the lab's own doing. */
  release(): void {
    this.#isExitExpected = true;
  }

  unwatch(): void {
    this.release();
    this.#log?.stop();
  }

  async #end(verb: string, call: () => Promise<unknown>): Promise<number> {
    this.release();
    await ask(`${verb} ${this.name}`, call(), (GRACE_SECONDS + 30) * 1000);
    const { ExitCode } = await waitFor(() => this.#inspect().then((state) => !state.Running && state), {
      what: `exit of ${this.name}`,
      ms: 30_000,
      every: 10,
    });
    this.state = 'down';
    this.isReady = false;
    if (this.shortage === 'alarm') this.shortage = 'past alarm';
    return ExitCode;
  }

  async kill(): Promise<string> {
    return `exited with code ${await this.#end('kill', () => this.broker.kill())}`;
  }

  async stop(): Promise<string> {
    const code = await this.#end('stop', () => this.broker.stop({ t: GRACE_SECONDS }));
    if (code === KILLED)
      throw new EnvironmentError(`${this.name} did not stop within ${GRACE_SECONDS} s, and was killed`);
    if (code !== 0) throw new EnvironmentError(`${this.name} did not stop cleanly: it exited with code ${code}`);
    return `exited with code ${code}`;
  }

  /** Waits for the last lines of a broker that has exited, so that they are neither lost nor mixed with the next life's. */
  async settleLog(): Promise<void> {
    if (this.#log)
      await withDeadline(this.#log.ended, { what: 'end of the log', ms: 5000 }).catch(() => this.#log?.stop());
  }

  async start(): Promise<string> {
    await this.settleLog();
    await ask(`start ${this.name}`, this.broker.start());
    this.state = 'running';
    await this.watch();
    return 'container running';
  }

  async pause(): Promise<string> {
    await ask(`pause ${this.name}`, this.broker.pause());
    this.state = 'paused';
    if (!(await this.#inspect()).Paused) throw new EnvironmentError(`${this.name} is not paused`);
    return 'container paused';
  }

  async resume(): Promise<string> {
    await ask(`resume ${this.name}`, this.broker.unpause());
    this.state = 'running';
    this.isReady = false;
    if ((await this.#inspect()).Paused) throw new EnvironmentError(`${this.name} is still paused`);
    return 'container running';
  }

  /** As `rabbitmq` by default, so that a tool leaves no file that the broker cannot read. */
  exec(command: readonly string[], options: ExecOptions): Promise<Exited> {
    return exec(this.broker, command, { user: 'rabbitmq', ...options });
  }
}
