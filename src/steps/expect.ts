import { messageOf } from '../errors.js';
import type { Reading } from '../history/readings.js';
import { milliseconds } from '../scenario/duration.js';
import { type Expectation, type ExpectationKind, type ExpectationOf, kindOf } from '../scenario/expectations.js';
import { hold, waitFor } from '../wait.js';
import type { Handlers, Lab } from './lab.js';
import {
  readArrivals,
  readDepths,
  readFiles,
  readHealth,
  readMembers,
  readRedeclaration,
  readReplicas,
  readTopology,
  readViews,
} from './readings.js';
import { survey } from './survey.js';

/** The judge closes every expectation soon after its `within`. This much later, the lab itself is stuck. */
const GRACE_MS = 120_000;

/** Gathers evidence for one `expect` step. It records, and leaves both the verdict and when to stop to the judge. */
class Watch {
  constructor(
    readonly lab: Lab,
    private readonly step: number,
  ) {}

  get isOpen(): boolean {
    return this.lab.judge.isOpen(this.lab.history.now());
  }

  async read(take: (lab: Lab) => Promise<Reading>): Promise<void> {
    const { history, signal } = this.lab;
    const asked = history.now();
    const reading = await take(this.lab).catch(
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
    await waitFor(isClosed, { what: 'verdict', ms: milliseconds(within) + GRACE_MS, every, signal: this.lab.signal });
  }

  poll(within: string, take: (lab: Lab) => Promise<Reading>): Promise<void> {
    return this.until(within, 200, () => this.read(take));
  }
}

const WATCHERS: { [Kind in ExpectationKind]: (watch: Watch, it: ExpectationOf<Kind>) => Promise<void> } = {
  // The log usually tells of the election. Surveys are rare, to leave the CPUs to the failover that is being timed.
  newLeader(watch, it) {
    let surveyedAt = watch.lab.history.now();
    return watch.until(it.within, 10, async () => {
      if (watch.lab.history.now() - surveyedAt < 500 || !watch.isOpen) return;
      await survey(watch.lab);
      surveyedAt = watch.lab.history.now();
    });
  },
  async sameLeader({ lab }, it) {
    await hold(milliseconds(it.for), lab.signal);
    await survey(lab);
  },
  async available(watch, it) {
    await watch.until(it.within, 20);
    const { labels, judge } = watch.lab;
    const outboxes = labels.select(...it.available).flatMap(({ label }) => judge.record?.queue(label).outboxes ?? []);
    if (outboxes.some(({ isLoose }) => isLoose)) await survey(watch.lab);
  },
  shutOut: (watch, it) => watch.until(it.within, 20),
  closed: (watch, it) => watch.until(it.within, 20),
  working: (watch, it) => watch.until(it.within, 20),
  async unavailable(watch, it) {
    await hold(milliseconds(it.for), watch.lab.signal);
    await watch.read((lab) => readArrivals(lab, it.unavailable));
  },
  exists: (watch, it) => watch.poll(it.within, readTopology),
  absent: (watch, it) => watch.poll(it.within, readTopology),
  depth: (watch, it) => watch.poll(it.within, readDepths),
  members: (watch, it) => watch.poll(it.within, readMembers),
  caughtUp: (watch, it) => watch.poll(it.within, readReplicas),
  onDisk: (watch, it) => watch.poll(it.within, (lab) => readFiles(lab, it.onDisk)),
  cluster: (watch, it) => watch.poll(it.within, readViews),
  health: (watch, it) => watch.poll(it.within, (lab) => readHealth(lab, it)),
  redeclare: (watch, it) => watch.read((lab) => readRedeclaration(lab, it)),
};

export const expectations: Handlers<'expect'> = {
  async expect(lab, { number, args }) {
    await (WATCHERS[kindOf(args)] as (watch: Watch, it: Expectation) => Promise<void>)(new Watch(lab, number), args);
    return undefined;
  },
};
