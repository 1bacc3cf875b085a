import type { Event } from '../../history/events.js';
import { type Accounts, total } from '../accounts.js';
import type { Checker, CompletedRun, Judgement } from '../checker.js';
import type { PublishLog } from '../publish-log.js';
import type { RunRecord } from '../record.js';
import { type Account, type Footprint, lagWithin, type PublishFigures, type Result } from '../result.js';

const NO_THROUGHPUT = { skippedTicks: 0, confirmedPerSecond: null, latencyMs: null };

/** The figures that every result has. It makes no check. */
export class FigureChecker implements Checker {
  #footprint: { diskBytes: number; memoryBytes: number } | undefined;
  readonly #footprints: Footprint[] = [];

  constructor(private readonly record: RunRecord) {}

  take(event: Event): void {
    if (event.type !== 'reading' || event.reading.kind !== 'footprint') return;
    const { step } = this.record.execution;
    const { diskBytes, memoryBytes } = event.reading;
    if (this.#footprint && step?.verb === 'measure') {
      this.#footprints.push({
        step: step.number,
        queue: step.args,
        diskBytes: diskBytes - this.#footprint.diskBytes,
        memoryBytes: memoryBytes - this.#footprint.memoryBytes,
      });
    }
    this.#footprint = { diskBytes, memoryBytes };
  }

  finish({ accounts, figures: { environment } }: CompletedRun): Judgement {
    const { record } = this;
    const { labels, timeline, leaders, stalls, execution, missedTicks } = record;
    const [queues, recovery, declared]: [Result['queues'], Result['recovery'], typeof environment.queues] = [
      {},
      {},
      {},
    ];
    for (const { label, key, type, durable } of labels.queues) {
      const facts = record.queue(label);
      const account = accountOf(accounts, label);
      queues[label] = {
        state: accounts.stateOf(label),
        ...account,
        unexpected: facts.deliveryLog.unexpected.count,
        losses: account.lost === null ? [] : accounts.losses.of(label),
      };
      recovery[label] = facts.recovery.figures(timeline);
      const { members = [], leader = null } = facts.declared ?? {};
      declared[label] = { key, type, durable, members, leader };
    }
    const figures = {
      environment: { ...environment, queues: declared },
      queues,
      recovery,
      traffic: labels.queues.flatMap(({ label }) => this.#trafficOf(label, accounts)),
      elections: leaders.elections,
      stalls: stalls.listed,
      faults: timeline.faults,
      footprints: this.#footprints,
      lag: { spans: timeline.lags, totalMs: Math.round(lagWithin(timeline.lags, 0, execution.lastAt)), missedTicks },
    };
    return { checks: [], figures };
  }

  #trafficOf(queue: string, accounts: Accounts): PublishFigures[] {
    const logs = accounts.of(queue).map(({ publishLog }) => publishLog);
    return [...new Set(logs.map(({ step }) => step))].map((step) => ({
      step: step.number,
      name: step.as ?? null,
      queue,
      isProgram: logs.some((log) => log.step === step && log.isExternal),
      persistent: step.args.persistent,
      confirms: logs.some((log) => log.step === step && log.asksForConfirms),
      size: step.args.size,
      account: accountOf(accounts, queue, (publishLog) => publishLog.step === step),
      resolutionMs: step.args.rate === undefined ? null : Math.round(100_000 / step.args.rate) / 100,
      ...(this.record.queue(queue).throughputs.get(step.number)?.figures() ?? NO_THROUGHPUT),
    }));
  }
}

function accountOf(accounts: Accounts, queue: string, isMeant?: (publishLog: PublishLog) => boolean): Account {
  const { entries, unknown } = accounts.select(queue, isMeant);
  return { ...total(entries), ...(unknown.lost && { lost: null }) };
}
