// Declaring many quorum queues, against the broker's own import of them. Each side has a fresh cluster of three.
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { examiningSeconds, ratio, run, scenarioFile, timed, withStandingCluster } from './measure.js';

const QUEUES = Number(process.env.QUEUES ?? 2000);
/** The most that one key of a scenario's `queues` may have. */
const MOST_COPIES = 1000;

async function byImport({ nodes: [{ management }] }) {
  const queues = Array.from({ length: QUEUES }, (_, index) => ({
    vhost: '/',
    name: `orders-${index}`,
    durable: true,
    auto_delete: false,
    arguments: { 'x-queue-type': 'quorum' },
  }));
  // The broker answers only when it has them all, and `fetch` would give up after five minutes.
  const options = { method: 'POST', headers: { 'content-type': 'application/json' }, agent: false };
  const post = () => request(new URL('/api/definitions', management), options).end(JSON.stringify({ queues }));
  const {
    seconds,
    value: [response],
  } = await timed(() => once(post(), 'response'));
  const answer = await text(response);
  if (response.statusCode >= 300) throw new Error(`the import was refused with ${response.statusCode}: ${answer}`);
  return seconds;
}

/** The lab's time includes its wait until every queue has a leader and all its members, which an import does not make. */
async function byLab() {
  const [queues, outcome] = [{}, {}];
  for (let first = 0; first < QUEUES; first += MOST_COPIES) {
    queues[`from${first}`] = { type: 'quorum', node: 'n1', copies: Math.min(MOST_COPIES, QUEUES - first) };
    // A queue with no confirmed message would make the run inconclusive.
    outcome[`from${first}`] = { lost: 'any' };
  }
  const file = scenarioFile('many', { queues, steps: [{ expect: { cluster: 'whole', within: '3m' } }], outcome });
  const { progress, result } = await run(file);
  const [from, to] = ['Declaring', 'Step 1/'].map((phase) => new RegExp(`([\\d.]+) s {2}${phase}`).exec(progress)[1]);
  return { declaring: to - from, examining: examiningSeconds(result) };
}

export async function declaring() {
  const { declaring, examining } = await byLab();
  const pair = [declaring, await withStandingCluster(byImport)];
  return [
    ratio(`declaring ${QUEUES} quorum queues / importing them`, [pair], 's', 'at most 1.5', (r) => r <= 1.5),
    ratio(
      'the check health with them / 10 s for each 1,000',
      [[examining, QUEUES / 100]],
      's',
      'under 1',
      (r) => r < 1,
    ),
  ];
}
