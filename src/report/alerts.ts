import { counted, listed, timeSpan } from '../base/formatting.js';
import type { AlertedFault, Alerts, RaisedAlert, Result } from '../check/result.js';
import type { Table } from './table.js';

const MOST_UNJUDGED = 20;

function harmOf({ outageMs, lost }: AlertedFault): string {
  const harms = [
    outageMs !== null && `${timeSpan(outageMs)} without confirms`,
    lost > 0 && `${counted(lost, 'message')} lost`,
  ];
  return listed(harms.filter((harm) => harm !== false));
}

function told(
  { name, severity, afterMs, pendingMs, forMs, sharedWith }: RaisedAlert,
  { lastedMs }: AlertedFault,
): string {
  const alert = severity === null ? name : `${name} (${severity})`;
  const others = `step ${listed(sharedWith.map(String), 'or')}`;
  if (afterMs === 0 && sharedWith.length > 0) return `${alert} was still firing after ${others}`;
  if (afterMs !== null)
    return `${alert} fired after ${timeSpan(afterMs)}${sharedWith.length > 0 ? `, perhaps for ${others}` : ''}`;
  const wait = `its "for" of ${timeSpan(forMs)}`;
  if (lastedMs === null) return `${alert} had been pending for ${timeSpan(pendingMs)} of ${wait} when the run ended`;
  return forMs > lastedMs
    ? `${alert} was only pending: ${wait} is longer than the fault, which lasted ${timeSpan(lastedMs)}`
    : `${alert} was pending for only ${timeSpan(pendingMs)} of ${wait}`;
}

function headline({ faults, unjudged, rules }: Alerts): string[] {
  const outages = faults.filter((fault) => harmOf(fault) !== '');
  const unseen = outages.filter(({ seen }) => seen === 'no' || seen === 'pending');
  const judged = unjudged.length > 0 ? ` of the ${rules - unjudged.length} that could be judged` : '';
  if (unjudged.length === rules && unseen.length > 0)
    return ['No rule could be judged, so this run does not show whether anybody would be paged.'];
  const what = (fault: AlertedFault): string => `${harmOf(fault)} after ${fault.what} (step ${fault.step})`;
  const lines = [
    ...unseen.map((fault) => `UNSEEN: no alert${judged} fired for ${what(fault)}.`),
    ...outages
      .filter(({ seen }) => seen === 'shared')
      .map((fault) => `UNSURE: the alerts during ${what(fault)} may have had another cause.`),
  ];
  if (lines.length > 0) return lines;
  return [outages.length === 0 ? 'Alerts: no fault caused an outage.' : 'Alerts: one fired for every outage.'];
}

/** The outages that no alert saw come first. */
export function alertsTable({ alerts }: Result): Table | undefined {
  if (!alerts) return undefined;
  const { faults, withoutFault, unjudged } = alerts;
  const lines = faults.map((fault) => {
    const said = fault.alerts.map((alert) => told(alert, fault)).join('; ') || 'no alert fired';
    return `Step ${fault.step}, ${fault.what} (${harmOf(fault) || 'no outage'}): ${said}.`;
  });
  const notes = [
    ...headline(alerts),
    ...lines,
    ...(withoutFault.length > 0 ? [`${listed(withoutFault)} fired with no fault to explain it.`] : []),
    ...unjudged.slice(0, MOST_UNJUDGED).map(({ name, reason }) => `${name} was not judged: ${reason}.`),
    ...(unjudged.length > MOST_UNJUDGED
      ? [`result.json names ${counted(unjudged.length - MOST_UNJUDGED, 'more rule')} that were not judged.`]
      : []),
    `(Prometheus ${alerts.prometheus} judged ${counted(alerts.rules, 'rule')}, with a scrape every ${alerts.scrapeIntervalMs / 1000} s.)`,
  ];
  return { title: 'Would anybody have been paged?', rows: [], textColumns: 0, notes };
}
