// A suite on two clusters at a time against the same suite on one. It is long, so it is measured once.
import { join } from 'node:path';
import { lab, ratio, run, scratch, timed } from './measure.js';

const SUITE = 'resources';

/** One scenario that does not pass is no reason to throw the measurement away, but it may have changed the time. */
async function suite(count) {
  const flags = ['--jobs', count, '--json', '--out', join(scratch, `jobs-${count}`)];
  const { seconds, value } = await timed(() => lab('run', SUITE, ...flags).catch((failure) => failure));
  for (const { scenario, verdict, checks } of JSON.parse(value.stdout).runs) {
    const trouble = checks.find((check) => check.verdict === verdict);
    if (verdict !== 'pass') console.log(`With --jobs ${count}, ${scenario} did not pass: ${trouble.detail}`);
  }
  return seconds;
}

export async function jobs() {
  // The first run builds the images if need be, and is not timed.
  await run('redeclare');
  const pair = [await suite('2'), await suite('1')];
  return [ratio(`${SUITE} with --jobs 2 / without`, [pair], 's', 'at most 0.8', (r) => r <= 0.8)];
}
