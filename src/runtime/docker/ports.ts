// The lab names each port that it publishes, since Docker Desktop may never publish one that it is left to choose.
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import type Docker from 'dockerode';
import { EnvironmentError, messageOf } from '../../base/errors.js';
import { listed } from '../../base/formatting.js';
import { AbortError, DeadlineError, settleAll, waitFor } from '../../base/wait.js';
import { LOOPBACK } from '../../scenario/endpoint.js';
import { dockerCall, unlessMissing } from './engine.js';

/** Below the ports that Linux, macOS and Windows hand out by themselves, and below Kubernetes' node ports. */
const RANGE = [20_000, 30_000] as const;
const PUBLISHING_MS = 20_000;
const ATTEMPTS = 5;
/** In the words of Docker Engine, of the kernel, and of Docker Desktop. */
const TAKEN = /port is already allocated|address already in use|ports are not available/i;

/** The port on the engine's loopback for each port inside a container. */
export type Published = ReadonlyMap<number, number>;

async function isFree(port: number): Promise<boolean> {
  const server = createServer().listen(port, LOOPBACK);
  try {
    await once(server, 'listening');
  } catch {
    return false;
  }
  await once(server.close(), 'close');
  return true;
}

/** Two clusters that start at once do not get the same port, unless this process has gone through most of them. */
let next = randomInt(...RANGE);

export async function freePort(): Promise<number> {
  const [first, end] = RANGE;
  for (let tried = first; tried < end; tried++) {
    const port = next;
    next = port + 1 < end ? port + 1 : first;
    if (await isFree(port)) return port;
  }
  throw new EnvironmentError(`no port from ${first} to ${end - 1} is free on ${LOOPBACK}`);
}

/** Waits until the engine has published every port that the container asks for, which can be well after its start. */
export function publishedPorts(container: Docker.Container, service: string): Promise<Published> {
  const probe = async (): Promise<Published> => {
    const { State, HostConfig, NetworkSettings } = await dockerCall(`inspect ${service}`, container.inspect()).catch(
      (error: unknown) => {
        throw new AbortError(messageOf(error));
      },
    );
    if (!State.Running) throw new AbortError(`the container ${service} is not running, so it has no ports`);
    const asked = Object.entries<unknown[] | null>(HostConfig.PortBindings ?? {}).filter(([, where]) => where?.length);
    const ports = asked.map(([key]): [number, number] => [
      Number.parseInt(key, 10),
      Number(NetworkSettings.Ports?.[key]?.[0]?.HostPort ?? 0),
    ]);
    const missing = ports.filter(([, outer]) => !outer).map(([inner]) => String(inner));
    if (missing.length > 0) throw new Error(`the engine has not published ${listed(missing)}`);
    return new Map(ports);
  };
  return waitFor(probe, { what: `ports of ${service}`, ms: PUBLISHING_MS });
}

export interface PortPublisher {
  readonly service: string;
  readonly container: Docker.Container;
  /** The ports inside it. */
  readonly ports: readonly number[];
}

/**
 * Starts services on free ports, which `start` gets as the variables that the Compose files read. A port that is free
 * here may be taken where the engine runs, or by the time that it gets there, so they are then made again on others.
 */
export async function startPublishing(
  publishers: readonly PortPublisher[],
  start: (variables: Record<string, string>) => Promise<void>,
): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const variables: Record<string, string> = {};
    for (const { service, ports } of publishers)
      for (const port of ports) variables[`QUORUM_LAB_${service.toUpperCase()}_${port}`] = String(await freePort());
    try {
      await start(variables);
      await settleAll(publishers.map(({ container, service }) => publishedPorts(container, service)));
      return;
    } catch (error) {
      if (!(error instanceof DeadlineError || TAKEN.test(messageOf(error)))) throw error;
      if (attempt === ATTEMPTS)
        throw new EnvironmentError(`the engine published none of ${ATTEMPTS} sets of ports: ${messageOf(error)}`);
    }
    next = randomInt(...RANGE);
    await settleAll(
      publishers.map(({ container, service }) =>
        dockerCall(`remove ${service}`, container.remove({ force: true })).catch(unlessMissing),
      ),
    );
  }
}
