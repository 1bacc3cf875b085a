import { counted, figure, listed } from '../../base/formatting.js';
import { isBackgroundStep, type Step } from '../../scenario/steps.js';
import type { RequestTally } from '../change-log.js';
import type { Checker, Judgement } from '../checker.js';
import { checkId } from '../id.js';
import type { RunRecord } from '../record.js';
import type { NotJudged } from '../result.js';
import { type Finding, fail, inconclusive, pass } from '../verdict.js';

/** Each step in the background must have reached the broker, and one with `refused` must have got that answer. */
export class BackgroundChecker implements Checker {
  constructor(private readonly record: RunRecord) {}

  finish(): Judgement {
    const { steps, changes } = this.record;
    const own = steps.filter(isBackgroundStep);
    return {
      checks: own.map((step) => ({
        id: checkId({ step: step.number, kind: step.refused === undefined ? 'background' : 'refused' }),
        ...this.#judge(step, changes.tallyOf(step.number)),
      })),
      notJudged: own.flatMap(({ number }) =>
        [unaccepted, unsent].flatMap((each) => each(number, changes.tallyOf(number))),
      ),
    };
  }

  /** No answer fails a race. But a step that changed nothing has raced with nothing. */
  #judge({ number, refused: text }: Step, { reasons, expected, ...counts }: RequestTally): Finding {
    const { accepted, refused, unanswered } = counts;
    const sent = accepted + refused + unanswered;
    if (sent === 0)
      return inconclusive(`Step ${number} sent no request: ${reasons.unsent ?? 'it was ended first'}.`, counts);
    const answers = Object.entries({ accepted, refused, unanswered }).filter(([, count]) => count > 0);
    const shares = listed(answers.map(([answer, count]) => `${figure(count)} ${answer}`));
    const said = `Step ${number} sent ${counted(sent, 'request')} in the background: ${shares}.`;
    if (text === undefined)
      return refused < sent ? pass(said, counts) : inconclusive(`${said} The first got: ${reasons.refused}.`, counts);
    if (expected > 0) return pass(`${said} As expected, ${figure(expected)} got "${text}".`, counts);
    const isComplete = unanswered === 0 && this.record.ranAsWritten;
    return (isComplete ? fail : inconclusive)(`${said} None got "${text}", which was expected.`, counts);
  }
}

function unaccepted(step: number, { refused, unanswered, expected, reasons }: RequestTally): NotJudged[] {
  const count = refused + unanswered - expected;
  if (count === 0) return [];
  const what = `${counted(count, 'request')} of step ${step} that the broker did not accept`;
  const first = reasons.refused ?? reasons.unanswered ?? 'no answer';
  return [{ what, why: `a request that races with others may fail, as one did with: ${first}` }];
}

function unsent(step: number, { unsent: count, reasons }: RequestTally): NotJudged[] {
  if (count === 0) return [];
  const what = `${counted(count, 'try', 'tries')} of step ${step} that reached no broker`;
  return [{ what, why: `the lab could not get through to the node, at first because of: ${reasons.unsent}` }];
}
