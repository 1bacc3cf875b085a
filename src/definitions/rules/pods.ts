// What a container's limit and Kubernetes do to a broker that is sound by itself.

import { basename } from 'node:path';
import { byteSize } from '../../base/formatting.js';
import type { Place } from '../../base/place.js';
import { isFrom } from '../../rabbitmq/versions.js';
import type { Broker } from '../model/broker.js';
import { typeNamed } from '../model/queue.js';
import { isSubstituted, settingOf } from '../model/settings.js';
import type { Memory, PodHabits, StatedDeployment } from '../read/parts.js';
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

const WATERMARK = [
  'vm_memory_high_watermark.absolute',
  'vm_memory_high_watermark.relative',
  'total_memory_available_override_value',
];
const WAL = ['quorum_queue.wal_max_size_bytes', 'raft.wal_max_size_bytes'];

/** The broker reads the machine's memory and no cgroup, unless a setting tells it what it has. */
function watermarkRisk({ limit, total: told }: Memory, { conf, version }: Broker): Risk {
  const [absolute, relative, override] = WATERMARK.map((key) => conf.settings.get(key));
  const total = bytesIn(override?.value) || told;
  const share = Number(relative?.value ?? (isFrom(version, '4.0') ? 0.6 : 0.4));
  const setting = absolute ?? relative ?? override;
  const at = setting ? { file: setting.file, line: setting.line } : limit.at;
  const detail = `the limit is ${quantity(limit.value)}`;
  if (!absolute && total === undefined) {
    const basis = `the watermark is ${Math.round(share * 100)}% of the machine's memory, however much that is`;
    return ['watermark-over-limit', share > 0 && at, `${detail}, and ${basis}`];
  }
  const bytes = absolute ? Math.min(bytesIn(absolute.value), total ?? Infinity) : share * (total ?? 0);
  return ['watermark-over-limit', bytes >= limit.value && at, detail];
}

function* memoryRisks(memory: Memory, broker: Broker): Generator<Risk> {
  const { conf, queues } = broker;
  const open = [...WATERMARK, ...WAL].flatMap((key) => conf.settings.get(key) ?? []).filter(isSubstituted);
  for (const { file, line } of open)
    yield ['not-audited', { file, line }, 'a variable keeps this from being held against the memory limit: fill it in'];
  if (open.length > 0) return;
  yield watermarkRisk(memory, broker);
  const { value, at } = memory.limit;
  const wal = walBytesOf(conf);
  const hasQuorum =
    typeNamed(settingOf(conf, 'default_queue_type')) === 'quorum' ||
    [...queues.values()].some(({ type }) => type === 'quorum');
  if (hasQuorum && value < WALS_IN_MEMORY * wal)
    yield ['memory-below-wal', at, `the limit is ${quantity(value)}, and the log may hold ${quantity(wal)}`];
}

function* clusterRisks(pods: PodHabits, at: Place, nodes: number): Generator<Risk> {
  const { graceSeconds, lacksHook, budget, secondBudget, strayBudget } = pods;
  yield ['two-replicas', nodes === 2 && at];
  yield ['ordered-start', pods.startsInOrder];
  yield ['liveness-needs-peers', pods.killsWaitingNode];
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
  if (!deployment) return [];
  const { pods, memory, forcesBoot } = deployment;
  const risks: Risk[] = [
    ...(memory ? memoryRisks(memory, broker) : []),
    ...(pods && broker.nodes > 1 ? clusterRisks(pods, deployment.at, broker.nodes) : []),
    ['force-boot', broker.nodes > 1 && (pods?.forcesBoot ?? forcesBoot)],
  ];
  return risks.flatMap(([id, at, detail]) =>
    at ? { id, kind: 'file', vhost: null, name: basename(at.file), detail, at } : [],
  );
}
