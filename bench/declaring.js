// Declaring many quorum queues, against the broker's own import of them. Each side has a fresh cluster of three.
import { ratio, run, scenarioFile, timed, withStandingCluster } from './measure.js';

const QUEUES = Number(process.env.QUEUES ?? 2000);

async function byImport({ nodes: [{ management }] }) {
  const { origin, username, password } = new URL(management);
  const queues = Array.from({ length: QUEUES }, (_, index) => ({
    vhost: '/',
    name: `orders-${index}`,
    durable: true,
    auto_delete: false,
    arguments: { 'x-queue-type': 'quorum' },
  }));
  const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}`, 'content-type': 'application/json' };
  const { seconds, value } = await timed(() =>
    fetch(`${origin}/api/definitions`, { method: 'POST', headers, body: JSON.stringify({ queues }) }),
  );
  if (!value.ok) throw new Error(`the import was refused: ${await value.text()}`);
  return seconds;
}

/** The lab's time includes its wait until every queue has a leader and all its members, which an import does not make. */
async function byLab() {
  const file = scenarioFile('many', {
    queues: { orders: { type: 'quorum', node: 'n1', copies: QUEUES } },
    steps: [{ expect: { cluster: 'whole' } }],
    outcome: { orders: { lost: 'any' } },
  });
  const { progress } = await run(file);
  const [from, to] = ['Declaring', 'Step 1/'].map((phase) => new RegExp(`([\\d.]+) s {2}${phase}`).exec(progress)[1]);
  return to - from;
}

export async function declaring() {
  const pair = [await byLab(), await withStandingCluster(byImport)];
  return [ratio(`declaring ${QUEUES} quorum queues / importing them`, [pair], 's', 'at most 1.5', (r) => r <= 1.5)];
}
