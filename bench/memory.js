// What the lab holds late in a long run, and late in a long outage, against early in each.
import { join } from 'node:path';
import { execa } from 'execa';
import { here, ratio, scenarioFile, scratch } from './measure.js';

const RATE = 2000;

export async function memory() {
  const file = scenarioFile('long', {
    queues: { orders: { type: 'quorum' } },
    steps: [
      { publish: { to: 'orders', rate: RATE } },
      { consume: { from: 'orders' } },
      { sleep: '2m' },
      { kill: ['n2', 'n3'] },
      { sleep: '2m' },
    ],
  });
  const node = ['--expose-gc', '--import', here('live-memory.js'), here('../dist/cli/bin.js')];
  const { stderr } = await execa(process.execPath, [...node, 'run', file, '--out', join(scratch, 'long')]);
  return [
    ['run', 'Step 3/5', 'Step 4/5'],
    ['outage', 'Step 5/5', undefined],
  ].map(([what, from, to]) => {
    const during = stderr.slice(stderr.indexOf(from), to ? stderr.indexOf(to) : stderr.lastIndexOf(from));
    const held = [...during.matchAll(/^holding (\d+)$/gm)].map(([, bytes]) => bytes / 1e6);
    const pair = [held.at(-1), held[Math.floor(held.length / 10)]];
    return ratio(`memory at the end of a long ${what} / a tenth in`, [pair], 'MB', 'at most 1.1', (r) => r <= 1.1);
  });
}
