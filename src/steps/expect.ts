import { messageOf } from '../base/errors.js';
import { hold, waitFor } from '../base/wait.js';
import { LONGEST_BACK_OFF_MS } from '../history/events.js';
import type { Reading } from '../history/readings.js';
import { milliseconds } from '../scenario/duration.js';
import { type Expectation, type ExpectationKind, type ExpectationOf, kindOf } from '../scenario/expectations.js';
import type { StepContext, StepHandlers } from './context.js';
import { lookAtCluster } from './examine.js';
import { poll } from './poll.js';
import {
  readArrivals,
  readDefinitions,
  readDepths,
  readExport,
  readFiles,
  readHealth,
  readMembers,
  readRedeclaration,
  readReplicas,
  readTopology,
  readViews,
} from './readings.js';
import { recordRouting } from './routing.js';

/** The judge closes every expectation soon after its `within` and a service's back-off. This much later, the lab is stuck. */
const GRACE_MS = 120_000 + LONGEST_BACK_OFF_MS;

/** Gathers evidence for one `expect` step. It records, and leaves both the verdict and when to stop to the judge. */
class Watch {
  constructor(
    readonly context: StepContext,
    private readonly step: number,
  ) {}

  get isOpen(): boolean {
    return this.context.judge.isOpen(this.context.history.now());
  }

  async read(take: (context: StepContext) => Promise<Reading>): Promise<void> {
    const { history, signal } = this.context;
    const asked = history.now();
    const reading = await take(this.context).catch(
      (error: unknown): Reading => ({ kind: 'unanswered', reason: messageOf(error) }),
    );
    signal.throwIfAborted();
    history.record({ type: 'reading', step: this.step, asked, reading });
  }

  async until(within: string, every: number, look?: () => Promise<unknown>): Promise<void> {
    const isClosed = async (): Promise<boolean> => {
      await look?.();
      return !this.isOpen;
    };
    await waitFor(isClosed, {
      what: 'verdict',
      ms: milliseconds(within) + GRACE_MS,
      every,
      signal: this.context.signal,
    });
  }

  poll(within: string, take: (context: StepContext) => Promise<Reading>): Promise<void> {
    return this.until(within, 200, () => this.read(take));
  }
}

const WATCHERS: { [Kind in ExpectationKind]: (watch: Watch, it: ExpectationOf<Kind>) => Promise<void> } = {
  // The log usually tells of the election. Polls are rare, to leave the CPUs to the failover that is being timed.
  newLeader(watch, it) {
    let polledAt = watch.context.history.now();
    return watch.until(it.within, 10, async () => {
      if (watch.context.history.now() - polledAt < 500 || !watch.isOpen) return;
      await poll(watch.context);
      polledAt = watch.context.history.now();
    });
  },
  async sameLeader({ context }, it) {
    await hold(milliseconds(it.for), context.signal);
    await poll(context);
  },
  async available(watch, it) {
    await watch.until(it.within, 20);
    await recordRouting(watch.context);
  },
  shutOut: (watch, it) => watch.until(it.within, 20),
  closed: (watch, it) => watch.until(it.within, 20),
  working: (watch, it) => watch.until(it.within, 20),
  async unavailable(watch, it) {
    await hold(milliseconds(it.for), watch.context.signal);
    await watch.read((context) => readArrivals(context, it.unavailable));
  },
  alert: (watch, it) =>
    watch.until(it.within, 500, () =>
      watch.read(async ({ alertWatch }) => {
        await alertWatch?.look();
        return { kind: 'alerts' };
      }),
    ),
  exists: (watch, it) => watch.poll(it.within, readTopology),
  absent: (watch, it) => watch.poll(it.within, readTopology),
  defined: (watch, it) => watch.until(it.within, 2000, () => watch.read(readDefinitions)),
  unchanged: (watch, it) => watch.until(it.within, 2000, () => watch.read(readExport)),
  depth: (watch, it) => watch.poll(it.within, readDepths),
  members: (watch, it) => watch.poll(it.within, (context) => lookAtCluster(context).then(() => readMembers(context))),
  caughtUp: (watch, it) => watch.poll(it.within, readReplicas),
  onDisk: (watch, it) => watch.poll(it.within, (context) => readFiles(context, it.onDisk)),
  cluster: (watch, it) =>
    watch.poll(it.within, async (context) => {
      const reading = await readViews(context);
      // Until every node serves, the answer is known, and a look would only take CPU from the boots.
      const doAllServe = Object.keys(reading.views).length === context.cluster.running.length;
      if (it.cluster === 'whole' && doAllServe) await lookAtCluster(context);
      return reading;
    }),
  finding: (watch, it) =>
    watch.until(it.within, 500, () =>
      watch.read((context) => lookAtCluster(context).then(() => ({ kind: 'examination' }))),
    ),
  health: (watch, it) => watch.poll(it.within, (context) => readHealth(context, it)),
  redeclare: (watch, it) => watch.read((context) => readRedeclaration(context, it)),
};

export const expectations: StepHandlers<'expect'> = {
  async expect(context, { number, args }) {
    await (WATCHERS[kindOf(args)] as (watch: Watch, it: Expectation) => Promise<void>)(
      new Watch(context, number),
      args,
    );
    return undefined;
  },
};
