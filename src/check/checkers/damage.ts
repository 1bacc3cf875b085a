import type { Event } from '../../history/events.js';
import type { Checker, Judgement } from '../checker.js';
import { damageTo, wasReadAfter } from '../damage.js';
import { notJudgedFor } from '../not-judged.js';
import type { RunRecord } from '../record.js';
import type { NotJudged } from '../result.js';

/** A pass says nothing of a damaged copy that nobody has read, or of a boot that failed and was tried again. */
export class DamageChecker implements Checker {
  /** The nodes that have not been ready since their files were changed. */
  readonly #unready = new Set<string>();
  /** One for each node and reason. */
  readonly #exits = new Map<string, NotJudged>();

  constructor(private readonly record: RunRecord) {}

  take(event: Event): void {
    if (event.type === 'damaged') this.#unready.add(event.node);
    else if (event.type === 'ready') this.#unready.delete(event.node);
    else if (event.type === 'crashed' && event.foreseen && this.#unready.has(event.node)) {
      const { node, reason, output } = event;
      // Only an exit that `bootFails` judges has its output recorded.
      if (output !== undefined) return;
      const why = `a broker may refuse to boot from files that were damaged or wiped: ${reason}`;
      this.#exits.set(`${node} ${reason}`, { what: `The exit of the broker on ${node}`, why });
    }
  }

  finish(): Judgement {
    const { record } = this;
    const unread = record.labels.queues.flatMap(({ label }) =>
      [...new Map(damageTo(record, label).map((each) => [each.node, each])).values()]
        .filter((latest) => latest.file !== 'member' && !wasReadAfter(record, label, latest))
        .map(({ node }) => `${label} on ${node}`),
    );
    return {
      checks: [],
      notJudged: [
        ...notJudgedFor('The damaged copy of', unread, 'no consumer got a message through that node afterwards'),
        ...this.#exits.values(),
      ],
    };
  }
}
