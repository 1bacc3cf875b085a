import { counted, figure, timeSpan } from '../base/formatting.js';
import { titleOf } from '../check/result.js';
import { sharingOf } from '../stats/measures.js';
import type { LossStatistics, StallStatistics, Statistics } from '../stats/statistics.js';
import type { Table } from './table.js';

function percent(share: number): string {
  return `${Number((share * 100).toFixed(1))} %`;
}

function lossSentence({
  queue,
  runs,
  unreadRuns,
  runsWithLoss,
  claimed,
  lost,
  chancePerRunAtMost,
}: LossStatistics): string {
  const unread = unreadRuns > 0 ? ` It could not be read in ${counted(unreadRuns, 'run')}.` : '';
  if (runs === 0) return `${queue}:${unread}`;
  if (lost > 0)
    return `${queue} lost ${figure(lost)} of ${counted(claimed, 'message')}, in ${runsWithLoss} of ${counted(runs, 'run')}.${unread}`;
  const bound =
    chancePerRunAtMost === null
      ? ''
      : ` At 95 % confidence, at most ${Math.ceil(chancePerRunAtMost * 1000) / 10} % of such runs lose any.`;
  return `${queue} lost none of ${counted(claimed, 'message')} in ${counted(runs, 'run')}.${bound}${unread}`;
}

const NO_LOSS_CAVEAT =
  'That bounds the chance for each run, not for each message: one fault hits many messages at once. It says nothing of other faults, loads or machines.';

export function repeatsTitle(statistics: Statistics): string {
  const where = statistics.reused ? ' on a reused cluster' : '';
  const how = statistics.jobs ? ` that ${sharingOf(statistics.jobs)}` : '';
  return `${titleOf(statistics)} on RabbitMQ ${statistics.rabbitmq}, ${counted(statistics.runs, 'run')}${where}${how}`;
}

/** The table has only its heading if nothing stalled. */
export function repeatsTable({ stalls, losses, runs: all, leftOut, machines, command }: Statistics): Table {
  const ranks = [...new Set(stalls.flatMap(({ percentiles }) => Object.keys(percentiles)))];
  const row = ({
    queue,
    step,
    fault,
    verb,
    runs,
    unended,
    median,
    min,
    max,
    interval,
    percentiles,
  }: StallStatistics): string[] => {
    const over = unended > 0 ? 'over ' : '';
    return [
      queue,
      `${verb} (step ${step})`,
      fault === null ? `${figure(runs)} of ${figure(all - leftOut)}` : figure(runs),
      over + timeSpan(median),
      `${timeSpan(min)} to ${over}${timeSpan(max)}`,
      interval ? `${timeSpan(interval.low)} to ${timeSpan(interval.high)} (${percent(interval.confidence)})` : '-',
      ...ranks.map((rank) => (percentiles[rank] === undefined ? '-' : timeSpan(percentiles[rank]))),
    ];
  };
  const notes = [
    command !== undefined && `Only the runs of this command are counted here: ${command}`,
    stalls.some(({ interval }) => interval && interval.confidence < 0.95) &&
      'It takes 6 runs to place a median with 95 % confidence.',
    stalls.some(({ unended }) => unended > 0) &&
      'A stall that had not ended by the next fault, or by the end, is a lower bound and has no interval.',
    stalls.some(({ fault }) => fault === null) &&
      'A stall after a step that is not a fault counts only if it lasts over a second. Its row covers only the runs that had one.',
    leftOut > 0 &&
      `${counted(leftOut, 'run')} broke off, and ${leftOut === 1 ? 'is' : 'are'} in none of these figures, except for any loss.`,
    machines > 1 && `The runs are from ${machines} kinds of machine, whose differences are in these times.`,
    ...losses.map(lossSentence),
    losses.some(({ chancePerRunAtMost }) => chancePerRunAtMost !== null) && NO_LOSS_CAVEAT,
  ].filter((note) => note !== false);
  const heading = ['stall', 'after', 'runs', 'median', 'range', 'interval of the median', ...ranks];
  return { rows: [heading, ...stalls.map(row)], textColumns: 2, notes };
}
