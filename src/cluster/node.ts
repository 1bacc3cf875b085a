import { stripVTControlCharacters } from 'node:util';
import { EnvironmentError } from '../base/errors.js';
import { waitFor, withDeadline } from '../base/wait.js';
import type { Counters } from '../history/events.js';
import { BrokerLog } from '../rabbitmq/broker-log.js';
import {
  type Changes,
  type Disk,
  type ExecOptions,
  type Exited,
  KILLED,
  type LogStream,
  type Machine,
  type PathListeners,
  type Pod,
  type PodEnding,
} from '../runtime/runtime.js';
import type { NodeState } from '../scenario/faults.js';
import { lastOutput, lastWords } from './log.js';

const GRACE_SECONDS = 90;
const TAIL_LINES = 2000;

export interface NodeListeners extends PathListeners {
  line(node: string, line: string): void;
  /** The broker exited and this process did not ask it to. `output` is empty if something else ended it. */
  crash(node: string, reason: string, output: string): void;
  /** The lab can no longer see or understand the broker, which may well run on. */
  blind(error: EnvironmentError): void;
}

/** One RabbitMQ node. Each change returns once the runtime shows that it took effect, with the proof. */
export class Node {
  readonly name: string;
  state: NodeState = 'running';
  /** It has been seen to serve since it last started. */
  isReady = false;
  /** Its log has said that it listens. With a quieter log it never does. */
  mayListen = false;
  /** Why the broker exited by itself, if it did. */
  crash: string | undefined;
  /** A step expects its boot to fail, so its exit is a result. */
  mayFailBoot = false;
  /** The same, for a fault that a broker may not survive. */
  mayCrash = false;
  /** Its files were changed, and it has not served since. It may refuse to boot from them. */
  isDamaged = false;
  /** What its broker had counted when the cluster was last emptied, which is no later run's doing. */
  countedBefore: Counters | null = null;
  /** It has got a new volume, and has not been seen with its peers since. */
  wasEmptied = false;
  readonly brokerLog = new BrokerLog();
  #log: LogStream | undefined;
  #isExitExpected = false;
  #mayLosePod = false;
  #wasRefreshed = false;

  constructor(
    readonly machine: Machine,
    readonly listeners: NodeListeners,
  ) {
    this.name = machine.name;
  }

  get hostname(): string {
    return this.machine.hostname;
  }

  get disk(): Disk {
    if (!this.machine.disk) throw new EnvironmentError('this cluster has no disks of its own');
    return this.machine.disk;
  }

  /** In a pod, the container outlives the broker. */
  get #unit(): string {
    return this.machine.pod ? 'broker' : 'container';
  }

  get pod(): Pod {
    if (!this.machine.pod) throw new EnvironmentError('this cluster has no pods');
    return this.machine.pod;
  }

  /** Follows the broker's log. The log's end is how a crash is noticed. */
  async watch(from: 'its start' | 'now' = 'its start'): Promise<void> {
    this.#isExitExpected = false;
    this.crash = undefined;
    const { startedAt } = await this.machine.inspect();
    const since = from === 'now' ? 'now' : (startedAt ?? 0);
    this.mayListen = from === 'now';
    if (from === 'its start') this.brokerLog.restarted();
    const tail: string[] = [];
    const log = await this.machine.readLog({ since, follow: true }, (coloured) => {
      // The broker colours what it logs before it has read its settings.
      const line = stripVTControlCharacters(coloured);
      if (tail.push(line) > TAIL_LINES) tail.shift();
      this.mayListen ||= line.includes('started TCP listener');
      this.brokerLog.take(line);
      this.listeners.line(this.name, line);
    });
    this.#log = log;
    void log.ended.then(async () => {
      if (this.#isExitExpected || this.#log !== log) return;
      const found = await this.machine.inspect().catch(() => undefined);
      if (this.#isExitExpected || this.#log !== log) return;
      const runsOn = found && ['running', 'paused'].includes(found.state) && found.startedAt === startedAt;
      if (runsOn && !found.isPodEnding) {
        const why = `${this.machine.provider} no longer gives the log of ${this.name}, which still runs`;
        return this.listeners.blind(new EnvironmentError(why));
      }
      this.state = 'down';
      this.isReady = false;
      if (this.#mayLosePod && found?.isPodEnding) return;
      let output = '';
      if (!found) this.crash = `${this.machine.provider} no longer answers`;
      else if (found.state === 'destroyed') this.crash = 'its container is gone';
      else if (found.isOutOfMemory) this.crash = 'it ran out of memory';
      else if (found.failedProbe) this.crash = `Kubernetes ended it, because its ${found.failedProbe} probe failed`;
      else if (found.exitCode === KILLED) this.crash = 'it was killed from outside the lab';
      else [this.crash, output] = [lastWords(tail), lastOutput(tail)];
      if (found) this.listeners.crash(this.name, this.crash, output);
      else this.listeners.blind(new EnvironmentError(this.crash));
    });
  }

  /** Reads the node's state anew, since another process may have changed it. One that it started is taken to serve. */
  async refresh(): Promise<void> {
    const { state } = await this.machine.inspect();
    if (state === 'running' && (this.state !== state || !(this.#log || this.#wasRefreshed))) {
      this.crash = undefined;
      this.isReady = true;
      this.mayListen = true;
    } else if (state !== 'running') this.isReady = false;
    this.state = state;
    this.#wasRefreshed = true;
  }

  /** Follows the log of a broker that another process started. */
  async adopt(): Promise<void> {
    if (this.state !== 'running' || this.#log) return;
    const { startedAt: since = 0 } = await this.machine.inspect();
    const past = await this.machine.readLog({ since, follow: false }, (line) =>
      this.brokerLog.take(stripVTControlCharacters(line)),
    );
    await withDeadline(past.ended, { what: `end of ${this.name}'s log`, ms: 60_000 }).finally(() => past.stop());
    await this.watch('now');
  }

  /** From here on, the broker's exit is the lab's own doing. */
  release(): void {
    this.#isExitExpected = true;
  }

  unwatch(): void {
    this.release();
    this.#log?.stop();
    this.#log = undefined;
  }

  /** `call` brings the broker's exit about. Returns its exit code. */
  async endBy(call: () => Promise<unknown>): Promise<number | undefined> {
    this.release();
    await call();
    const { exitCode } = await waitFor(() => this.machine.inspect().then((found) => found.state === 'down' && found), {
      what: `exit of ${this.name}`,
      ms: 30_000,
      every: 10,
    }).catch((error: unknown) => {
      this.#isExitExpected = false;
      throw error;
    });
    this.state = 'down';
    this.isReady = false;
    return exitCode;
  }

  async kill(): Promise<string> {
    return `exited with code ${await this.endBy(() => this.machine.kill())}`;
  }

  async stop(): Promise<string> {
    const code = await this.endBy(() => this.machine.stop(GRACE_SECONDS));
    if (code === KILLED)
      throw new EnvironmentError(`${this.name} did not stop within ${GRACE_SECONDS} s, and was killed`);
    if (code !== 0) throw new EnvironmentError(`${this.name} did not stop cleanly: it exited with code ${code}`);
    return `exited with code ${code}`;
  }

  /** The pod may have to wait its turn, and a broker that exits before that has crashed. */
  async endPod(ending: PodEnding, signal: AbortSignal): Promise<string> {
    this.#mayLosePod = true;
    try {
      const proof = await this.pod.end(ending, signal);
      this.release();
      this.state = 'down';
      this.isReady = false;
      this.crash = undefined;
      this.wasEmptied ||= ending.by === 'deletion' && ending.withClaim;
      return proof;
    } finally {
      this.#mayLosePod = false;
    }
  }

  /** Waits for the last lines of a broker that has exited, so that they are neither lost nor mixed with those of its next start. */
  async settleLog(): Promise<void> {
    if (this.#log)
      await withDeadline(this.#log.ended, { what: 'end of the log', ms: 5000 }).catch(() => this.#log?.stop());
  }

  async start(): Promise<string> {
    await this.settleLog();
    await this.machine.start();
    this.state = 'running';
    await this.watch();
    return `${this.#unit} running`;
  }

  async pause(): Promise<string> {
    await this.machine.pause();
    this.state = 'paused';
    if ((await this.machine.inspect()).state !== 'paused') throw new EnvironmentError(`${this.name} is not paused`);
    return `${this.#unit} paused`;
  }

  async resume(): Promise<string> {
    await this.machine.resume();
    this.state = 'running';
    this.isReady = false;
    if ((await this.machine.inspect()).state === 'paused') throw new EnvironmentError(`${this.name} is still paused`);
    return `${this.#unit} running`;
  }

  async destroy(): Promise<string> {
    if (this.state !== 'down') await this.kill();
    await this.settleLog();
    await this.machine.destroy();
    this.state = 'destroyed';
    return this.machine.pod ? 'volume emptied' : 'container and volume removed';
  }

  /** Gives a node that is down or destroyed a new broker, and leaves it down. */
  async rebuild(changes: Changes): Promise<string> {
    await this.settleLog();
    const made = await this.machine.rebuild(changes);
    this.state = 'down';
    this.wasEmptied ||= changes.volume === 'new';
    this.isDamaged &&= changes.volume === 'keep';
    return `new ${made} as ${this.hostname}`;
  }

  /** As `rabbitmq` by default, so that a tool leaves no file that the broker cannot read. */
  exec(command: readonly string[], options: ExecOptions): Promise<Exited> {
    return this.machine.exec(command, { user: 'rabbitmq', ...options });
  }
}
