// Writes a made-up history: three publishers and a consumer on one quorum queue, whose leader is killed halfway.
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { FORMAT } from '../dist/history/events.js';
import { HistoryWriter } from '../dist/history/writer.js';
import { parseScenario } from '../dist/scenario/parse.js';

const SCENARIO = `
queues: { orders: { type: quorum } }
steps:
  - publish: { to: orders, rate: 9000, via: [n2, n3, n4] }
  - consume: { from: orders, via: n2 }
  - kill: n1
cluster: { nodes: 4 }
`;
/** A message is confirmed and delivered while this many later ones are sent. */
const IN_FLIGHT = 300;

export function writeHistory(dir, events) {
  mkdirSync(dir);
  const failure = (error) => {
    throw error;
  };
  const writer = new HistoryWriter(join(dir, 'history.jsonl'), { event() {}, failure });
  const add = (type, fields) => writer.record({ type, ...fields });
  const step = (number, during) => {
    add('step', { step: number });
    during();
    add('stepDone', { step: number });
  };
  const scenario = parseScenario(SCENARIO, 'long.yaml');
  add('start', {
    format: FORMAT,
    date: new Date().toISOString(),
    seed: 1,
    scenario,
    environment: { rabbitmq: '4.2.5' },
  });
  add('declared', { queue: 'orders', queueType: 'quorum', leader: 'n1', members: ['n1', 'n2', 'n3'] });
  step(1, () => {
    for (const client of [1, 2, 3]) {
      add('publisher', { client, step: 1, queues: ['orders'], via: `n${client + 1}`, everyMs: 1 / 3 });
      add('connected', { client, node: `n${client + 1}` });
    }
  });
  step(2, () => {
    add('consumer', { client: 4, step: 2, queue: 'orders', via: 'n2' });
    for (const type of ['connected', 'subscribed']) add(type, { client: 4, node: 'n2' });
  });
  const messages = Math.ceil(events / 3);
  const nth = (index) => ({
    client: (index % 3) + 1,
    seq: Math.floor(index / 3),
    sum: Math.imul(index, 2654435761) >>> 0,
  });
  for (let index = 0; index < messages + IN_FLIGHT; index++) {
    if (index === Math.floor(messages / 2)) {
      step(3, () => {
        for (const type of ['begin', 'effect']) add(type, { step: 3, fault: 'kill', nodes: ['n1'], proof: 'made up' });
      });
    }
    if (index < messages) {
      const { client, seq, sum } = nth(index);
      writer.record({ type: 'sent', client, seq, node: `n${client + 1}`, sum });
    }
    if (index < IN_FLIGHT) continue;
    const { client, seq, sum } = nth(index - IN_FLIGHT);
    writer.record({ type: 'confirmed', client, seq });
    writer.record({ type: 'delivered', client: 4, id: `${client}.${seq}`, sum, redelivered: false, reply: 'ack' });
  }
  add('ending');
  const nodes = [1, 2, 3].map((n) => ({ name: `n${n}`, erlangName: `rabbit@n${n}`, state: 'running' }));
  const look = { asked: 0, clusters: [{ nodes, groups: [], disputes: [], leftovers: [], links: [] }] };
  add('examined', look);
  for (const client of [1, 2, 3, 4]) add('stopped', { client });
  add('drained', { queue: 'orders', state: 'present' });
  add('examined', { ...look, isDrained: true });
  writer.close({ how: 'finished' });
}
