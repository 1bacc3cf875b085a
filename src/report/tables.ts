import { type Account, labelsByKey, type Result, type Stall } from '../check/result.js';
import { collect, faultOf } from '../evidence/measures.js';
import { byteSize, figure, timeSpan } from '../formatting.js';

/** Plain text, for the terminal, Markdown and HTML to lay out each in its own way. */
export interface Table {
  /** The first is the heading. */
  readonly rows: readonly (readonly string[])[];
  /** The columns after these hold figures. */
  readonly textColumns: number;
  readonly notes?: readonly string[];
}

/** The tables that a result has something to put in. */
export function tablesOf(result: Result): Table[] {
  if (result.traffic.length === 0) return [];
  return [accountsTable, stallsTable, recoveryTable, latencyTable, costTable].flatMap((table) => table(result) ?? []);
}

/** The copies of a queue are shown as one. */
function groupsOf(result: Result): { key: string; title: string; labels: string[] }[] {
  return [...labelsByKey(result)].map(([key, labels]) => ({
    key,
    title: labels.length > 1 ? `${key} (${labels.length} queues)` : key,
    labels,
  }));
}

export function kindOf(result: Result, label: string): string {
  const { type, durable, members } = result.environment.queues[label] ?? { type: 'quorum', durable: true, members: [] };
  if (type === 'classic') return durable ? 'classic' : 'classic, not durable';
  return members.length > 0 ? `${type} of ${members.length}` : type;
}

const COUNTS: readonly [heading: string, count: (account: Account) => number | null, isAlwaysShown?: true][] = [
  ['confirmed', (account) => account.confirmed, true],
  ['sent blind', (account) => account.written],
  ['moved in', (account) => account.claimed - account.confirmed - account.written],
  ['refused', (account) => account.refused],
  ['unanswered', (account) => account.indeterminate - account.written],
  ['processed', (account) => account.processed, true],
  ['discarded', (account) => account.discarded],
  ['lost', (account) => account.lost, true],
  ['duplicated', (account) => account.duplicated, true],
  ['never confirmed', (account) => account.recovered, true],
  ['unexpected', (account) => account.unexpected],
];

/** What became of each queue and its messages, with a row for each publisher that has a name or its own persistence. */
function accountsTable(result: Result): Table {
  const rows = groupsOf(result).flatMap(({ title, labels }) => {
    const own = labels.flatMap((label) => result.queues[label] ?? []);
    const text = [title, kindOf(result, labels[0] ?? ''), [...new Set(own.map(({ state }) => state))].join(', ')];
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
  const shown = COUNTS.filter(
    ([, count, always]) => always || rows.some(({ accounts }) => accounts.some((each) => count(each))),
  );
  const cell = (counts: (number | null)[]): string =>
    counts.includes(null) ? '?' : figure(counts.reduce<number>((sum, each) => sum + (each ?? 0), 0));
  const showsMessages = rows.some(({ text }) => text[3] !== 'persistent' && text[3] !== '');
  const width = showsMessages ? 4 : 3;
  return {
    rows: [
      [
        ...['queue', 'type', 'state', 'messages'].slice(0, width),
        ...shown.map(([heading]) =>
          heading === 'sent blind' && result.traffic.some(({ isProgram }) => isProgram) ? 'said safe' : heading,
        ),
      ],
      ...rows.map(({ text, accounts }) => [
        ...text.slice(0, width),
        ...shown.map(([, count]) => cell(accounts.map(count))),
      ]),
    ],
    textColumns: width,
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
        // A gap is booked to the last fault within it. Say so under an earlier one, lest it look harmless.
        const nextBegins =
          steps.slice(index + 1).find((later) => later.fault)?.fault?.begin ?? Number.POSITIVE_INFINITY;
        const runsOn =
          fault &&
          own.some(
            (later) => later.step > step && later.from < (fault.begin + nextBegins) / 2 && later.to > nextBegins,
          );
        if (runsOn) return 'into the next';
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
    fault ? `${fault.fault} ${fault.nodes.join(',')}` : `${verb} (step ${step})`,
  );
  return { rows: [['stall', ...headings, 'resolution'], ...rows], textColumns: 1 };
}

function recoveryTable(result: Result): Table | undefined {
  const rows = groupsOf(result).flatMap(({ title, labels }) => {
    const own = labels.flatMap((label) => result.recovery[label] ?? []);
    const worst = (times: (number | null)[]): string =>
      times.includes(null) ? '-' : timeSpan(Math.max(...(times as number[])));
    if (own.every(({ oldestMessageMs }) => oldestMessageMs === null)) return [];
    const backlog = own.reduce((sum, each) => sum + each.backlog, 0);
    return [
      [
        title,
        worst(own.map(({ recoveryMs }) => recoveryMs)),
        worst(own.flatMap(({ oldestMessageMs }) => oldestMessageMs ?? [])),
        figure(backlog),
        backlog > 0 ? worst(own.flatMap(({ backlogMs }) => backlogMs ?? [])) : '-',
      ],
    ];
  });
  if (rows.length === 0 || result.faults.length === 0) return undefined;
  return { rows: [['recovery', 'back after', 'oldest message', 'backlog', 'worked off in'], ...rows], textColumns: 1 };
}

/** Confirm latency is shown where the network was slowed, one row for each `publish` step and queue. */
function latencyTable({ faults, traffic }: Result): Table | undefined {
  const slowed = faults.filter(({ fault }) => fault === 'delay' || fault === 'packetLoss');
  if (slowed.length === 0) return undefined;
  const rows = traffic
    .toSorted((a, b) => a.step - b.step)
    .map(({ step, name, queue, latencyMs }) => [
      name ?? `step ${step}`,
      queue,
      latency(latencyMs?.p50),
      latency(latencyMs?.p99),
    ]);
  const notes = slowed.map(({ step, proof }) => `Step ${step}: ${proof}`);
  return { rows: [['confirm latency', 'queue', 'p50', 'p99'], ...rows], textColumns: 2, notes };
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
  return { rows: [['cost', 'backlog', 'confirmed/s', 'p50', 'p99', 'disk', 'memory'], ...rows], textColumns: 1 };
}
