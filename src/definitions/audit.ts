import { basename } from 'node:path';
import { NO_CONF } from '../base/conf.js';
import { UsageError } from '../base/errors.js';
import { listed } from '../base/formatting.js';
import { placeName } from '../base/place.js';
import { NEWEST_KNOWN, OLDEST_KNOWN, seriesNameOf } from '../rabbitmq/changes.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import { isFrom, TESTED_VERSIONS } from '../rabbitmq/versions.js';
import { disagreements } from './disagreements.js';
import { doubtOfJoining, type Fact, factsOf, type Given, nodesFact, versionFact } from './facts.js';
import { hitsBeside, withLive } from './live.js';
import { type Broker, importInto } from './model/broker.js';
import { type DeadLetterPaths, followDeadLetters } from './model/dead-letters.js';
import { ownerOf } from './model/frameworks.js';
import { PREDICTED_FAULTS, type Prediction, predictionOf } from './model/predictions.js';
import type { AuditedCluster, ResolvedQueue } from './model/queue.js';
import type { Definitions } from './read/definitions.js';
import type { StatedDeployment, TopologyResource, UnreadablePart } from './read/parts.js';
import { KINDS_READ } from './read/reader.js';
import type { Waiver } from './read/waivers.js';
import { checkAccess } from './rules/access.js';
import { type FindingSubject, type Hit, SEVERITIES, type Severity } from './rules/catalogue.js';
import { checkCluster, checkDeployment } from './rules/cluster.js';
import { type Judged, judge, subjectKey } from './rules/judge.js';
import { auditLinks } from './rules/links.js';
import { checkPods } from './rules/pods.js';
import { checkTopology } from './rules/queues.js';
import { checkSettings } from './rules/settings.js';
import { changesOf, checkUpgrade, type UpgradeChange } from './rules/upgrade.js';

export const ALL_FILES = 'All the files';
export const DEAD_LETTERS_OF = 'The dead letters of ';

const UNLESS_JOINED = 'put that right, or waive this if the nodes do form one cluster';

const OF_SEVERAL_NODES: readonly Hit['id'][] = ['import-before-peers', 'mirrors-split'];

const MEANING_OF_PASS =
  'A pass means that each field that describes the broker was read or is known to be harmless, and that no finding fails it. It does not show that the files apply, that the image can be pulled, that the containers start, or what other software does to them. "kubectl apply --dry-run=server" or "docker compose config" checks the first.';

export interface Question extends Given {
  readonly waivers?: readonly Waiver[] | undefined;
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
  readonly verdict: 'pass' | 'fail' | 'inconclusive';
  /** What `--pick` calls it, if the files describe several clusters. */
  readonly cluster: string | null;
  readonly failOn: Severity | 'never';
  readonly rabbitmq: string;
  readonly upgradeTo: string | null;
  readonly exportedFrom: string | null;
  readonly nodes: number;
  /** Those that something was read from. */
  readonly files: readonly string[];
  readonly facts: readonly Fact[];
  readonly notJudged: readonly { readonly what: string; readonly why: string }[];
  readonly notes: readonly string[];
  readonly queues: readonly AuditedQueue[];
}

/** The audit, with the model behind it, from which a rehearsal is written. */
export interface Audited {
  readonly audit: Audit;
  readonly definitions: Definitions;
  /** What runs the brokers, if a file says. */
  readonly deployment: StatedDeployment | undefined;
  readonly resources: readonly TopologyResource[];
  readonly broker: Broker;
  readonly upgraded: Broker | undefined;
  readonly deadLetters: ReadonlyMap<ResolvedQueue, DeadLetterPaths>;
  readonly waivers: readonly Waiver[];
}

/** What was given or found, bears on the broker, and was not read exactly. */
function unreadIn(question: Question): Hit[] {
  const { unreadable = [], unused = [], deployment } = question.reading ?? {};
  // With no deployment among the other files, such a file may well be meant as one.
  const cause = 'the lab finds no broker in this file: give the one that has it, or leave this out';
  const missed = deployment ? [] : unused.map((file): UnreadablePart => ({ at: { file, line: 1 }, cause }));
  const doubt = doubtOfJoining(question);
  const apart: UnreadablePart[] = doubt ? [{ at: doubt.at, cause: `${doubt.value}: ${UNLESS_JOINED}` }] : [];
  return [...unreadable, ...missed, ...apart]
    .filter(({ lacks }) => lacks === undefined || question[lacks] === undefined)
    .map(({ at, cause: detail, needsRendering }) => ({
      ...{ id: 'not-audited', kind: 'file', vhost: null, name: basename(at.file), detail, at },
      alias: `${basename(at.file)}:${at.line}`,
      isUnwaivable: needsRendering,
    }));
}

/** Plugins alone are judged only for an upgrade. */
function isEmpty({ definitions, conf, plugins, reading, live, upgradeTo }: Question): boolean {
  const { queues, exchanges, bindings, policies, links } = definitions;
  const lists = [queues, exchanges, bindings, policies, links, (upgradeTo && plugins) || []];
  return !live && !reading?.deployment && !conf?.settings.size && lists.every(({ length }) => length === 0);
}

function verdictOf(question: Question, { findings }: Judged): Pick<Audit, 'verdict' | 'notJudged'> {
  const { failOn = 'error', reading } = question;
  const failing = failOn === 'never' ? [] : SEVERITIES.slice(0, SEVERITIES.indexOf(failOn) + 1);
  const open = findings
    .flatMap(({ id, subjects }) => (id === 'not-audited' ? subjects : []))
    .map(({ kind, name, at, detail = '' }) => {
      const place = at ? placeName(at) : name;
      if (kind === 'queue') return { what: `${DEAD_LETTERS_OF}${name}${at ? ` at ${place}` : ''}`, why: detail };
      return { what: kind === 'file' || name.startsWith('line ') || !at ? place : `${name} at ${place}`, why: detail };
    });
  if (open.length === 0 && isEmpty(question))
    open.push({ what: ALL_FILES, why: `they have nothing of a broker's: give ${KINDS_READ}` });
  const beside = ((reading?.deployment && reading.unused) ?? []).map((what) => ({
    what,
    why: "it has nothing of a broker's",
  }));
  const fails = findings.some(({ id, severity }) => id !== 'not-audited' && failing.includes(severity));
  return { verdict: fails ? 'fail' : open.length > 0 ? 'inconclusive' : 'pass', notJudged: [...open, ...beside] };
}

/** Of what is not audited. A queue was read, even if its dead letters cannot be followed. */
export function isUnread({ kind }: FindingSubject): boolean {
  return kind !== 'queue';
}

/** Where the version may be in what was not read, a finding fails the audit only if one does on each series. */
export function auditDefinitions(question: Question): Audited {
  const audited = auditOnOneVersion(question);
  const { audit } = audited;
  const isGuess =
    versionFact(question).from === 'assumed' &&
    audit.findings.some(({ id, subjects }) => id === 'not-audited' && subjects.some(isUnread));
  if (audit.verdict !== 'fail' || !isGuess || question.upgradeTo !== undefined) return audited;
  const sound = TESTED_VERSIONS.find(
    (rabbitmq) => auditOnOneVersion({ ...question, rabbitmq }).audit.verdict !== 'fail',
  );
  if (sound === undefined) return audited;
  const notes = [...audit.notes, `No finding would fail the audit on ${sound}, so the verdict needs the version.`];
  return { ...audited, audit: { ...audit, verdict: 'inconclusive', notes } };
}

function auditOnOneVersion(asked: Question): Audited {
  const { live, definitions: written } = asked;
  const question = live ? { ...asked, definitions: withLive(written, live) } : asked;
  const { definitions, conf = NO_CONF, waivers = [], upgradeTo, failOn = 'error' } = question;
  const version = versionFact(question).value;
  if (upgradeTo !== undefined && isFrom(version, `${upgradeTo}.9999`))
    throw new UsageError(`${upgradeTo} is no upgrade from ${version}: give the version that runs now with --rabbitmq`);
  const nodes = Number(nodesFact(question, conf).value);
  const cluster: AuditedCluster = {
    version,
    nodes,
    conf,
    plugins: question.plugins,
    metadataStore: isFrom(version, '4.2') ? 'khepri' : 'mnesia',
  };
  const broker = importInto(cluster, definitions);
  const deadLetters = followDeadLetters(broker, definitions);
  const deployment = question.reading?.deployment;
  const imported = live && importInto(cluster, written);
  // The size that is assumed for the queues is no ground for a finding about several nodes.
  const hasNoNodes = deployment?.isScaledToNothing && nodesFact(question, conf).from === 'assumed';
  const hits = [
    unreadIn(question),
    checkDeployment(deployment),
    checkPods(deployment, hasNoNodes ? { ...broker, nodes: 0 } : broker),
    auditLinks(cluster, definitions),
    checkAccess(cluster, written),
    imported ? hitsBeside(imported, checkBroker(broker, deadLetters)) : checkBroker(broker, deadLetters),
  ].flat();
  const found = hits
    .filter(({ id }) => !(hasNoNodes && OF_SEVERAL_NODES.includes(id)))
    .map((hit) => ({ ...hit, rabbitmq: version }));

  let upgraded: Broker | undefined;
  if (upgradeTo !== undefined) {
    // An upgrade keeps Mnesia for as long as there is one.
    const metadataStore = isFrom(upgradeTo, '4.3') ? 'khepri' : cluster.metadataStore;
    upgraded = importInto({ ...cluster, version: upgradeTo, metadataStore }, definitions);
    const keyOf = (hit: Hit): string => hit.id + subjectKey(hit);
    const known = new Set(hits.map(keyOf));
    const later = checkBroker(upgraded, followDeadLetters(upgraded, definitions));
    for (const hit of [...checkUpgrade(broker, upgradeTo, question.reading?.plugins ?? []), ...later]) {
      if (!known.has(keyOf(hit))) found.push({ ...hit, rabbitmq: upgradeTo });
    }
  }

  const judged = judge(found, waivers);
  const { verdict, notJudged } = verdictOf(question, judged);
  const facts = factsOf(question, conf);

  const audit: Audit = {
    format: 1,
    verdict,
    cluster: question.reading?.name ?? null,
    failOn,
    rabbitmq: version,
    upgradeTo: upgradeTo ?? null,
    exportedFrom: definitions.exportedFrom ?? null,
    nodes,
    files: question.reading?.files ?? [],
    facts,
    notJudged,
    notes: [
      ...notesOn(question, broker, facts),
      ...(deployment && verdict === 'pass' ? [MEANING_OF_PASS] : []),
      ...(imported ? disagreements(asked, imported, broker) : []),
    ],
    ...judged,
    queues: [...broker.queues.values()].map((queue) => describe(queue, { broker, upgraded, deadLetters })),
  };
  return {
    audit,
    definitions,
    deployment,
    resources: question.reading?.resources ?? [],
    broker,
    upgraded,
    deadLetters,
    waivers,
  };
}

function checkBroker(broker: Broker, deadLetters: ReadonlyMap<ResolvedQueue, DeadLetterPaths>): Hit[] {
  return [broker.hits, checkSettings(broker), checkCluster(broker), checkTopology(broker, deadLetters)].flat();
}

/** What the audit had to assume. */
function* notesOn(question: Question, { version, queues, nodes }: Broker, facts: readonly Fact[]): Generator<string> {
  const isAssumed = (wanted: string): boolean => facts.some(({ fact, from }) => fact === wanted && from === 'assumed');
  const { exportedFrom } = question.definitions;
  const { deployment, notes = [] } = question.reading ?? {};
  if (deployment) yield `The cluster is read from ${placeName(deployment.at)}, as ${deployment.kind}.`;
  yield* notes;
  if (exportedFrom !== undefined && seriesNameOf(exportedFrom) !== seriesNameOf(version))
    yield `The file was exported from ${exportedFrom}, and is judged on ${version}. --rabbitmq chooses another version.`;
  if (versionFact(question).from === 'assumed' && exportedFrom === undefined)
    yield `The files do not give the version, so ${version} is assumed. --rabbitmq chooses another.`;
  for (const each of [version, question.upgradeTo ?? OLDEST_KNOWN]) {
    if (!isFrom(each, OLDEST_KNOWN) || !isFrom(NEWEST_KNOWN, seriesNameOf(each)))
      yield `The audit knows the rules of ${OLDEST_KNOWN} to ${NEWEST_KNOWN}, and judges ${each} by the nearest.`;
  }
  if (nodesFact(question, question.conf ?? NO_CONF).from === 'assumed')
    yield `The files do not give the size of the cluster, so ${nodes} nodes are assumed. --nodes chooses another.`;
  const habits =
    nodes === 1
      ? { storage: 'keeps its data', hostname: 'keeps its host name' }
      : { clustering: 'form one cluster', storage: 'keep their data', hostname: 'keep their host names' };
  const assumed = Object.entries(habits).flatMap(([fact, words]) => (isAssumed(fact) ? words : []));
  if (assumed.length > 0) yield `It is assumed that the ${nodes === 1 ? 'node' : 'nodes'} ${listed(assumed)}.`;
  if (
    question.conf === undefined &&
    !deployment &&
    [...queues.values()].some((each) => each.typeFrom === 'default' && each.durable)
  )
    yield 'Queues of no stated type are taken to be classic. If rabbitmq.conf sets default_queue_type, give that file too.';
  if (queues.size === 0 && !question.live)
    yield 'The files define no queue. Queues that applications declare are in an export of the running broker.';
}

function describe(
  queue: ResolvedQueue,
  { broker, upgraded, deadLetters }: Pick<Audited, 'broker' | 'upgraded' | 'deadLetters'>,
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
