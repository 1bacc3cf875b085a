import type { Checker, Judgement } from '../checker.js';
import { damageTo, wasReadAfter } from '../damage.js';
import { notJudgedFor } from '../not-judged.js';
import type { RunRecord } from '../record.js';

/** A pass says nothing of a damaged copy that nobody has read. */
export class DamageChecker implements Checker {
  constructor(private readonly record: RunRecord) {}

  finish(): Judgement {
    const { record } = this;
    const unread = record.labels.queues.flatMap(({ label }) =>
      [...new Map(damageTo(record, label).map((each) => [each.node, each])).values()]
        .filter((latest) => latest.file !== 'member' && !wasReadAfter(record, label, latest))
        .map(({ node }) => `${label} on ${node}`),
    );
    return {
      checks: [],
      notJudged: notJudgedFor('The damaged copy of', unread, 'no consumer got a message through that node afterwards'),
    };
  }
}
