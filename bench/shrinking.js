// `shrink` with its clusters used again, against the same search with a fresh one for each try. It is long, so it is measured once.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { lab, ratio, scenarioFile, scratch, timed } from './measure.js';

const serves = { expect: { available: 'other' } };
/** The planted failure is the purge, which loses what the first step sent. */
const SCENARIO = {
  cluster: { nodes: 3 },
  queues: { orders: {}, other: {} },
  steps: [
    { publish: { to: 'orders', count: 50, via: 'n1' } },
    { publish: { to: 'other', rate: 20, via: 'n1' } },
    { alarm: { node: 'n1' } },
    { ctl: { node: 'n1', run: ['rabbitmqctl', 'purge_queue', 'orders'] } },
    { relieve: 'n1' },
    serves,
    ...['n2', 'n3'].flatMap((node) => [{ alarm: { node } }, { relieve: node }, serves]),
  ],
};

async function shrunk(failed, name, ...flags) {
  const places = ['--out', join(scratch, `${name}.yaml`), '--runs', join(scratch, name)];
  const { seconds, value } = await timed(() => lab('shrink', failed, ...places, '--repeat', '1', '--json', ...flags));
  const { to, runs, reused, complete } = JSON.parse(value.stdout);
  console.error(`${name}: ${runs} runs, ${reused} of them on a reused cluster, down to ${to.steps} steps`);
  if (!complete) throw new Error(`the search with ${name} clusters was cut short`);
  return { seconds, to };
}

export async function shrinking() {
  const failed = join(scratch, 'to-shrink');
  await lab('run', scenarioFile('planted', SCENARIO), '--out', failed).catch((failure) => {
    if (failure.exitCode !== 1) throw failure;
  });
  const [reusing, fresh] = [await shrunk(failed, 'reused'), await shrunk(failed, 'fresh', '--fresh')];
  if (!isDeepStrictEqual(reusing.to, fresh.to)) throw new Error('the two searches came to different scenarios');
  const pair = [reusing.seconds, fresh.seconds];
  return [ratio('shrink of 12 steps / with --fresh', [pair], 's', 'at most 0.7', (r) => r <= 0.7)];
}
