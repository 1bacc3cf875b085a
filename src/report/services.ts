// What a run showed of each service: a row for each fault, and then the causes.

import { counted, figure, listed, timeSpan } from '../base/formatting.js';
import type { Result, ServiceFault, ServiceResult } from '../check/result.js';
import { type Table, withoutEmptyColumns } from './table.js';

function time(ms: number | null | undefined): string {
  if (ms === undefined) return '-';
  return ms === null ? 'never' : timeSpan(ms);
}

function count(value: number | null | undefined): string {
  if (value === undefined) return '-';
  return value === null ? '?' : figure(value);
}

function processOf({ crashed, restarts }: Pick<ServiceFault, 'crashed' | 'restarts'>): string {
  if (!restarts) return crashed ? 'crashed' : '-';
  const waited = restarts.backOffMs > 0 ? `, ${timeSpan(restarts.backOffMs)} of back-off` : '';
  return counted(restarts.count, 'restart') + waited;
}

function rowOf({ fault, nodes, name = fault, requests, ...rest }: ServiceFault): string[] {
  const { reconnectedMs, publishedMs, consumedMs, lost, duplicated } = rest;
  return [
    `${name === fault ? '' : `${name}: `}${fault} ${nodes.join(',')}`,
    processOf(rest),
    ...[reconnectedMs, publishedMs, consumedMs].map(time),
    ...[lost, duplicated, requests?.failed, requests?.slow].map(count),
  ];
}

function totalsOf(
  name: string,
  { published, confirmed, consumed, lost, duplicated, requests, store }: ServiceResult,
): string[] {
  const did = [
    ...(requests ? [`accepted ${figure(requests.accepted)} of ${counted(requests.sent, 'request')}`] : []),
    ...(published > 0 ? [`published ${counted(published, 'message')} (${figure(confirmed)} confirmed)`] : []),
    ...(consumed > 0 ? [`consumed ${counted(consumed, 'message')}`] : []),
  ];
  const harm = `Lost: ${count(lost)}. Duplicated: ${count(duplicated)}.`;
  return [
    did.length > 0 ? `In all, ${name} ${listed(did)}. ${harm}` : `${name} neither published nor consumed.`,
    ...(store
      ? [
          `In its store: ${figure(store.applied)} once, ${figure(store.missing)} missing, ${figure(store.repeated)} more than once.`,
        ]
      : []),
    ...(published > 0 && !requests
      ? [
          'A message that it dropped before sending shows here only as a silence. To count those too, let the lab call it over HTTP.',
        ]
      : []),
  ];
}

export function serviceTables({ services = {} }: Result): Table[] {
  return Object.entries(services).flatMap(([name, service]) => {
    const heading = [
      'fault',
      'process',
      'reconnected',
      'published again',
      'consumed again',
      'lost',
      'duplicated',
      'failed calls',
      'slow',
    ];
    const faults = withoutEmptyColumns({
      title: `What each fault did to ${name}`,
      legend:
        'It reconnected that long after the fault began. The other two times are the longest pause in that work before the next fault.',
      rows: [heading, ...service.faults.map(rowOf)],
      textColumns: 2,
      notes: totalsOf(name, service),
    });
    const notes = service.findings.map(({ id, detail, fix }, index) => `${index + 1}. ${detail} (${id})\nFix: ${fix}`);
    return [faults, ...(notes.length > 0 ? [{ title: 'Causes', rows: [], textColumns: 0, notes }] : [])];
  });
}
