// Which alerts each fault raised, and which outages none saw.

import { reactionMsOf } from '../../scenario/alerts/schema.js';
import { milliseconds } from '../../scenario/duration.js';
import { FAULTS, isFault } from '../../scenario/faults.js';
import type { RunRecord } from '../record.js';
import type { AlertedFault, AlertSpan, Alerts, RaisedAlert, Result } from '../result.js';
import type { Cause } from '../timeline.js';
import { type Activation, type AlertLog, isAbout } from './log.js';

/** A shorter time without confirms is a failover at work, and no outage. */
const OUTAGE_MS = 1000;

type Figures = Pick<Result, 'stalls' | 'traffic' | 'queues'>;

/** One step's fault or change, with all its rounds. */
interface Incident extends Omit<AlertedFault, 'seen' | 'alerts'> {
  readonly causes: readonly Cause[];
  /** An alert that begins by then may be its doing. */
  readonly until: number;
}

/** The clients of a node that is down have others to go to, so only a stall through all nodes or a live one counts. */
function stallsOf({ stalls, traffic }: Figures, causes: readonly Cause[], end: number): Result['stalls'] {
  const [{ begin, step }] = causes as [Cause];
  const gone = causes.flatMap(({ verb, nodes }) => (isFault(verb) && FAULTS[verb].leaves ? nodes : []));
  return stalls.filter((stall) => {
    const paces = traffic.flatMap((each) =>
      each.queue === stall.queue ? (each.resolutionMs ?? (each.isProgram ? 0 : [])) : [],
    );
    const isOwn = stall.step === step || (stall.via === null && stall.from < end && stall.to > begin + OUTAGE_MS);
    const turn = Math.min(...paces) * (stall.via === null ? 1 : 7);
    return isOwn && stall.ms >= OUTAGE_MS + turn && !gone.includes(stall.via ?? '');
  });
}

function incidentsOf(record: RunRecord, log: AlertLog, figures: Figures, watchedUntil: number): Incident[] {
  const { timeline } = record;
  const steps = [...new Set(timeline.causes.flatMap(({ kind, step }) => (kind === 'repair' ? [] : (step ?? []))))];
  return steps.flatMap((step) => {
    const causes = timeline.causes.filter((cause) => cause.step === step && cause.kind !== 'repair');
    const [{ begin, kind, what }] = causes as [Cause];
    const end = Math.max(...causes.map((cause) => timeline.servedAfter(cause)));
    const stalls = stallsOf(figures, causes, end).filter((stall) => kind === 'harm' || stall.step === step);
    const losses = Object.values(figures.queues).flatMap((queue) =>
      queue.losses.filter((loss) => loss.steps.includes(step)),
    );
    if (kind === 'change' && stalls.length === 0) return [];
    return {
      step,
      what: causes.length > 1 ? `the faults of "${record.step(step).verb}"` : what,
      causes,
      begin,
      lastedMs: end <= watchedUntil ? Math.round(end - begin) : null,
      outageMs: stalls.length > 0 ? Math.max(...stalls.map(({ ms }) => ms)) : null,
      lost: losses.reduce((sum, { count }) => sum + count, 0),
      until: Math.max(end, ...stalls.map(({ to }) => to)) + reactionMsOf(log.settings),
    };
  });
}

/** The incidents that may have raised it. If its labels name a node that one of them took away, it is that one's. */
function suspectsOf(activation: Activation, incidents: readonly Incident[]): Incident[] {
  const open = incidents.filter(({ begin, until }) => begin <= activation.from && activation.from <= until);
  const hit = open.filter(({ causes }) => causes.some((cause) => isAbout(activation, cause)));
  return hit.length > 0 ? hit : open;
}

function raisedBy(incident: Incident, all: ReadonlyMap<Activation, readonly Incident[]>, end: number): RaisedAlert[] {
  const raised = [...all].flatMap(([{ rule, labels, from, firedAt, to = end }, suspects]): RaisedAlert[] => {
    // One that an earlier fault raised cannot be raised again while it lasts.
    const isLeftOver = suspects.length > 0 && from < incident.begin && firedAt !== undefined && to > incident.begin;
    if (!suspects.includes(incident) && !isLeftOver) return [];
    return [
      {
        name: rule.name,
        severity: labels.severity ?? null,
        afterMs: firedAt === undefined ? null : Math.max(0, Math.round(firedAt - incident.begin)),
        pendingMs: Math.round((firedAt ?? to) - from),
        forMs: rule.forMs,
        sharedWith: suspects.filter((each) => each !== incident).map(({ step }) => step),
      },
    ];
  });
  const best = raised.sort(
    (a, b) =>
      Number(a.afterMs === null) - Number(b.afterMs === null) ||
      Number(a.sharedWith.length > 0) - Number(b.sharedWith.length > 0) ||
      (a.afterMs ?? -a.pendingMs) - (b.afterMs ?? -b.pendingMs),
  );
  const keys = best.map(({ name, severity }) => `${name} ${severity}`);
  return best.filter((_, index) => keys.indexOf(keys[index] as string) === index);
}

/** A rule that had fired before any fault may have done so again, whatever happened. */
function seenBy(alerts: readonly RaisedAlert[], noisy: readonly string[]): AlertedFault['seen'] {
  const [best] = alerts;
  if (!best) return 'no';
  if (best.afterMs === null) return 'pending';
  const isSure = ({ name, afterMs, sharedWith }: RaisedAlert): boolean =>
    afterMs !== null && sharedWith.length === 0 && !noisy.includes(name);
  return alerts.some(isSure) ? 'yes' : 'shared';
}

/** For each name and state, the times at which any of its series was so. */
function spansOf(activations: readonly Activation[], end: number): AlertSpan[] {
  const pieces = activations.flatMap(({ rule: { name }, from, firedAt, to = end }): AlertSpan[] => [
    ...(firedAt === from ? [] : [{ name, state: 'pending' as const, from, to: firedAt ?? to }]),
    ...(firedAt === undefined ? [] : [{ name, state: 'firing' as const, from: firedAt, to }]),
  ]);
  const spans: AlertSpan[] = [];
  for (const piece of pieces.sort((a, b) => a.from - b.from)) {
    const at = spans.findLastIndex(({ name, state }) => name === piece.name && state === piece.state);
    const last = spans[at];
    if (last && last.to >= piece.from) spans[at] = { ...last, to: Math.max(last.to, piece.to) };
    else spans.push(piece);
  }
  return spans;
}

/** Undefined unless Prometheus watched the whole of the steps: a silence proves nothing otherwise. */
export function alertsOf(record: RunRecord, log: AlertLog, figures: Figures): Alerts | undefined {
  if (log.watchedUntil === undefined) return undefined;
  const { watchedUntil: end } = log;
  const incidents = incidentsOf(record, log, figures, end);
  const firstAt = incidents[0]?.begin ?? end;
  const activations = log.activationsFor(firstAt);
  const suspects = new Map(activations.map((each) => [each, suspectsOf(each, incidents)]));
  const unprompted = [...suspects].filter(([{ firedAt }, some]) => firedAt !== undefined && some.length === 0);
  const noisy = unprompted.filter(([{ from }]) => from < (incidents[0]?.begin ?? 0)).map(([{ rule }]) => rule.name);
  return {
    prometheus: log.version ?? 'unknown',
    scrapeIntervalMs: milliseconds(log.settings.scrapeInterval),
    rules: log.rules.length,
    faults: incidents.map((incident) => {
      const { causes: _, until: __, ...fault } = incident;
      const alerts = raisedBy(incident, suspects, end);
      return { ...fault, seen: seenBy(alerts, noisy), alerts };
    }),
    withoutFault: [...new Set(unprompted.map(([{ rule }]) => rule.name))],
    unjudged: log.rules.flatMap((rule) => {
      const reason = log.flawOf(rule, firstAt);
      return reason === undefined ? [] : [{ name: rule.name, missing: rule.missing ?? [], reason }];
    }),
    spans: spansOf(activations, end),
  };
}
