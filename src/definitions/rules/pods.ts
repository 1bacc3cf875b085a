// What Kubernetes does to a broker that is sound by itself.
import { basename } from 'node:path';
import { byteSize } from '../../base/formatting.js';
import type { Place } from '../../base/place.js';
import type { Broker } from '../model/broker.js';
import { settingOf } from '../model/settings.js';
import type { PodHabits, StatedDeployment } from '../read/parts.js';
import type { FindingId, Hit } from './catalogue.js';

/** The hook waits for a peer that is being replaced, which takes the start of a pod and a boot. */
const SHORTEST_GRACE_SECONDS = 60;
const USUAL_WAL_BYTES = 512 * 2 ** 20;
/** RabbitMQ's docs ask for three to four times the size of the write-ahead log. */
export const WALS_IN_MEMORY = 3;

/** To the broker `Gi` and `GiB` are binary, and `G` and `GB` decimal. */
export function bytesIn(size = ''): number {
  const [, count, unit = '', end = ''] = /^([\d.]+) ?([kmgt]?)(i?b?)$/.exec(size.toLowerCase()) ?? [];
  return Number(count) * (end.startsWith('i') ? 1024 : 1000) ** ' kmgt'.indexOf(unit || ' ');
}

export function walBytesOf(conf: Broker['conf']): number {
  return Number(
    settingOf(conf, 'quorum_queue.wal_max_size_bytes') ?? settingOf(conf, 'raft.wal_max_size_bytes') ?? USUAL_WAL_BYTES,
  );
}

/** A size as a manifest has it, such as 4Gi. */
function quantity(bytes: number): string {
  if (bytes % 2 ** 30 === 0) return `${bytes / 2 ** 30}Gi`;
  return bytes % 2 ** 20 === 0 && bytes % 1e6 !== 0 ? `${bytes / 2 ** 20}Mi` : byteSize(bytes);
}

type Risk = readonly [id: FindingId, at: Place | undefined | false, detail?: string];

function* memoryRisks({ memoryLimit }: PodHabits, { conf, queues }: Broker): Generator<Risk> {
  if (!memoryLimit) return;
  const limit = `the limit is ${quantity(memoryLimit.value)}`;
  const watermark = conf.settings.get('vm_memory_high_watermark.absolute');
  if (watermark && bytesIn(watermark.value) >= memoryLimit.value)
    yield ['watermark-over-limit', { file: watermark.file, line: watermark.line }, limit];
  const relative = conf.settings.get('vm_memory_high_watermark.relative');
  if (!watermark && relative && Number(relative.value) >= 1)
    yield ['watermark-over-limit', { file: relative.file, line: relative.line }, limit];
  const wal = walBytesOf(conf);
  const hasQuorum = [...queues.values()].some(({ type }) => type === 'quorum');
  if (hasQuorum && memoryLimit.value < WALS_IN_MEMORY * wal)
    yield ['memory-below-wal', memoryLimit.at, `${limit}, and the log may hold ${quantity(wal)}`];
}

function* clusterRisks(pods: PodHabits, at: Place, nodes: number): Generator<Risk> {
  const { graceSeconds, lacksHook, budget, secondBudget, strayBudget } = pods;
  yield ['two-replicas', nodes === 2 && at];
  yield ['ordered-start', pods.startsInOrder];
  yield ['liveness-needs-peers', pods.killsWaitingNode];
  yield ['force-boot', pods.forcesBoot];
  yield ['no-pre-stop-hook', lacksHook];
  yield [
    'grace-too-short',
    !lacksHook && graceSeconds.value < SHORTEST_GRACE_SECONDS && graceSeconds.at,
    `it is ${graceSeconds.value} s`,
  ];
  yield ['pods-not-spread', !pods.isSpread && at];
  if (!budget) yield ['no-disruption-budget', strayBudget?.at ?? at, strayBudget?.value ?? 'none was given'];
  else if (secondBudget)
    yield ['no-disruption-budget', secondBudget, 'two budgets select its pods, so Kubernetes refuses every eviction'];
  else if (budget.value > Math.max(1, Math.ceil(nodes / 2) - 1))
    yield ['no-disruption-budget', budget.at, `this budget lets ${budget.value} of ${nodes} pods go at once`];
}

export function checkPods(deployment: StatedDeployment | undefined, broker: Broker): Hit[] {
  if (!deployment?.pods) return [];
  const { pods } = deployment;
  const risks = [
    ...memoryRisks(pods, broker),
    ...(broker.nodes > 1 ? clusterRisks(pods, deployment.at, broker.nodes) : []),
  ];
  return risks.flatMap(([id, at, detail]) =>
    at ? { id, kind: 'file', vhost: null, name: basename(at.file), detail, at } : [],
  );
}
