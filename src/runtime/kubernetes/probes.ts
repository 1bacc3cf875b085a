// A broker's probes and its hook. The container outlives the broker, so each first looks whether there is a broker.
import type { V1Container, V1Probe } from '@kubernetes/client-node';
import { MANAGEMENT_PORT, type Probe } from '../../definitions/read/pod-lifecycle.js';
import type { Conduct } from './conduct.js';

/** Where cluster/helper/supervise.sh keeps its files. It outlives a container, and ends with the pod. */
export const STATE_FOLDER = '/run/quorum-lab';

const STATE = `read -r state pid started <${STATE_FOLDER}/state && [ "$state" = running ]`;
/** A tool that finds no cookie makes one of its own. */
const HAS_COOKIE = '[ -s "$HOME/.erlang.cookie" ]';
const CREDENTIALS = `$(printf lab:%s "$(sed -n 's/^default_pass = //p' /etc/rabbitmq/conf.d/90-quorum-lab.conf)" | base64)`;

/** As the kubelet does, these connect to the pod's address, and take any status from 200 to 399. */
function scriptOf(check: Probe['check']): string {
  if ('script' in check) return `${HAS_COOKIE} || exit 1; ${check.script}`;
  if ('port' in check) return `exec 3<>/dev/tcp/$QUORUM_LAB_ADDRESS/${check.port}`;
  const header = check.isAuthorized ? `Authorization: Basic ${CREDENTIALS}\\r\\n` : '';
  return `exec 3<>/dev/tcp/$QUORUM_LAB_ADDRESS/${MANAGEMENT_PORT} && printf "GET ${check.path} HTTP/1.0\\r\\n${header}\\r\\n" >&3 &&
    read -r _ status _ <&3 && [ "$status" -ge 200 ] && [ "$status" -lt 400 ]`;
}

/** A shell takes longer to start than the kubelet takes to connect, so such a check gets a second more. */
function byShell({ check, ...timing }: Probe, script: string): V1Probe {
  if ('script' in check) return { ...timing, exec: { command: ['sh', '-c', script] } };
  return { ...timing, timeoutSeconds: timing.timeoutSeconds + 1, exec: { command: ['bash', '-c', script] } };
}

function asItIs(probe: Probe): V1Probe {
  const { check, ...timing } = probe;
  return 'port' in check ? { ...timing, tcpSocket: check } : byShell(probe, `${STATE} || exit 1; ${scriptOf(check)}`);
}

/**
 * It passes while the lab holds the broker down. The kubelet counts the first delay, and runs a startup probe, only once in
 * a container. So a broker that starts again in the same one gets that time here, or has it until it first passes.
 */
function livenessOf(probe: Probe, startup: Probe | undefined): V1Probe {
  const allowed = startup ? startup.initialDelaySeconds + startup.periodSeconds * startup.failureThreshold : 0;
  const within = (seconds: number): string => `[ "$age" -lt ${seconds} ]`;
  const script = `${STATE} || exit 0
    age=$(($(date +%s) - started / 1000))
    ${within(probe.initialDelaySeconds)} && exit 0
    (${scriptOf(probe.check)})
    [ $? = 0 ] && { rm -f ${STATE_FOLDER}/again; exit 0; }
    [ -e ${STATE_FOLDER}/again ] && ${within(allowed)}`;
  return byShell(probe, script);
}

export function probesOf({ readiness, liveness, startup, preStop }: Conduct): Partial<V1Container> {
  // With no probe, a pod is ready as long as its broker runs.
  const running = { exec: { command: ['sh', '-c', STATE] }, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 1 };
  return {
    readinessProbe: readiness ? asItIs(readiness) : running,
    ...(liveness && { livenessProbe: livenessOf(liveness, startup) }),
    ...(startup && { startupProbe: asItIs(startup) }),
    ...(preStop && { lifecycle: { preStop: { exec: { command: ['sh', '-c', `${STATE} || exit 0; ${preStop}`] } } } }),
  };
}
