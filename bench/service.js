// The default run of `try` on a sound service, against its own boots and holds. It is long, so it is measured once.
import { join } from 'node:path';
import { floorOf } from './floor.js';
import { here, lab, ratio, scratch, timed } from './measure.js';

export async function service() {
  const command = [process.execPath, here('../examples/services/amqplib-safe.js')];
  const trying = () => lab('try', '--json', '--out', join(scratch, 'service'), '--', ...command);
  const { seconds, value } = await timed(trying);
  const [result] = JSON.parse(value.stdout).runs;
  const began = (phase) => Number(new RegExp(`^ *([\\d.]+) s {2}${phase}`, 'm').exec(value.stderr)[1]);
  if (value.stderr.match(/ s {2}Starting \d+ nodes/g).length > 1) throw new Error('the run formed a second cluster');
  const { byEvents } = floorOf(result, began('Watching which queues') - began('Starting \\d+ nodes'));
  return [
    ratio('try on a sound service / its boots and holds', [[seconds, byEvents]], 's', 'at most 1.25', (r) => r <= 1.25),
    ratio('the same / four minutes', [[seconds, 240]], 's', 'under 1', (r) => r < 1),
  ];
}
