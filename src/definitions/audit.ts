import { basename } from 'node:path';
import { NO_CONF } from '../base/conf.js';
import { UsageError } from '../base/errors.js';
import { placeName } from '../base/place.js';
import { NEWEST_KNOWN, OLDEST_KNOWN, seriesNameOf } from '../rabbitmq/changes.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import { isFrom, NEWEST_SERIES } from '../rabbitmq/versions.js';
import { type Broker, importInto } from './model/broker.js';
import { type DeadLetterPaths, followDeadLetters } from './model/dead-letters.js';
import { ownerOf } from './model/frameworks.js';
import { PREDICTED_FAULTS, type Prediction, predictionOf } from './model/predictions.js';
import type { AuditedCluster, ResolvedQueue } from './model/queue.js';
import { nodesIn } from './model/settings.js';
import type { ClusterFiles } from './read/cluster-files.js';
import type { Definitions } from './read/definitions.js';
import type { StatedDeployment } from './read/parts.js';
import type { Waiver } from './read/waivers.js';
import { type Hit, SEVERITIES, type Severity } from './rules/catalogue.js';
import { bootImportOf, checkCluster, checkDeployment } from './rules/cluster.js';
import { type Judged, judge, subjectKey } from './rules/judge.js';
import { auditLinks } from './rules/links.js';
import { checkTopology } from './rules/queues.js';
import { checkSettings } from './rules/settings.js';
import { changesOf, checkUpgrade, type UpgradeChange } from './rules/upgrade.js';

export interface Question extends Partial<ClusterFiles> {
  readonly definitions: Definitions;
  readonly waivers?: readonly Waiver[] | undefined;
  readonly rabbitmq?: string | undefined;
  readonly upgradeTo?: string | undefined;
  readonly nodes?: number | undefined;
  readonly failOn?: Severity | 'never' | undefined;
}

export interface AuditedQueue {
  readonly vhost: string;
  readonly name: string;
  readonly type: QueueType;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly typeFrom: ResolvedQueue['typeFrom'];
  readonly members: number;
  readonly policy: string | null;
  readonly operatorPolicy: string | null;
  readonly messageTtlMs: number | null;
  readonly expiresMs: number | null;
  readonly maxLength: number | null;
  readonly maxLengthBytes: number | null;
  readonly overflow: string;
  readonly deliveryLimit: number | null;
  readonly deadLetter: {
    readonly exchange: string;
    readonly routingKey: string | null;
    readonly strategy: 'at-most-once' | 'at-least-once';
    readonly queues: readonly string[];
  } | null;
  /** Whose it is, if it is a framework's or for replies, and temporary on purpose. */
  readonly framework: string | null;
  readonly refused: string | null;
  /** Null for a queue that the broker refuses. */
  readonly faults: Readonly<Record<(typeof PREDICTED_FAULTS)[number], Prediction>> | null;
  readonly upgrade: readonly UpgradeChange[] | null;
}

/** What `audit --json` prints. docs/reference/audit.md defines the keys. */
export interface Audit extends Judged {
  readonly format: 1;
  readonly verdict: 'pass' | 'fail';
  readonly failOn: Severity | 'never';
  readonly rabbitmq: string;
  readonly upgradeTo: string | null;
  readonly exportedFrom: string | null;
  readonly nodes: number;
  /** Those that something was read from. */
  readonly files: readonly string[];
  readonly notes: readonly string[];
  readonly queues: readonly AuditedQueue[];
}

/** The audit, with the model behind it, from which a rehearsal is written. */
export interface Audited {
  readonly audit: Audit;
  readonly definitions: Definitions;
  /** What runs the brokers, if a file says. */
  readonly deployment: StatedDeployment | undefined;
  readonly broker: Broker;
  readonly upgraded: Broker | undefined;
  readonly deadLetters: ReadonlyMap<ResolvedQueue, DeadLetterPaths>;
}

const USUAL_NODES = 3;
const LAST_OF_3 = '3.13.7';

/** With no word of a version anywhere, an upgrade starts from the last series that has mirroring. */
function versionOf({ rabbitmq, stated, definitions, upgradeTo }: Question): string {
  return (
    rabbitmq ?? stated?.rabbitmq ?? definitions.exportedFrom ?? (upgradeTo === undefined ? NEWEST_SERIES : LAST_OF_3)
  );
}

export function auditDefinitions(question: Question): Audited {
  const { definitions, conf = NO_CONF, waivers = [], upgradeTo, failOn = 'error' } = question;
  const version = versionOf(question);
  if (upgradeTo !== undefined && isFrom(version, `${upgradeTo}.9999`))
    throw new UsageError(`${upgradeTo} is no upgrade from ${version}: give the version that runs now with --rabbitmq`);
  const nodes = question.nodes ?? question.stated?.nodes ?? nodesIn(conf) ?? USUAL_NODES;
  const cluster: AuditedCluster = {
    version,
    nodes,
    conf,
    plugins: question.plugins,
    metadataStore: isFrom(version, '4.2') ? 'khepri' : 'mnesia',
  };
  const broker = importInto(cluster, definitions);
  const deadLetters = followDeadLetters(broker);
  const unreadable = (question.reading?.unreadable ?? []).map(
    ({ at, cause }): Hit => ({
      id: 'not-audited',
      kind: 'file',
      vhost: null,
      name: basename(at.file),
      detail: cause,
      at,
    }),
  );
  const deployment = question.reading?.deployment;
  const hits = [
    unreadable,
    checkDeployment(deployment),
    auditLinks(cluster, definitions),
    checkBroker(broker, deadLetters),
  ].flat();
  const found = hits.map((hit) => ({ ...hit, rabbitmq: version }));

  let upgraded: Broker | undefined;
  if (upgradeTo !== undefined) {
    // An upgrade keeps Mnesia for as long as there is one.
    const metadataStore = isFrom(upgradeTo, '4.3') ? 'khepri' : cluster.metadataStore;
    upgraded = importInto({ ...cluster, version: upgradeTo, metadataStore }, definitions);
    const keyOf = (hit: Hit): string => hit.id + subjectKey(hit);
    const known = new Set(hits.map(keyOf));
    const later = checkBroker(upgraded, followDeadLetters(upgraded));
    for (const hit of [...checkUpgrade(broker, upgradeTo, question.reading?.plugins ?? []), ...later]) {
      if (!known.has(keyOf(hit))) found.push({ ...hit, rabbitmq: upgradeTo });
    }
  }

  const judged = judge(found, waivers);
  const failing = failOn === 'never' ? [] : SEVERITIES.slice(0, SEVERITIES.indexOf(failOn) + 1);

  const audit: Audit = {
    format: 1,
    verdict: judged.findings.some(({ severity }) => failing.includes(severity)) ? 'fail' : 'pass',
    failOn,
    rabbitmq: version,
    upgradeTo: upgradeTo ?? null,
    exportedFrom: definitions.exportedFrom ?? null,
    nodes,
    files: question.reading?.files ?? [],
    notes: [...notesOn(question, broker)],
    ...judged,
    queues: [...broker.queues.values()].map((queue) => describe(queue, { broker, upgraded, deadLetters })),
  };
  return { audit, definitions, deployment, broker, upgraded, deadLetters };
}

function checkBroker(broker: Broker, deadLetters: ReadonlyMap<ResolvedQueue, DeadLetterPaths>): Hit[] {
  return [broker.hits, checkSettings(broker), checkCluster(broker), checkTopology(broker, deadLetters)].flat();
}

/** What the audit had to assume. */
function* notesOn(question: Question, { version, queues, nodes, conf }: Broker): Generator<string> {
  const { exportedFrom } = question.definitions;
  const { deployment, notes = [] } = question.reading ?? {};
  if (deployment) yield `The cluster is read from ${placeName(deployment.at)}, as ${deployment.kind}.`;
  yield* notes;
  if (exportedFrom !== undefined && seriesNameOf(exportedFrom) !== seriesNameOf(version))
    yield `The file was exported from ${exportedFrom}, and is judged on ${version}. --rabbitmq chooses another version.`;
  if ((question.rabbitmq ?? question.stated?.rabbitmq ?? exportedFrom) === undefined)
    yield `The files do not give the version, so ${version} is assumed. --rabbitmq chooses another.`;
  for (const each of [version, question.upgradeTo ?? OLDEST_KNOWN]) {
    if (!isFrom(each, OLDEST_KNOWN) || !isFrom(NEWEST_KNOWN, seriesNameOf(each)))
      yield `The audit knows the rules of ${OLDEST_KNOWN} to ${NEWEST_KNOWN}, and judges ${each} by the nearest.`;
  }
  if ((question.nodes ?? question.stated?.nodes ?? nodesIn(conf)) === undefined)
    yield `The files do not give the size of the cluster, so ${nodes} nodes are assumed. --nodes chooses another.`;
  if (question.conf === undefined && [...queues.values()].some((each) => each.typeFrom === 'default' && each.durable))
    yield 'Queues of no stated type are taken to be classic. If rabbitmq.conf sets default_queue_type, give that file too.';
  if (queues.size > 0) return;
  yield 'The files define no queue. Queues that applications declare are in an export of the running broker.';
  const [, source] = bootImportOf(conf) ?? [];
  if (source) yield `${placeName(source)} imports definitions at boot. If you left their file out, give it too.`;
}

function describe(
  queue: ResolvedQueue,
  { broker, upgraded, deadLetters }: Omit<Audited, 'audit' | 'definitions' | 'deployment'>,
): AuditedQueue {
  const { vhost, name, type, durable, autoDelete, typeFrom, members, overflow, deadLettering, refusal } = queue;
  const faults = Object.fromEntries(PREDICTED_FAULTS.map((fault) => [fault, predictionOf(queue, fault, broker)]));
  return {
    vhost,
    name,
    type,
    durable,
    autoDelete,
    typeFrom,
    members,
    policy: queue.policy.policy?.name ?? null,
    operatorPolicy: queue.operatorPolicy.policy?.name ?? null,
    messageTtlMs: queue.messageTtlMs ?? null,
    expiresMs: queue.expiresMs ?? null,
    maxLength: queue.maxLength ?? null,
    maxLengthBytes: queue.maxLengthBytes ?? null,
    overflow,
    deliveryLimit: queue.deliveryLimit ?? null,
    deadLetter: deadLettering
      ? {
          exchange: deadLettering.exchange,
          routingKey: deadLettering.routingKey ?? null,
          strategy: deadLettering.strategy,
          queues: (deadLetters.get(queue)?.targets ?? []).map((target) => target.name),
        }
      : null,
    framework: ownerOf(queue) ?? null,
    refused: refusal ?? null,
    faults: refusal === undefined ? (faults as AuditedQueue['faults']) : null,
    upgrade: upgraded ? [...changesOf(queue, broker, upgraded)] : null,
  };
}
