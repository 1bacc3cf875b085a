import type { JSX } from 'preact';
import { counted, printable } from '../../base/formatting.js';
import { titleOf } from '../../check/result.js';
import { findingSentences, groundOf, lagNoteOf, notJudgedLines } from '../findings.js';
import { incidentLines } from '../health.js';
import { asidesOf, chapterOf, headlineOf } from '../story/narrative.js';
import type { Story } from '../story/story.js';
import { tablesOf } from '../tables.js';
import { OtherChecks, Troubles } from './checks.js';
import { checkAnchor, Ground } from './details.js';
import { HealthFindings } from './health.js';
import { Badge, Figures } from './parts.js';
import { TimelineChart } from './timeline.js';

const MOST_PASSES_LISTED = 16;

function Findings({ story: { result }, anchor }: { story: Story; anchor: string }): JSX.Element {
  const all = findingSentences(result);
  const passes = all.filter(({ verdict }) => verdict === 'pass');
  const shown = [...all.filter(({ verdict }) => verdict !== 'pass'), ...passes.slice(0, MOST_PASSES_LISTED)];
  return (
    <ul class="findings">
      {shown.map(({ id, verdict, detail }) => (
        <li class={verdict} aria-label={verdict}>
          {printable(detail)}{' '}
          {id !== undefined && verdict !== 'pass' && (
            <a href={`#${checkAnchor(anchor, id, result)}`}>See the evidence</a>
          )}
        </li>
      ))}
      {passes.length > MOST_PASSES_LISTED && (
        <li class="pass">More checks passed. They are all listed below, with their evidence.</li>
      )}
    </ul>
  );
}

/** One run: the verdict and the findings, the picture, and then all that backs them. */
export function RunSection({ story, anchor }: { story: Story; anchor: string }): JSX.Element {
  const { result, description, lanes, flowsLeftOut } = story;
  const {
    health = [],
    environment: { command },
  } = result;
  const tables = tablesOf(result);
  const lagNote = lagNoteOf(result);
  return (
    <section class="run" id={anchor}>
      <h2>
        <Badge verdict={result.verdict} /> {printable(titleOf(result))} <small>{printable(groundOf(result))}</small>
      </h2>
      {result.question && <p class="question">{printable(result.question)}</p>}
      {description && <p class="note">{printable(description)}</p>}
      <p class="headline">{printable(headlineOf(result))}</p>
      <Findings story={story} anchor={anchor} />
      {[...incidentLines(result.incidents), ...notJudgedLines(result)].map((line) => (
        <p class="note">{printable(line)}</p>
      ))}
      {lagNote && <p class="warning">{lagNote}</p>}
      {lanes.length > 0 && (
        <>
          <h3>What happened</h3>
          <figure>
            <TimelineChart story={story} />
          </figure>
          {flowsLeftOut > 0 && (
            <p class="note">The picture leaves out {counted(flowsLeftOut, 'more queue')}. The tables have them all.</p>
          )}
          <ol class="chapters">
            {result.faults.map((fault) => (
              <li>
                <time>{(fault.begin / 1000).toFixed(1)} s</time> {printable(chapterOf(story, fault))}{' '}
                {fault.proof && <span class="note">Proof: {printable(fault.proof)}.</span>}
              </li>
            ))}
          </ol>
          {asidesOf(story).map(({ at, text }) => (
            <p>
              <time>{(at / 1000).toFixed(1)} s</time> {printable(text)}
            </p>
          ))}
        </>
      )}
      <Troubles story={story} anchor={anchor} />
      {health.length > 0 && <h3>What stayed broken</h3>}
      <HealthFindings findings={health} />
      {tables.length > 0 && <h3>Figures</h3>}
      {tables.map((table) => (
        <Figures table={table} />
      ))}
      <OtherChecks story={story} />
      <h3>Environment</h3>
      <Ground result={result} />
      {command && (
        <>
          <h3>Repeat it</h3>
          <pre>{printable(command)}</pre>
        </>
      )}
    </section>
  );
}
