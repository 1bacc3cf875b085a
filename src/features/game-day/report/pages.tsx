// The two pages of a game day: the live one for the room, and the report afterwards.

import { createHash } from 'node:crypto';
import type { JSX } from 'preact';
import { renderToString } from 'preact-render-to-string';
import { commandLine, counted, listed, printable, timeSpan } from '../../../base/formatting.js';
import { clipped } from '../../../report/html/drawing.js';
import { htmlDocument } from '../../../report/html/frame.js';
import { HealthFindings } from '../../../report/html/health.js';
import { onlyReads } from '../../../scenario/ctl.js';
import { DayPicture } from './picture.js';
import { type DayCommand, type DayStory, faultText, queueLabel } from './story.js';
import { ctlWords, depthText, healthLines, type LiveView, leaderText, nodeText } from './view.js';

/** What was seen longer ago than this is not shown as live. */
const STALE_MS = 30_000;
const MOST_QUEUES = 12;
const MOST_EVENTS = 6;

const SCRIPT = `
const [main, lost] = [document.querySelector('main'), document.querySelector('#lost')];
let held = 0;
async function refresh() {
  try {
    const answer = await fetch('/view', { signal: AbortSignal.timeout(5000) });
    if (!answer.ok) throw new Error(answer.statusText);
    const view = await answer.text();
    // Replacing the page would drop the selection of somebody who is copying a repair.
    held = !getSelection().isCollapsed && held < 10 ? held + 1 : 0;
    if (held === 0) main.innerHTML = view;
    lost.hidden = true;
  } catch {
    lost.hidden = false;
  }
  setTimeout(refresh, 1000);
}
refresh();`;

function clockOf(ms: number): string {
  return new Date(ms).toTimeString().slice(0, 8);
}

function Command({ command, isBrief }: { command: DayCommand; isBrief: boolean }): JSX.Element {
  const { node, run, exitCode } = command;
  const ending = exitCode === null ? ' has not been seen to end' : exitCode === 0 ? '' : ` exited with ${exitCode}`;
  return (
    <>
      On {printable(node)}, <code>{clipped(commandLine(run), isBrief ? 100 : Number.POSITIVE_INFINITY)}</code>
      {ending}.
    </>
  );
}

/**
 * The last `most` faults, repairs and commands, each with the elections that followed it. A fault has its number in the
 * picture.
 */
function Events({ story, most, hasProofs }: { story: DayStory; most: number; hasProofs?: true }): JSX.Element {
  const { faults, commands, elections, date } = story;
  const all = [...faults, ...commands].sort((a, b) => a.begin - b.begin);
  if (all.length === 0) return <p class="note">No fault has been injected.</p>;
  // A command that only reads causes no election.
  const causes = all.filter((each) => !('run' in each && onlyReads(each.run)));
  return (
    <ol class="chapters">
      {all.slice(-most).map((each) => {
        const until = causes[causes.indexOf(each) + 1]?.begin ?? Number.POSITIVE_INFINITY;
        const won = elections
          .filter(({ at }) => causes.includes(each) && at >= each.begin && at < until)
          .map((won) => `${won.node} won ${queueLabel(won)} after ${timeSpan(won.at - each.begin)}`);
        const time = <time>{clockOf(Date.parse(date) + each.begin)}</time>;
        const after =
          won.length > 0 &&
          printable(` ${hasProofs || won.length < 3 ? listed(won) : counted(won.length, 'election')}.`);
        return 'run' in each ? (
          <li class="command">
            {time} <Command command={each} isBrief={!hasProofs} />
            {after}
            {hasProofs && each.output && <pre>{printable(each.output)}</pre>}
          </li>
        ) : (
          <li value={faults.indexOf(each) + 1}>
            {time} <b>{printable(faultText(story, each))}.</b>
            {after}
            {hasProofs && each.proof && <div class="note">{printable(each.proof)}</div>}
          </li>
        );
      })}
    </ol>
  );
}

export function renderDayReport(story: DayStory): string {
  const { cluster, rabbitmq, date, lanes, to } = story;
  const body = (
    <>
      <h1>Game day on {printable(cluster)}</h1>
      <p>
        {counted(lanes.length, 'node')} of RabbitMQ {printable(rabbitmq)}, for {timeSpan(to)} from{' '}
        {new Date(date).toString()}.
      </p>
      <p class="warning">
        This is a record, and it has no verdict. The lab did not count your clients' messages, so it cannot say whether
        any were lost. To have these faults judged, run the scenario that was saved with this report.
      </p>
      <DayPicture story={story} />
      <h3>What was done</h3>
      <Events story={story} most={Number.POSITIVE_INFINITY} hasProofs />
      <footer>
        Made by quorum-lab from the day's record and the brokers' logs. The nodes shared one machine, so compare these
        times with each other and not with production.
      </footer>
    </>
  );
  return htmlDocument(`Game day on ${cluster}`, ['report.css'], body);
}

function Nodes({ nodes }: LiveView): JSX.Element {
  return (
    <div class="nodes">
      {nodes.map((node) => {
        const names = [...new Set(node.connections?.filter(Boolean))].map((name) => clipped(name, 30));
        const health =
          node.state !== 'running' ? 'fail' : node.answers && node.faults.length === 0 ? 'pass' : 'inconclusive';
        return (
          <div class={`node ${health}`} id={node.node}>
            <h2>
              {node.node} <span class="state">{nodeText(node)}</span>
            </h2>
            <p class="faults">{node.faults.join(', ')}</p>
            <p>{node.connections && counted(node.connections.length, 'connection')}</p>
            <p class="note">{[...names.slice(0, 3), ...(names.length > 3 ? ['…'] : [])].join(', ')}</p>
          </div>
        );
      })}
    </div>
  );
}

/** Those without a working leader come first, and then the deepest. */
function Queues({ queues, nodes }: LiveView): JSX.Element {
  const ranked = queues.toSorted(
    (a, b) => Number(a.hasMajority) - Number(b.hasMajority) || (b.messages ?? 0) - (a.messages ?? 0),
  );
  const shown = new Set(ranked.slice(0, MOST_QUEUES));
  if (queues.length === 0)
    return (
      <p>{nodes.some(({ answers }) => answers) ? 'There is no queue yet.' : 'No node answers about its queues.'}</p>
    );
  return (
    <div>
      <table class="queues">
        <thead>
          <tr>
            <th>Queue</th>
            <th>Type</th>
            <th>Leader</th>
            <th class="n">Messages</th>
          </tr>
        </thead>
        <tbody>
          {queues
            .filter((queue) => shown.has(queue))
            .map((queue) => (
              <tr class={queue.hasMajority ? undefined : 'bad'}>
                <td>{clipped(queueLabel(queue), 48)}</td>
                <td>{queue.type}</td>
                <td>{leaderText(queue)}</td>
                <td class="n">{depthText(queue)}</td>
              </tr>
            ))}
        </tbody>
      </table>
      {queues.length > shown.size && (
        <p class="note">Not shown: {counted(queues.length - shown.size, 'more queue')}.</p>
      )}
    </div>
  );
}

function Repairs({ health, nodes, story }: LiveView): JSX.Element {
  const words = ctlWords(story.cluster, nodes);
  return (
    <div id="findings">
      {words && (
        <p class="note">
          Paste a repair's command after <code>quorum-lab {words} --</code>
        </p>
      )}
      <HealthFindings findings={health} />
    </div>
  );
}

/** The part of the live page that changes. `trouble` is why the last look failed. */
export function renderLiveView(
  view: LiveView | undefined,
  { now, trouble }: { now: number; trouble: string | undefined },
): string {
  const cause = printable(trouble ?? 'the cluster is slow to answer');
  if (!view)
    return renderToString(
      <p class="warning">{trouble ? `The cluster cannot be read: ${cause}.` : 'Looking at the cluster…'}</p>,
    );
  const isStale = trouble !== undefined || now - view.at > STALE_MS;
  return renderToString(
    <>
      <p class={isStale ? 'alert' : 'seen'}>
        {isStale
          ? `Not live: this is how things were at ${clockOf(view.at)} (${cause}).`
          : `RabbitMQ ${view.story.rabbitmq}, as seen at ${clockOf(view.at)}`}
      </p>
      <div class={isStale ? 'stale' : undefined}>
        <Nodes {...view} />
        <p id="health" class={view.isWhole ? 'pass' : view.health.length > 0 ? 'fail' : 'inconclusive'}>
          {printable(healthLines(view).join(' '))}
        </p>
        <div class="halves">
          <Queues {...view} />
          <Events story={view.story} most={MOST_EVENTS} />
        </div>
        <DayPicture story={view.story} />
        {view.health.length > 0 && <Repairs {...view} />}
      </div>
    </>,
  );
}

export function renderLivePage(cluster: string, view: string): string {
  const hash = createHash('sha256').update(SCRIPT).digest('base64');
  const body = (
    <>
      <h1>{cluster}</h1>
      <p class="alert" id="lost" hidden>
        Not live: "quorum-lab watch" no longer answers.
      </p>
      <main dangerouslySetInnerHTML={{ __html: view }} />
      <script dangerouslySetInnerHTML={{ __html: SCRIPT }} />
    </>
  );
  return htmlDocument(cluster, ['report.css', 'watch.css'], body, `; script-src 'sha256-${hash}'; connect-src 'self'`);
}
