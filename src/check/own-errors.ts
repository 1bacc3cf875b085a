// A client of the lab that fails by itself does not do what its step says, whatever the broker does.

import { counted } from '../base/formatting.js';
import type { EventOf } from '../history/events.js';
import { checkId } from './id.js';
import type { NotJudged } from './result.js';
import { type Check, inconclusive } from './verdict.js';

/** A session that ends this often for one reason, on a cluster that nothing has touched, does not end by chance. */
const AGAIN_AND_AGAIN = 3;
/** How the clients say that the lab, the broker or a balancer ended a session. */
const ENDED_BY_OTHERS = /closed|cancelled|cut short|no longer has|ECONN|EPIPE/;

interface Failure {
  readonly step: number;
  readonly reason: string;
  readonly firstAt: number;
  times: number;
  isSure: boolean;
}

export class OwnErrors {
  /** By client and reason. */
  readonly #failures = new Map<string, Failure>();

  /** A driver marks the errors that it knows for its own. Any other shows only by coming back with nothing to explain it. */
  take({ client, reason, closed, isOwnError, t }: EventOf<'disconnected'>, step: number, isUntouched: boolean): void {
    if (!isOwnError && (closed || !isUntouched || ENDED_BY_OTHERS.test(reason))) return;
    const key = `${client} ${reason}`;
    const failure = this.#failures.get(key) ?? { step, reason, firstAt: t, times: 0, isSure: false };
    this.#failures.set(key, failure);
    failure.times++;
    failure.isSure ||= isOwnError ?? failure.times >= AGAIN_AND_AGAIN;
  }

  /** Such as a batch that a consumer could not decode. The step's check is inconclusive for it. */
  notJudged(): NotJudged[] {
    const sure = [...this.#failures.values()].filter(({ isSure }) => isSure);
    return [...new Map(sure.toReversed().map(({ step, reason }) => [step, reason]))].map(([step, reason]) => ({
      what: `The messages that the client of step ${step} could not send or read`,
      why: `it failed: ${reason}`,
    }));
  }

  checks(): Check[] {
    const sure = [...this.#failures.values()].filter(({ isSure }) => isSure);
    return [...new Set(sure.map(({ step }) => step))].map((step) => {
      const own = sure.filter((each) => each.step === step);
      const { reason, firstAt } = own[0] as Failure;
      const times = own.reduce((sum, each) => sum + each.times, 0);
      const detail = `The lab's own client of step ${step} failed ${counted(times, 'time')}, so the step did not do what it says: ${reason}.`;
      return { id: checkId({ step, kind: 'own-error' }), ...inconclusive(detail, { times, firstAt }) };
    });
  }
}
