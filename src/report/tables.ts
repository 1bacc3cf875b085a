import { byteSize, figure, timeSpan } from '../base/formatting.js';
import { type Account, type FaultRecord, labelsByKey, type Result, type Stall } from '../check/result.js';
import { FAULTS } from '../scenario/faults.js';
import { collect, faultOf } from '../stats/measures.js';
import { alertsTable } from './alerts.js';
import { lossesTable } from './losses.js';
import { serviceTables } from './services.js';
import { type Table, withoutEmptyColumns } from './table.js';

/** The tables that a result has something to put in. */
export function tablesOf(result: Result): Table[] {
  const ofQueues =
    result.traffic.length === 0
      ? []
      : [accountsTable, lossesTable, stallsTable, recoveryTable, latencyTable, costTable];
  return [
    ...ofQueues.flatMap((table) => table(result) ?? []),
    ...serviceTables(result),
    ...[alertsTable(result) ?? []].flat(),
  ].map(withoutEmptyColumns);
}

function faultName({ fault, nodes }: FaultRecord): string {
  // A heal names every node that had a rule, which says nothing of who was cut off.
  return fault === 'heal' ? fault : `${fault} ${nodes.join(',')}`;
}

/** The copies of a queue are shown as one. */
function groupsOf(result: Result): { key: string; title: string; labels: string[] }[] {
  return [...labelsByKey(result)].map(([key, labels]) => ({
    key,
    title: labels.length > 1 ? `${key} (${labels.length} queues)` : key,
    labels,
  }));
}

export function describeQueue(result: Result, label: string): string {
  const { type, durable, members } = result.environment.queues[label] ?? { type: 'quorum', durable: true, members: [] };
  if (type === 'classic') return durable ? 'classic' : 'classic, not durable';
  return members.length > 0 ? `${type} of ${members.length}` : type;
}

interface Count {
  /** The JSON's key, which is the column's heading too. */
  readonly key: keyof Account;
  /** Whether an account makes the column worth showing. By default it does if its count is not zero. */
  readonly isTelling?: (account: Account) => boolean;
  /** For a word that does not explain itself. */
  readonly meaning?: string;
}

const always = (): boolean => true;
const COUNTS: readonly Count[] = [
  { key: 'confirmed', isTelling: always },
  { key: 'refused' },
  {
    key: 'indeterminate',
    isTelling: ({ indeterminate, written }) => indeterminate > written,
    meaning: 'sent, and never answered',
  },
  { key: 'written', meaning: 'taken as safe by a publisher, though the lab saw no confirm' },
  {
    key: 'claimed',
    isTelling: ({ claimed, confirmed, written }) => claimed !== confirmed + written,
    meaning: 'what the queue must deliver, with the messages that came from other queues',
  },
  { key: 'processed', isTelling: always },
  { key: 'discarded' },
  { key: 'lost', isTelling: always },
  { key: 'duplicated', isTelling: ({ processed }) => processed > 0 },
  { key: 'recovered', meaning: 'processed, though neither confirmed nor written' },
  { key: 'unexpected' },
];

/** What became of each queue and its messages, with a row for each publisher that has a name or its own persistence. */
function accountsTable(result: Result): Table {
  const rows = groupsOf(result).flatMap(({ title, labels }) => {
    const own = labels.flatMap((label) => result.queues[label] ?? []);
    const text = [
      title,
      describeQueue(result, labels[0] ?? ''),
      [...new Set(own.map(({ state }) => state))].join(', '),
    ];
    const traffic = result.traffic.filter(({ queue }) => labels.includes(queue));
    const steps = [...new Map(traffic.map((each) => [each.step, each])).values()];
    const isSplit =
      steps.length > 1 && steps.some(({ name, persistent }) => name !== null || persistent !== steps[0]?.persistent);
    const persistence = (some: typeof steps): string =>
      [...new Set(some.map((each) => (each.persistent ? 'persistent' : 'transient')))].join(', ');
    if (!isSplit) return [{ text: [...text, persistence(steps)], accounts: own as Account[] }];
    return steps.map((sender, index) => ({
      text: [
        ...(index === 0 ? text : ['', '', '']),
        `${persistence([sender])}${sender.name === null || sender.name === persistence([sender]) ? '' : ` (${sender.name})`}`,
      ],
      accounts: traffic.filter(({ step }) => step === sender.step).map(({ account }) => account),
    }));
  });
  const all = rows.flatMap(({ accounts }) => accounts);
  const shown = COUNTS.filter(({ key, isTelling }) => all.some(isTelling ?? ((account) => account[key])));
  const cell = (counts: (number | null)[]): string =>
    counts.includes(null) ? '?' : figure(counts.reduce<number>((sum, each) => sum + (each ?? 0), 0));
  const showsMessages = rows.some(({ text }) => text[3] !== 'persistent' && text[3] !== '');
  const width = showsMessages ? 4 : 3;
  return {
    title: 'Messages',
    rows: [
      [...['queue', 'type', 'state', 'messages'].slice(0, width), ...shown.map(({ key }) => key)],
      ...rows.map(({ text, accounts }) => [
        ...text.slice(0, width),
        ...shown.map(({ key }) => cell(accounts.map((account) => account[key]))),
      ]),
    ],
    textColumns: width,
    notes: [
      ...shown.flatMap(({ key, meaning }) => (meaning ? [`(${key}: ${meaning})`] : [])),
      ...(all.some(({ lost }) => lost === null) ? ['(?: the lab could not count what was lost)'] : []),
    ],
  };
}

function longest(stalls: readonly Stall[]): Stall | undefined {
  return stalls.toSorted((a, b) => b.ms - a.ms)[0];
}

/** For each fault, and each other step with a stall, each queue's longest gap between confirms through any node. */
function stallsTable(result: Result): Table | undefined {
  // The gaps of a publisher with a count are those of its own bursts.
  const paced = new Set(
    result.traffic.flatMap(({ queue, resolutionMs, isProgram }) =>
      resolutionMs === null && !isProgram ? [] : [queue],
    ),
  );
  const pooled = result.stalls.filter(({ via, queue }) => via === null && paced.has(queue));
  const steps = collect(pooled, ({ step }) => String(step))
    .map(([stall]) => ({ step: stall.step, verb: stall.verb, fault: faultOf(result, stall) }))
    .sort((a, b) => a.step - b.step);
  if (steps.length === 0) return undefined;
  const rows = groupsOf(result)
    .filter(({ labels }) => pooled.some(({ queue }) => labels.includes(queue)))
    .map(({ title, labels }) => {
      const own = pooled.filter(({ queue }) => labels.includes(queue));
      const cells = steps.map(({ step, fault }, index) => {
        const stall = longest(own.filter((each) => each.step === step));
        // A gap belongs to the last fault within it. Say so under an earlier one, lest it look harmless.
        const nextBegins =
          steps.slice(index + 1).find((later) => later.fault)?.fault?.begin ?? Number.POSITIVE_INFINITY;
        const runsOn =
          fault &&
          own.some(
            (later) => later.step > step && later.from < (fault.begin + nextBegins) / 2 && later.to > nextBegins,
          );
        if (runsOn) return 'until after the next fault';
        return stall ? `${stall.ended ? '' : 'over '}${timeSpan(stall.ms)}` : '-';
      });
      const resolution = Math.min(
        ...result.traffic.flatMap(({ queue, resolutionMs }) =>
          labels.includes(queue) && resolutionMs ? [resolutionMs] : [],
        ),
      );
      return [title, ...cells, Number.isFinite(resolution) ? `${resolution} ms` : '-'];
    });
  const headings = steps.map(({ step, verb, fault }) =>
    fault
      ? faultName(fault)
      : `${verb === 'ctl' ? result.steps[step - 1]?.split(' ', 2).join(' ') : verb} (step ${step})`,
  );
  return {
    title: 'Stalls',
    legend:
      'A stall is the longest time with no confirm after that step. The resolution is the time between publishes, so no shorter stall can be seen.',
    rows: [['stall', ...headings, 'resolution'], ...rows],
    textColumns: 1,
  };
}

/** The figures count from the last repair. If that is the lab's own tidying up, or there is none, they mean nothing. */
function recoveryTable(result: Result): Table | undefined {
  const repair = result.faults.findLast(({ fault, effect }) => FAULTS[fault].repairs && effect !== null);
  if (!repair || repair.step === null) return undefined;
  const rows = groupsOf(result).flatMap(({ title, labels }) => {
    const own = labels.flatMap((label) => result.recovery[label] ?? []);
    const worst = (times: (number | null)[]): string =>
      times.includes(null) ? '-' : timeSpan(Math.max(...(times as number[])));
    if (own.every(({ oldestMessageMs }) => oldestMessageMs === null)) return [];
    const backlog = own.reduce((sum, each) => sum + each.backlog, 0);
    // If nothing was read before the repair, the oldest message is simply as old as the run.
    const wasRead = labels.reduce((sum, label) => sum + (result.queues[label]?.processed ?? 0), 0) > backlog;
    return [
      [
        title,
        worst(own.map(({ recoveryMs }) => recoveryMs)),
        wasRead ? worst(own.flatMap(({ oldestMessageMs }) => oldestMessageMs ?? [])) : '-',
        figure(backlog),
        backlog > 0 ? worst(own.flatMap(({ backlogMs }) => backlogMs ?? [])) : '-',
      ],
    ];
  });
  if (rows.length === 0) return undefined;
  return {
    title: 'Recovery',
    legend:
      'The recovery time runs from the beginning of that step until the queue serves again. The backlog is the messages that were sent before the step and processed after it.',
    rows: [[`after ${faultName(repair)}`, 'recovery time', 'oldest message', 'backlog', 'backlog time'], ...rows],
    textColumns: 1,
  };
}

/** Confirm latency is shown where the network was slowed, one row for each `publish` step and queue. */
function latencyTable({ faults, traffic }: Result): Table | undefined {
  const slowed = faults.filter(({ fault }) => fault === 'delay' || fault === 'packetLoss');
  if (slowed.length === 0) return undefined;
  const rows = traffic
    .toSorted((a, b) => a.step - b.step)
    .map(({ step, name, queue, latencyMs, isProgram }) => [
      name ?? `${isProgram ? 'client' : 'publish'} (step ${step})`,
      queue,
      latency(latencyMs?.p50),
      latency(latencyMs?.p99),
    ]);
  const notes = slowed.flatMap((each) => (each.proof ? [`${faultName(each)} (step ${each.step}): ${each.proof}`] : []));
  return {
    title: 'Confirm latency',
    rows: [['confirm latency', 'queue', 'p50', 'p99'], ...rows],
    textColumns: 2,
    notes,
  };
}

export function latency(ms: number | null | undefined): string {
  return typeof ms === 'number' ? `${ms.toFixed(1)} ms` : '-';
}

/** One row for each `measure` step, with the speed of the last publishing to its queue. */
function costTable(result: Result): Table | undefined {
  if (result.footprints.length === 0) return undefined;
  const rows = result.footprints.map(({ step, queue, diskBytes, memoryBytes }) => {
    const traffic = result.traffic.findLast((each) => each.queue === queue && each.step < step);
    return [
      queue,
      traffic ? `${figure(traffic.account.claimed)} x ${byteSize(traffic.size)}` : '-',
      traffic?.confirmedPerSecond ? figure(traffic.confirmedPerSecond) : '-',
      latency(traffic?.latencyMs?.p50),
      latency(traffic?.latencyMs?.p99),
      byteSize(diskBytes),
      byteSize(memoryBytes),
    ];
  });
  return {
    title: 'Cost',
    rows: [['cost', 'messages', 'confirmed/s', 'p50', 'p99', 'disk', 'memory'], ...rows],
    textColumns: 1,
  };
}
