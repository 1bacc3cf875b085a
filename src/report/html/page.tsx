import type { JSX } from 'preact';
import { counted, printable } from '../../base/formatting.js';
import { type Result, type Results, titleOf } from '../../check/result.js';
import { groupsOf, hadSeparateMachines } from '../../stats/measures.js';
import { statisticsOf } from '../../stats/statistics.js';
import { failureGroups } from '../failures/groups.js';
import { failureSections } from '../failures/sections.js';
import { findingSentences, totalsOf } from '../findings.js';
import { gridOf } from '../grid.js';
import { repeatsTable, repeatsTitle } from '../repeats.js';
import type { Story } from '../story/story.js';
import { Sections } from './document.js';
import { htmlDocument } from './frame.js';
import { Badge, Figures } from './parts.js';
import { RunSection } from './run.js';

/** Of a scenario's repeats, this many that did not pass are told in full, beside the first that did. */
const MOST_TROUBLED_REPEATS = 5;

function toldRuns(runs: readonly Result[]): Result[] {
  const told = groupsOf(runs).flatMap((group) =>
    (['fail', 'inconclusive', 'pass'] as const).flatMap((wanted) =>
      group.runs.filter(({ verdict }) => verdict === wanted).slice(0, wanted === 'pass' ? 1 : MOST_TROUBLED_REPEATS),
    ),
  );
  return ['fail', 'inconclusive', 'pass'].flatMap((wanted) => told.filter(({ verdict }) => verdict === wanted));
}

function Index({
  results,
  told,
  anchorOf,
}: {
  results: Results;
  told: readonly Result[];
  anchorOf(run: Result): string;
}): JSX.Element {
  const { versions, rows } = gridOf(results);
  const untold = results.runs.length - told.length;
  return (
    <section>
      <h1>
        <Badge verdict={results.verdict} /> {totalsOf(results)}
      </h1>
      {results.error !== undefined && <p class="warning">Not everything ran: {printable(results.error)}</p>}
      <Sections sections={failureSections(failureGroups(results.runs))} />
      <ul class="findings">
        {told
          .filter(({ verdict }) => verdict !== 'pass')
          .map((run) => (
            <li class={run.verdict} aria-label={run.verdict}>
              <a href={`#${anchorOf(run)}`}>
                {printable(`${titleOf(run)} on ${run.environment.rabbitmq ?? 'an unknown version'}`)}
              </a>
              : {printable(findingSentences(run).find(({ verdict }) => verdict === run.verdict)?.detail ?? '')}
            </li>
          ))}
      </ul>
      <table class="grid">
        <thead>
          <tr>
            <th>Scenario</th>
            {versions.map((version) => (
              <th>{printable(version)}</th>
            ))}
            <th>Question</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ title, question, cells }) => (
            <tr>
              <td>{printable(title)}</td>
              {cells.map(({ verdict, text, reason, run }) => {
                const badge = verdict && <Badge verdict={verdict} text={text} />;
                return (
                  <td>
                    {run ? (
                      <a href={`#${anchorOf(run)}`}>{badge}</a>
                    ) : (
                      [badge, reason && <div class="note">{printable(reason)}</div>]
                    )}
                  </td>
                );
              })}
              <td class="note">{printable(question)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {statisticsOf(results.runs).map((each) => (
        <>
          <h3>{printable(repeatsTitle(each))}</h3>
          <Figures table={repeatsTable(each)} />
        </>
      ))}
      {untold > 0 && (
        <p class="note">
          {counted(untold, 'repeat')} had the same verdict as a run that is shown below. To see any one run, use{' '}
          <code>quorum-lab report FOLDER</code>.
        </p>
      )}
    </section>
  );
}

/** One file that needs no network and no script. */
export function renderHtml(results: Results, stories: readonly Story[]): string {
  const { runs, skipped, error, verdict } = results;
  const told = toldRuns(runs);
  const anchorOf = (run: Result): string => `run-${runs.indexOf(run) + 1}`;
  const [only] = runs.length === 1 && skipped.length === 0 && error === undefined ? runs : [];
  const body = (
    <>
      {only ? (
        <Sections sections={failureSections(failureGroups(runs))} />
      ) : (
        <Index results={results} told={told} anchorOf={anchorOf} />
      )}
      {told.map((run) => (
        <RunSection story={stories.find(({ result }) => result === run) as Story} anchor={anchorOf(run)} />
      ))}
      <footer>
        Made by quorum-lab from the recorded histories.{' '}
        {!hadSeparateMachines(runs) &&
          'The nodes shared one machine, so compare these times with each other and not with production. '}
        A pass is one history, and a scenario may expect a loss.
      </footer>
    </>
  );
  return htmlDocument(`${verdict}: ${only ? titleOf(only) : totalsOf(results)}`, ['report.css'], body);
}
