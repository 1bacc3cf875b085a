import { timeSpan } from '../../base/formatting.js';
import { reactionMsOf } from '../../scenario/alerts/schema.js';
import { milliseconds } from '../../scenario/duration.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { type Activation, type AlertLog, isAbout } from '../alerts/log.js';
import { AlertChecker } from '../checkers/alerts.js';
import type { Timeline } from '../timeline.js';
import { fail, inconclusive, pass } from '../verdict.js';
import { type Assessment, pending } from './assessment.js';
import type { Context } from './context.js';

/** The lab asks Prometheus twice a second, so it hears of an alert up to this much later. */
const RESOLUTION_MS = 1000;

/** Why an alert that became active after the latest fault need not be that fault's, if it need not. */
function doubtOf(
  raised: Activation,
  own: readonly Activation[],
  timeline: Timeline,
  log: AlertLog,
): string | undefined {
  const { threat, causes } = timeline;
  const firstAt = causes[0]?.begin ?? threat.begin;
  if (own.some(({ firedAt = firstAt }) => firedAt < firstAt)) return 'had fired before any fault';
  if (isAbout(raised, threat)) return undefined;
  if (own.some((each) => wasActive(each, threat.begin))) return `was active already before ${threat.what}`;
  const rival = causes.find(
    (cause) =>
      cause.kind !== 'repair' &&
      cause.step !== threat.step &&
      timeline.servedAfter(cause) + reactionMsOf(log.settings) >= raised.from,
  );
  return rival && `may have fired because ${rival.what}`;
}

function wasActive({ from, firedAt, to = Number.POSITIVE_INFINITY }: Activation, t: number): boolean {
  return from < t && firedAt !== undefined && to > t;
}

export function alert(it: ExpectationOf<'alert'>, { record, find, reading }: Context): Assessment {
  const { timeline } = record;
  const alerts = find(AlertChecker).log;
  const { begin, effect, what } = timeline.threat;
  const rules = alerts?.rules.filter(({ name }) => name === it.alert) ?? [];
  const own = alerts?.activationsFor(begin).filter(({ rule }) => rules.includes(rule)) ?? [];
  const later = own
    .filter(({ from }) => from >= begin)
    .map((each) => ({ ...each, doubt: alerts && doubtOf(each, own, timeline, alerts) }));
  const raised = later.filter(({ doubt }) => doubt === undefined);
  const [from, allowed] = [effect ?? begin, milliseconds(it.within)];
  const firedAt = Math.min(...raised.map((each) => each.firedAt ?? Number.POSITIVE_INFINITY));
  const fired = (): string => `${it.alert} fired ${timeSpan(Math.max(0, firedAt - from))} after ${what}`;
  if (firedAt - from <= allowed) return pass(`${fired()}.`, { effect: from, at: firedAt });
  if (reading?.reading.kind === 'unanswered')
    return inconclusive(`${it.alert} cannot be judged: ${reading.reading.reason}.`);

  // Beside a late alert that is surely this fault's, only a doubtful one that came in time matters.
  const limit = Number.isFinite(firedAt) ? allowed + RESOLUTION_MS : Number.POSITIVE_INFINITY;
  const { doubt } =
    later.find((each) => each.doubt !== undefined && each.firedAt !== undefined && each.firedAt - from <= limit) ?? {};
  const doubted = doubt && inconclusive(`${it.alert} ${doubt}, so it says nothing of this step.`);
  const watched = timeline.watchedBetween(from, Math.min(firedAt, reading?.asked ?? from));
  const isLate = watched - RESOLUTION_MS > allowed;
  if (Number.isFinite(firedAt)) {
    if (doubted) return doubted;
    const said = `${fired()}; ${it.within} was allowed.`;
    const isSure = timeline.watchedBetween(from, firedAt) - RESOLUTION_MS > allowed;
    return isSure
      ? fail(said, { effect: from, at: firedAt })
      : inconclusive(`${said} The lab may have heard of it late.`);
  }
  if (!isLate) return pending(inconclusive(`${it.alert} has not fired since ${what}, as far as the lab watched.`));
  const [flaw] =
    rules.length === 0 ? ['no rule has that name'] : rules.flatMap((rule) => alerts?.flawOf(rule, begin) ?? []);
  if (flaw) return inconclusive(`${it.alert} cannot be judged: ${flaw}.`);
  if (doubted) return doubted;
  if (own.some((each) => wasActive(each, begin)))
    return inconclusive(`${it.alert} was active already before ${what}, so it says nothing of that.`);
  const [waiting] = raised;
  const why = waiting ? ` It was pending, and its "for" is ${waiting.rule.wait}.` : '';
  return fail(`${it.alert} did not fire within ${it.within} after ${what}.${why}`, { effect: from });
}
