import { createReadStream, createWriteStream, statSync } from 'node:fs';
import { PassThrough, type Readable, type Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import { AbortError, DeadlineError, waitFor } from '../../base/wait.js';
import {
  type Changes,
  DATA_FOLDER,
  type ExecOptions,
  type Exited,
  KILLED,
  type Machine,
  type MachineState,
} from '../runtime.js';
import { runScriptWith } from '../script.js';
import { call } from './api.js';
import { awaitPod } from './await-pod.js';
import { type Container, execInPod, execStreaming } from './exec.js';
import { readPodLog } from './log.js';
import { BROKER, claimOf, HOST, podOf, SECRET, variablesFile } from './manifests.js';
import { BrokerPod } from './pod.js';
import { STATE_FOLDER } from './probes.js';
import { AS_MERGE, type StatefulSet } from './stateful-set.js';
import type { Workspace } from './workspace.js';

const COPY_MS = 600_000;
/** The kubelet's back-off ends at five minutes. */
const RESTART_MS = 360_000;

/** Each script can use what cluster/helper/supervise.sh has noted. Until `setsid` has run, there is no group to signal. */
const PRELUDE = `cd ${STATE_FOLDER} && read -r state pid started cause <state || exit
  signal() { [ "$state" = running ] && { kill -"$1" "-$pid" 2>/dev/null || kill -"$1" "$pid"; }; }
  stopped() { grep -qs '^State:.T' "/proc/$pid/status"; }
  `;
const EMPTY = `find ${DATA_FOLDER} -mindepth 1 -maxdepth 1 ! -name lost+found -exec rm -rf {} +`;

export interface PodMachineParts extends Pick<Machine, 'name' | 'ports'> {
  readonly workspace: Workspace;
  readonly statefulSet: StatefulSet;
  /** No other process of the lab replaces its pod. */
  readonly isSole: boolean;
}

function brokerIn(pod: V1Pod | undefined): V1ContainerStatus | undefined {
  return pod?.status?.containerStatuses?.find(({ name }) => name === BROKER);
}

/** A service mesh may have put its own container first. */
function imageIn(pod: V1Pod | undefined): string {
  return pod?.spec?.containers.find(({ name }) => name === BROKER)?.image ?? '';
}

/** One pod of the StatefulSet. Its containers outlive the broker, so its address and its firewall do too. */
export class PodMachine implements Machine {
  readonly name: string;
  readonly hostname: string;
  readonly ports: Machine['ports'];
  readonly volume: string;
  readonly disk = undefined;
  readonly provider = 'the Kubernetes API';
  readonly pod: BrokerPod;
  readonly #workspace: Workspace;
  readonly #broker: Container;

  constructor(parts: PodMachineParts) {
    ({ name: this.name, name: this.hostname, ports: this.ports, workspace: this.#workspace } = parts);
    this.volume = `${this.#workspace.namespace}/${claimOf(this.name)}`;
    this.#broker = this.#workspace.container(podOf(this.name), BROKER);
    this.pod = new BrokerPod(parts, async () => ({
      wasDown: (await this.inspect()).state === 'down',
      log: await this.readLog({ since: 'now', follow: true }, () => {}),
    }));
  }

  async #control(doing: string, script: string, ...args: string[]): Promise<string> {
    const { exitCode, stdout, stderr } = await this.exec(['sh', '-c', PRELUDE + script, 'sh', ...args], { ms: 60_000 });
    if (exitCode === 0) return stdout.trim();
    throw new EnvironmentError(
      `could not ${doing} ${this.name}: ${stderr.trim() || 'its broker is not in the state for that'}`,
    );
  }

  async #look(): Promise<MachineState> {
    const pod = await this.pod.read().catch((error: unknown) => {
      throw new AbortError(messageOf(error));
    });
    const broker = brokerIn(pod);
    const imageId = imageIn(pod);
    const isPodEnding = !pod || pod.metadata?.deletionTimestamp !== undefined || this.pod.isStranger(pod);
    const death = broker?.state?.terminated ?? broker?.lastState?.terminated;
    const dead = {
      state: 'down',
      exitCode: KILLED,
      isOutOfMemory: death?.reason === 'OOMKilled',
      imageId,
      isPodEnding,
    } as const;
    const failedSince = async (since: number): Promise<Pick<MachineState, 'failedProbe'>> => ({
      failedProbe: pod && (await this.pod.failedProbe(pod, since)),
    });
    if (!broker?.state?.running) return { ...dead, ...(await failedSince(Number(death?.startedAt ?? 0))) };
    const noted = await this.#control('inspect', 'stopped && state=paused; echo $state $pid $started $cause').catch(
      (error) => {
        if (!isPodEnding) throw error;
      },
    );
    const [state, number, started = 0, cause] = noted?.split(' ') ?? [];
    if (state === 'running' || state === 'paused') return { state, imageId, startedAt: Number(started), isPodEnding };
    if (state === 'destroyed') return { state };
    if (isPodEnding) return dead;
    const startedAt = Number(started);
    const isOutOfMemory = cause === 'memory' || (cause === 'container' && dead.isOutOfMemory);
    return { ...dead, exitCode: Number(number), startedAt, isOutOfMemory, ...(await failedSince(startedAt)) };
  }

  /** The pod's status tells of a container's end some seconds late. Until then, a command in it fails. */
  inspect(): Promise<MachineState> {
    return waitFor(() => this.#look(), { what: `word on ${this.name}'s state`, ms: 30_000, every: 500 });
  }

  async address(): Promise<string> {
    const address = (await this.pod.read())?.status?.podIP ?? '';
    if (!/^[\d.]+$/.test(address)) throw new EnvironmentError(`${this.name} has no IPv4 address`);
    return address;
  }

  async kill(): Promise<void> {
    await this.#control('kill', 'signal KILL');
  }

  async stop(graceSeconds: number): Promise<void> {
    await this.#control('stop', '[ "$state" = running ] && kill -TERM "$pid"');
    const isDown = async (): Promise<boolean> => (await this.inspect()).state === 'down';
    await waitFor(isDown, { what: `exit of ${this.name}`, ms: graceSeconds * 1000, every: 250 }).catch(
      (error: unknown) => {
        if (!(error instanceof DeadlineError)) throw error;
        return this.kill();
      },
    );
  }

  async start(): Promise<void> {
    const awaitNote = `cd ${STATE_FOLDER} && until [ -e state ]; do sleep 0.05; done && [ ! -e ending ]`;
    // In a new container the first process may not have noted anything yet, and the status may still be that of an old one.
    const isIdle = async (): Promise<boolean> => {
      await this.pod.require().catch((error: unknown) => {
        throw new AbortError(messageOf(error));
      });
      return (await this.exec(['sh', '-c', awaitNote], { ms: 60_000 })).exitCode === 0;
    };
    await waitFor(isIdle, { what: `container for ${this.name}'s broker`, ms: RESTART_MS, every: 500 });
    await this.#control('start', '[ "$state" = down ] && touch go && while [ -e go ]; do sleep 0.02; done');
  }

  async pause(): Promise<void> {
    await this.#control('pause', 'signal STOP && until stopped; do sleep 0.01; done');
  }

  async resume(): Promise<void> {
    await this.#control('resume', 'signal CONT');
  }

  async destroy(): Promise<void> {
    await this.#control('destroy', `${EMPTY} && echo destroyed >state`);
  }

  async rebuild({ volume, hostname, image, variables }: Changes): Promise<string> {
    if (hostname !== undefined) throw new EnvironmentError("a StatefulSet's pod cannot change its name");
    const before = await this.pod.require();
    await this.#control('re-create', `${volume === 'new' ? EMPTY : 'true'} && echo down 0 >state`);
    const { api, namespace } = this.#workspace;
    const { pod: name } = this.#broker;
    if (variables) {
      // This pod reads its own copy, and the next one the Secret's.
      const file = await this.#control(
        'change the settings of',
        'printf "\\n%s" "$1" >>variables && cat variables',
        variablesFile(variables),
      );
      const change = { namespace, name: SECRET, body: { stringData: { [this.name]: file } } };
      await call(`change the settings of ${this.name}`, api.core.patchNamespacedSecret(change, AS_MERGE));
    }
    if (image === undefined || image === imageIn(before)) return `broker in ${name}`;
    const body = { spec: { containers: [{ name: BROKER, image }] } };
    await call(`change the image of ${name}`, api.core.patchNamespacedPod({ namespace, name, body }, AS_MERGE));
    const isNew = (pod: V1Pod): boolean =>
      !brokerIn(pod)?.state?.running || brokerIn(pod)?.containerID !== brokerIn(before)?.containerID;
    await awaitPod(this.#workspace, name, { isNew });
    return `container in ${name}`;
  }

  async limitCpu(): Promise<void> {
    throw new EnvironmentError("the lab does not change a pod's limits");
  }

  async limitMemory(): Promise<void> {
    throw new EnvironmentError("the lab does not change a pod's limits");
  }

  async runOnVolume(command: readonly string[]): Promise<Exited> {
    await this.#control('open the volume of', '[ "$state" = down ]');
    return this.exec(command, { ms: COPY_MS });
  }

  async #copy(doing: string, script: string, input: Readable, output: Writable): Promise<void> {
    const streams = { input, output };
    const { exitCode, stderr } = await execStreaming(this.#broker, ['sh', '-c', script], streams, { ms: COPY_MS });
    if (exitCode !== 0) throw new EnvironmentError(`could not ${doing} ${this.volume}: ${stderr.trim()}`);
  }

  async saveVolume(file: string): Promise<void> {
    const output = createWriteStream(file, { mode: 0o600 });
    const script = `cd ${DATA_FOLDER} && tar -c --exclude lost+found $(ls -A)`;
    await Promise.all([this.#copy('copy', script, new PassThrough(), output), finished(output)]);
  }

  loadVolume(file: string): Promise<void> {
    const script = `head -c ${statSync(file).size} | tar -x -C ${DATA_FOLDER}`;
    return this.#copy('restore', script, createReadStream(file), new PassThrough().resume());
  }

  /** Everything in the container runs as the broker's user. */
  exec(command: readonly string[], options: ExecOptions): Promise<Exited> {
    return execInPod(this.#broker, command, options);
  }

  /** A pod with no host container has no firewall, and neither has one that is leaving. A fault then finds no proof. */
  async runOnHost(doing: string, script: string, ...args: string[]): Promise<string> {
    const pod = await this.pod.read();
    const host = pod?.status?.containerStatuses?.find(({ name }) => name === HOST);
    if (!host || pod?.metadata?.deletionTimestamp) return '';
    return runScriptWith((...given) => execInPod({ ...this.#broker, name: HOST }, ...given), doing, script, args);
  }

  async readLog(
    { since, follow }: { since: number | 'now'; follow: boolean },
    onLine: (line: string) => void,
  ): ReturnType<typeof readPodLog> {
    const [now, started] = (await this.#control('read the log of', 'echo $(date +%s%3N) $started')).split(' ');
    // A broker that has exited already is still read to its last line.
    const life = follow && started ? Number(started) : undefined;
    const livesOn = (): Promise<boolean> =>
      this.inspect().then(({ state, startedAt }) => state !== 'down' && startedAt === life);
    return readPodLog(this.#broker, { since: since === 'now' ? Number(now) : since, life, livesOn }, onLine);
  }
}
