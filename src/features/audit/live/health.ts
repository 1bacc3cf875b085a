// Puts the two looks of the collected files, and the logs, before the rules that examine a run.
import { counted, listed, timeSpan } from '../../../base/formatting.js';
import { hidden } from '../../../base/secrets/hide.js';
import { inVhost } from '../../../check/health/diagnosis.js';
import { doubtsAbout } from '../../../check/health/doubts.js';
import { Examination, keyOf, type Standing } from '../../../check/health/examination.js';
import { crashesIn, findingOf, type HealthFinding, type Incident } from '../../../check/health/findings.js';
import { leaderOf } from '../../../check/health/members.js';
import type { NotJudged } from '../../../check/result.js';
import type { LiveCluster } from '../../../definitions/live.js';
import type { ClusterState, NodeCondition } from '../../../history/cluster-state.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { admit, areSimultaneous, failuresIn, gapOf, type NodeFile, newestFirst } from './admit.js';
import { answerTo, type Collected, rowsOf } from './collected.js';
import { liveCluster } from './definitions.js';
import { linksIn, SOME_NODE } from './links.js';
import { type LogFile, logsByNode, type NodeLog } from './logs.js';
import { queuesIn, type SeenQueue, type View } from './queues.js';
import { stateOf } from './state.js';

/** What a command that failed leaves in the place of a collected file or a log. */
export interface Stub {
  readonly file: string;
  readonly holds: 'nothing' | 'an error';
}

export interface Evidence {
  readonly stubs: readonly Stub[];
  readonly collected: readonly Collected[];
  readonly logs: readonly LogFile[];
  /** The files that the user named, as against those that lie in a folder. */
  readonly named: readonly string[];
}

export interface Health {
  readonly health: readonly HealthFinding[];
  readonly incidents: readonly Incident[];
  /** Each of these could change the answer, so the audit cannot pass. */
  readonly doubts: readonly NotJudged[];
  /** What such evidence cannot decide. */
  readonly limits: readonly NotJudged[];
  readonly notes: readonly string[];
  readonly files: readonly string[];
  readonly live: LiveCluster | undefined;
}

const NEVER_DECIDED: readonly NotJudged[] = [
  'consumer-stuck',
  'publisher-stuck',
  'member-left-over',
  'disk-not-reclaimed',
  'membership-differs, for a queue',
  'topology-differs, for an exchange',
  'member-down, for a mirror',
  'unacked-without-consumer, for what basic.get took from a quorum queue',
].map((what) => ({ what, why: "RabbitMQ's listings do not show it" }));

type Queues = ReadonlyMap<string, SeenQueue>;

interface Judged extends Pick<Health, 'doubts' | 'limits' | 'live' | 'notes'> {
  readonly found: readonly Standing[];
  readonly state: ClusterState;
}

function bootOf({ looks: [, last] }: NodeFile): number | undefined {
  const [status] = rowsOf(last, 'status') ?? [];
  return status && (answerTo(last, 'status')?.ms ?? 0) - status.uptime * 1000;
}

/** A client that polls with basic.get is no consumer, and can have one message at each look. Nothing moves for one that is stuck. */
function mayBePolled({ vhost, queue }: Standing, before: Queues, after: Queues): boolean {
  const [first, last] = [before, after].map((each) => each.get(idOf({ vhost: vhost ?? '', name: queue ?? '' }))?.group);
  if (!first || !last || JSON.stringify(first.counts) !== JSON.stringify(last.counts)) return true;
  const [from, to] = [first, last].map((group) => leaderOf(group)?.committed);
  return to === undefined ? last.counts?.ready === 0 : from !== to;
}

/** A member that was level at the first look has met its goal, and may have stood still while its leader went on. */
function stoppedSince(earlier: ClusterState, later: ClusterState, known: readonly Standing[]): NotJudged[] {
  const examination = new Examination();
  examination.take([later], 0, 0);
  const placeOf = (kind: unknown, vhost: unknown, name: unknown, node: unknown): string =>
    JSON.stringify([kind, vhost ?? null, name ?? null, node]);
  const positionsIn = ({ groups }: ClusterState): Map<string, number> =>
    new Map(
      groups.flatMap(({ kind, vhost, name, members }) =>
        members.map(
          ({ node, applied = 0, written = applied }) =>
            [placeOf(kind, vhost, name, node), Math.min(applied, written)] as const,
        ),
      ),
    );
  const [from, to, named] = [positionsIn(earlier), positionsIn(later), new Set(known.map(keyOf))];
  return examination.findings.flatMap((finding) => {
    const { id, subject, vhost, queue, node, what } = finding;
    const place = placeOf(subject, vhost, queue, node);
    if (id !== 'member-behind' || named.has(keyOf(finding)) || from.get(place) !== to.get(place)) return [];
    return { what: `${id} (${what})`, why: 'only the second look shows it: collect again' };
  });
}

function judgeFiles(given: readonly NodeFile[], logs: readonly NodeLog[]): Judged {
  const isOneMoment = given.length === 1 || areSimultaneous(given);
  // Where several nodes answer the same question, the first answer is taken.
  const files = isOneMoment ? given : newestFirst(given);
  const [first, last] = [0, 1].map((index) => files.map(({ node, looks }) => ({ node, look: looks[index] }))) as [
    View[],
    View[],
  ];
  const [before, after] = [queuesIn(first), queuesIn(last)];
  const shared = [...after.values()].filter(({ row }) => !row?.exclusive);
  const lasting = shared.filter((each) => before.has(idOf(each)));
  const groupsOf = (queues: Queues): ClusterState['groups'] =>
    lasting.flatMap((each) => queues.get(idOf(each))?.group ?? []);
  const { links, unread } = linksIn(last, last);
  const earlier = stateOf(first, groupsOf(before), linksIn(first, last).links, logs);
  const later = stateOf(last, groupsOf(after), links, logs);
  // What comes and goes is caught between two nodes' listings, but not twice.
  const disputed = new Set(earlier.disputes.map((each) => JSON.stringify(each)));
  const state = { ...later, disputes: later.disputes.filter((each) => disputed.has(JSON.stringify(each))) };
  const gap = gapOf(files);
  const examination = new Examination();
  examination.take([earlier], 0, 0);
  examination.take([state], gap, gap);

  const nameOf = ({ vhost, name }: { vhost: string; name: string }): string => inVhost(name, vhost);
  const hasStreams = state.groups.some(({ kind }) => kind === 'stream');
  const doubts: NotJudged[] = [
    ...state.nodes.flatMap(({ name, state, reason = '' }) => (state === 'unknown' ? { what: name, why: reason } : [])),
    ...files.flatMap(failuresIn),
    ...stoppedSince(earlier, state, examination.findings),
    ...lasting.flatMap((each) =>
      each.lacksStatus
        ? {
            what: `The members of ${nameOf(each)}`,
            why: 'no node gave their status: collect on each node, and raise MAX_QUEUES if there are many',
          }
        : [],
    ),
    ...unread.map((each) => ({
      what: `The link ${nameOf(each)}`,
      why: 'a node did not give its status, or lists it twice: see whether the plugin is enabled on each',
    })),
    ...(hasStreams && !state.groups.some(({ kind }) => kind === 'coordinator')
      ? [{ what: 'The stream coordinator', why: 'no node gave its status' }]
      : []),
  ];
  const limits: NotJudged[] = [
    ...doubtsAbout([state]),
    ...NEVER_DECIDED,
    ...state.nodes.flatMap(({ name, state, deadVhosts }) =>
      state === 'running' && !deadVhosts
        ? {
            what: `vhost-down on ${name}`,
            why: 'its file does not say whether its vhosts run: collect with the script that "quorum-lab collector" prints',
          }
        : [],
    ),
    ...links.flatMap((link) =>
      link.kind === 'shovel' && link.on.some((each) => each.state === 'running')
        ? {
            what: `Whether the shovel ${nameOf(link)} still runs`,
            why: 'its last status says so, but one that was killed leaves that behind: see whether its source has a consumer',
          }
        : [],
    ),
    ...shared.flatMap((each) =>
      !each.row || before.has(idOf(each))
        ? []
        : { what: `The health of ${nameOf(each)}`, why: 'it was declared while the script ran' },
    ),
    ...lasting.flatMap((each) =>
      each.row ? [] : { what: `The arguments of ${nameOf(each)}`, why: 'no node lists the queue' },
    ),
  ];
  // Files of different times add up to a cluster that never was, so one of them must show a finding by itself.
  const shownAlone = new Set(isOneMoment ? [] : files.flatMap((file) => judgeFiles([file], logs).found.map(keyOf)));
  const found = examination.findings.filter((finding) => {
    const { id, what, isLasting, patienceMs } = finding;
    const leave = (list: NotJudged[], why: string): boolean => !list.push({ what: `${id} (${what})`, why });
    if (id === 'unacked-without-consumer' && mayBePolled(finding, before, after))
      return leave(limits, 'a client that polls with basic.get looks the same');
    // A shovel's status is one node's answer for the whole cluster.
    if (!isOneMoment && finding.node !== SOME_NODE && !shownAlone.has(keyOf(finding)))
      return leave(doubts, 'the nodes were asked at different times: collect on all at the same time');
    if (isLasting) return true;
    return leave(
      doubts,
      gap < patienceMs
        ? `it may be mending: collect again with PAUSE=${patienceMs / 1000}`
        : 'it changed between the two looks: collect again',
    );
  });
  const asked = `The running cluster is read from two looks by ${counted(files.length, 'node')}, ${timeSpan(gap)} apart.`;
  const kept = shared.filter((each) => each.row || before.has(idOf(each)));
  return { found, state, doubts, limits, notes: [asked], live: liveCluster(last, kept) };
}

/** Only what a log states outright can be found in it. */
function judgeLogs(logs: readonly NodeLog[]): Pick<Judged, 'found' | 'state'> {
  const nodes = logs.map(
    ({ node: name, entries: log }): NodeCondition => ({
      name,
      erlangName: name.includes('@') ? name : 'NODE',
      state: 'running',
      log,
    }),
  );
  const state = { nodes, groups: [], disputes: [], leftovers: [], links: [] };
  const examination = new Examination();
  examination.take([state], 0, 0);
  return { found: examination.findings, state };
}

function shown(standing: Standing): HealthFinding {
  const { node, queue, vhost, detail, repair, ...rest } = findingOf(standing);
  const name = (text: string | null): string | null => text && hidden(text);
  return {
    ...rest,
    node: node === SOME_NODE ? null : node,
    queue: name(queue),
    vhost: name(vhost),
    detail: hidden(detail),
    repair: repair.map(hidden),
  };
}

function once(all: readonly NotJudged[]): NotJudged[] {
  return [...new Map(all.map(({ what, why }) => [`${what}\n${why}`, { what: hidden(what), why }])).values()];
}

/** Undefined if there is no evidence of a running cluster. */
export function healthOf({ collected, logs: logFiles, named, stubs }: Evidence): Health | undefined {
  if (collected.length + logFiles.length + stubs.length === 0) return undefined;
  const { files, doubts } = admit(collected);
  const logs = logsByNode(logFiles, new Map(files.map((file) => [file.node, bootOf(file)])));
  const judged = files.length > 0 ? judgeFiles(files, logs) : undefined;
  const { found, state } = judged ?? judgeLogs(logs);
  const limits = [...(judged?.limits ?? [])];
  doubts.push(...(judged?.doubts ?? []));
  for (const { file, holds } of stubs) {
    // Among a team's own files, an empty one need not be from a command at all.
    const isMissed = holds === 'an error' || collected.length + named.length > 0;
    const why = `it holds ${holds === 'nothing' ? holds : 'only an error'}: if it was to be a collected file or a log, make it again`;
    (isMissed ? doubts : limits).push({ what: file, why });
  }
  if (collected.length === 0 && logFiles.length > 0) {
    const why =
      'a log cannot show that: run the script of "quorum-lab collector" on each node, and give its output too';
    (named.length > 0 ? doubts : limits).push({ what: 'Whether the cluster is whole', why });
  }
  for (const { node, files: names, dropped } of logs) {
    const what = listed(names);
    if (!state.nodes.some(({ name }) => name === node))
      doubts.push({
        what,
        why: `the log of ${node} is of no node that the collected files know: name its file after its node`,
      });
    if (dropped > 0)
      doubts.push({
        what,
        why: `it has ${counted(dropped, 'crash report')} more than the lab keeps: give a shorter part`,
      });
  }
  for (const { file, unread } of logFiles)
    if (unread > 0)
      doubts.push({ what: file, why: 'it says that a supervisor gave up, in a form that the lab does not read' });
  for (const { name } of state.nodes.filter((node) => node.state === 'running')) {
    const log = logs.find(({ node }) => node === name);
    const why = log ? 'its log does not go back to its last boot' : 'its log was not given';
    if (!log?.reachesBoot) limits.push({ what: `supervisor-gave-up on ${name}`, why });
  }
  return {
    health: found.map(shown),
    incidents: crashesIn([state]),
    doubts: once(doubts),
    limits: once(limits),
    notes: judged?.notes ?? [],
    files: [...files.map(({ at }) => at.file), ...logFiles.map(({ file }) => file)],
    live: judged?.live,
  };
}
