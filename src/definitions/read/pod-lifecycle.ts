// The probes and hooks of a broker's container, in the form in which the lab's pods can have them.

import { UsageError } from '../../base/errors.js';
import type { Field } from '../../base/read/yaml.js';
import { wordsOf } from './exec.js';
import { requestOf, scriptOf } from './pod-commands.js';

export interface Probe {
  /** With `isAuthorized`, the request has the lab's own user in place of the team's. */
  readonly check:
    | { readonly port: number }
    | { readonly path: string; readonly isAuthorized: boolean }
    | { readonly script: string };
  readonly initialDelaySeconds: number;
  readonly periodSeconds: number;
  readonly timeoutSeconds: number;
  readonly failureThreshold: number;
  readonly successThreshold: number;
  readonly terminationGracePeriodSeconds?: number;
}

export interface Lifecycle {
  readonly readiness: Probe | undefined;
  readonly liveness: Probe | undefined;
  readonly startup: Probe | undefined;
  /** A script for `sh`. */
  readonly preStop: string | undefined;
}

/** Two weeks, which is twice the operator's grace period. */
export const MAX_SECONDS = 1_209_600;
export const MANAGEMENT_PORT = 15_672;
const PORTS = [5672, MANAGEMENT_PORT, 25_672, 4369];
/** The operator gives its container these names. */
const OPERATORS_PORTS = { amqp: '5672', management: String(MANAGEMENT_PORT), epmd: '4369' };
const PATH = /^\/(?:api\/(?:healthchecks\/node|health\/checks\/[a-z-]{1,60}(?:\/\d{1,5}|\/amqp)?))?$/;

export const KUBERNETES_TIMING: Omit<Probe, 'check'> = {
  initialDelaySeconds: 0,
  periodSeconds: 10,
  timeoutSeconds: 1,
  failureThreshold: 3,
  successThreshold: 1,
};

export const OPERATORS_READINESS: Probe = {
  ...KUBERNETES_TIMING,
  check: { port: 5672 },
  initialDelaySeconds: 10,
  timeoutSeconds: 5,
};

/** A container's ports, by their names. */
type PortNames = ReadonlyMap<string | undefined, string | undefined>;

function portOf(handler: Field, names: PortNames): number {
  if (handler.get('host').isSet) throw handler.get('host').refusal('may lead out of the pod');
  const port = handler.get('port');
  const text = port.text() ?? '';
  const number = Number(names.get(text) ?? text);
  if (PORTS.includes(number)) return number;
  if (Number.isNaN(number)) throw port.refusal('names no port of the container, so Kubernetes cannot run this probe');
  throw port.refusal(`is none of the ports that the lab's brokers open: ${PORTS.join(', ')}`);
}

function commandOf(handler: Field): string {
  const command = handler.get('exec', 'command');
  const script = scriptOf(wordsOf(handler));
  if (script) return script;
  // The command itself is not quoted, since it may hold a password.
  throw (command.isSet ? command : handler).refusal(
    "is more than the lab's pods can run, which is RabbitMQ's own checks and commands to stop, and sleep",
  );
}

function checkOf(probe: Field, names: PortNames): Probe['check'] {
  if (probe.get('tcpSocket').isSet) return { port: portOf(probe.get('tcpSocket'), names) };
  const curled = requestOf(wordsOf(probe));
  if (curled && PATH.test(curled.path)) return curled;
  const request = probe.get('httpGet');
  if (!request.isSet) return { script: commandOf(probe) };
  const path = request.get('path').text() ?? '/';
  if (portOf(request, names) !== MANAGEMENT_PORT || request.get('scheme').text() === 'HTTPS' || !PATH.test(path))
    throw request.refusal('is no health check of the management API over plain HTTP');
  const headers = request.get('httpHeaders').items();
  const other = headers.find((each) => !/^authorization$/i.test(each.get('name').text() ?? ''));
  if (other) throw other.refusal('has another header than Authorization');
  return { path, isAuthorized: headers.length > 0 };
}

/** `base` is the probe that this one is laid over. */
function probeOf(probe: Field, names: PortNames, base?: Probe): Probe | undefined {
  if (!probe.isSet) return base;
  const hasHandler = probe.has('exec', 'tcpSocket', 'httpGet', 'grpc');
  // Kubernetes takes 0 for a value that is not set.
  const timing = [...Object.keys(KUBERNETES_TIMING), 'terminationGracePeriodSeconds']
    .map((key) => [key, probe.get(key).count(MAX_SECONDS)])
    .filter(([, value]) => value);
  return {
    ...(base ?? KUBERNETES_TIMING),
    ...Object.fromEntries(timing),
    check: base && !hasHandler ? base.check : checkOf(probe, names),
  };
}

function hookOf(hook: Field): string | undefined {
  if (!hook.isSet) return undefined;
  return hook.has('sleep') ? `sleep ${hook.get('sleep', 'seconds').count(MAX_SECONDS) ?? 0}` : commandOf(hook);
}

/** A rollout with other probes or hooks would not be the team's, so one that the lab cannot run is refused. */
export function lifecycleOf(container: Field, isOperators: boolean): Lifecycle {
  const readiness = isOperators ? OPERATORS_READINESS : undefined;
  const ports = container.get('ports').items();
  const names: PortNames = new Map([
    ...(isOperators ? Object.entries(OPERATORS_PORTS) : []),
    ...ports.map((each) => [each.get('name').text(), each.get('containerPort').text()] as const),
  ]);
  const refusals: string[] = [];
  const tried = <T>(read: () => T): T | undefined => {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      refusals.push(error.message);
      return undefined;
    }
  };
  const lifecycle = {
    readiness: tried(() => probeOf(container.get('readinessProbe'), names, readiness)),
    liveness: tried(() => probeOf(container.get('livenessProbe'), names)),
    startup: tried(() => probeOf(container.get('startupProbe'), names)),
    preStop: tried(() => hookOf(container.get('lifecycle', 'preStop'))),
  };
  const postStart = container.get('lifecycle', 'postStart');
  if (postStart.isSet) refusals.push(postStart.refusal('would run before the lab has started the broker').message);
  if (refusals.length === 0) return lifecycle;
  const advice = 'In a copy of the file, remove each of these, or write it with a tool such as rabbitmq-diagnostics';
  throw new UsageError([...refusals, advice].join('\n'));
}
