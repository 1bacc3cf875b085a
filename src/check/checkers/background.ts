import { counted, figure, listed } from '../../base/formatting.js';
import { isBackgroundStep } from '../../scenario/steps.js';
import type { RequestTally } from '../change-log.js';
import type { Checker, Judgement } from '../checker.js';
import { checkId } from '../id.js';
import type { RunRecord } from '../record.js';
import { type Finding, inconclusive, pass } from '../verdict.js';

/** No answer fails a race. But a step that changed nothing has raced with nothing. */
function judgeRequests(step: number, { reasons, ...counts }: RequestTally): Finding {
  const { accepted, refused, unanswered } = counts;
  const sent = accepted + refused + unanswered;
  if (sent === 0)
    return inconclusive(`Step ${step} sent no request: ${reasons.unsent ?? 'it was ended first'}.`, counts);
  if (refused === sent)
    return inconclusive(`The broker refused every request of step ${step}: ${reasons.refused}.`, counts);
  const answers = Object.entries({ accepted, refused, unanswered }).filter(([, count]) => count > 0);
  const shares = listed(answers.map(([answer, count]) => `${figure(count)} ${answer}`));
  return pass(`Step ${step} sent ${counted(sent, 'request')} in the background: ${shares}.`, counts);
}

/** Each step in the background must have reached the broker. */
export class BackgroundChecker implements Checker {
  constructor(private readonly record: RunRecord) {}

  finish(): Judgement {
    const { steps, changes } = this.record;
    const tallies = steps.filter(isBackgroundStep).map(({ number }) => [number, changes.tallyOf(number)] as const);
    return {
      checks: tallies.map(([step, tally]) => ({
        id: checkId({ step, kind: 'background' }),
        ...judgeRequests(step, tally),
      })),
      notJudged: tallies.flatMap(([step, { refused, unanswered, reasons }]) => {
        if (refused + unanswered === 0) return [];
        const what = `${counted(refused + unanswered, 'request')} of step ${step} that the broker did not accept`;
        const first = reasons.refused ?? reasons.unanswered ?? 'no answer';
        return { what, why: `a request that races with others may fail, as one did with: ${first}` };
      }),
    };
  }
}
