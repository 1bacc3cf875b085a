import type { JSX } from 'preact';
import { counted, figure, listed, printable } from '../../../base/formatting.js';
import type { Verdict } from '../../../check/verdict.js';
import { htmlDocument } from '../../../report/html/frame.js';
import { Badge, Figures } from '../../../report/html/parts.js';
import type { Table } from '../../../report/table.js';
import { collect } from '../../../stats/measures.js';
import type { JudgedTrack } from '../findings.js';
import type { Trend } from '../trend.js';
import { Chart } from './chart.js';
import { adviceOn, changeText, conclusionOf, datesOf, findingGroups, unjudgedText } from './text.js';

/** With more scenarios than this, those with no finding are folded away. */
const MOST_OPEN = 8;

function hasRisen({ series }: JudgedTrack): boolean {
  return series.some(({ findings }) => findings.length > 0);
}

function nightsTable({ nights, from, pinned }: Trend, dates: readonly string[]): Table {
  const rows = nights.map(({ source, isKept, runs, skipped, error }, night) => {
    const count = (wanted: Verdict): string => figure(runs.filter(({ verdict }) => verdict === wanted).length);
    const remarks = [
      night < from ? 'before the baseline' : night < from + pinned && 'the baseline',
      isKept && 'kept figures',
      error,
    ];
    const counts = [count('pass'), count('fail'), count('inconclusive'), figure(skipped.length)];
    return [dates[night] ?? '', source, remarks.filter(Boolean).join('; '), ...counts];
  });
  const kept = 'Kept figures are as the lab judged them when it kept them. They cannot be judged again.';
  return {
    rows: [['night (UTC)', 'read from', '', 'passed', 'failed', 'inconclusive', 'skipped'], ...rows.reverse()],
    textColumns: 3,
    notes: nights.some(({ isKept }) => isKept) ? [kept] : [],
  };
}

function changesTable({ tracks }: Trend, dates: readonly string[]): Table {
  const all = tracks.flatMap(({ scenario, batches }) =>
    batches.flatMap(({ night, changes }) => changes.map((change) => ({ night, scenario, text: changeText(change) }))),
  );
  const rows = collect(all, ({ night, text }) => `${night} ${text}`)
    .sort((a, b) => b[0].night - a[0].night)
    .map((alike) => {
      const scenarios = [...new Set(alike.map(({ scenario }) => scenario))];
      const where = scenarios.length > 3 ? counted(scenarios.length, 'scenario') : listed(scenarios);
      return [dates[alike[0].night] ?? '', alike[0].text, where];
    });
  return {
    rows: [['night (UTC)', 'what changed', 'in'], ...rows],
    textColumns: 3,
    notes: rows.length === 0 ? ['Nothing recorded changed from one night to the next.'] : [],
  };
}

function Lines({ lines, kind }: { lines: readonly string[]; kind: string }): JSX.Element {
  return (
    <ul class={kind}>
      {lines.map((line) => (
        <li>{printable(line)}</li>
      ))}
    </ul>
  );
}

/** One file that needs no network and no script. */
export function trendHtml(trend: Trend): string {
  const { verdict, tracks, unjudged, notes } = trend;
  const dates = datesOf(trend.nights);
  const anchorOf = (track: JudgedTrack): string => `scenario-${tracks.indexOf(track) + 1}`;
  const body = (
    <>
      <h1>
        <Badge verdict={verdict} /> The trend
      </h1>
      <p class="question">{printable(conclusionOf(trend))}.</p>
      {findingGroups(trend).map(({ track, kind, heading, sentences, changes }) => (
        <div class="trouble-of fail">
          <h4>
            <Badge verdict="fail" text={kind} /> <a href={`#${anchorOf(track)}`}>{printable(heading)}</a>
          </h4>
          {sentences.map((sentence) => (
            <p>{printable(sentence)}</p>
          ))}
          <Lines lines={changes} kind="changes" />
        </div>
      ))}
      {[...unjudged.map(unjudgedText), ...adviceOn(trend)].map((line) => (
        <p class="warning">{printable(line)}</p>
      ))}
      {notes.length > 0 && <Lines lines={notes} kind="note" />}
      <h3>Night by night</h3>
      <p class="note">
        A dot is one night, and a bar through it is the range of its repeats. A hollow dot is only a bound: the stall
        had not ended, or was too short to be listed. A diamond marks a change in the environment or the scenario. The
        nights of a rise are shaded red{trend.pinned > 0 && ', and the baseline is shaded grey'}.
      </p>
      {[...tracks.filter(hasRisen), ...tracks.filter((track) => !hasRisen(track))].map((track) => {
        const isOpen = hasRisen(track) || tracks.length <= MOST_OPEN;
        return (
          <details class="track" id={anchorOf(track)} open={isOpen}>
            <summary>
              {printable(track.scenario)}
              <small>{printable(listed([...new Set(track.batches.map(({ rabbitmq }) => rabbitmq))]))}</small>
            </summary>
            <Chart track={track} trend={trend} dates={dates} isDetailed={isOpen} />
          </details>
        );
      })}
      <h3>What changed</h3>
      <Figures table={changesTable(trend, dates)} />
      <h3>The nights</h3>
      <Figures table={nightsTable(trend, dates)} />
      <footer>
        Made by quorum-lab. A change on the night of a step is a lead, and does not prove its cause. A run does not
        record how busy its machine was.
      </footer>
    </>
  );
  return htmlDocument(`${verdict}: the trend`, ['report.css', 'trend.css'], body);
}
