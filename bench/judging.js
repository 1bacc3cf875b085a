// Judging a long history again. It needs no Docker, and 1 GB of temporary disk.
import { join } from 'node:path';
import { execa } from 'execa';
import { writeHistory } from './history.js';
import { here, ROUNDS, ratio, scratch, timed } from './measure.js';

export async function judging() {
  const [long, short] = [10e6, 1e6].map((events) => {
    const dir = join(scratch, `history-${events}`);
    writeHistory(dir, events);
    return dir;
  });
  const check = (dir) =>
    timed(() => execa(process.execPath, ['--import', here('usage.js'), here('../dist/cli/bin.js'), 'check', dir]));
  const [parsing, scaling, memory] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    const bare = await timed(() => execa(process.execPath, [here('bare-reader.js'), join(long, 'history.jsonl')]));
    const [ofLong, ofShort] = [await check(long), await check(short)];
    parsing.push([ofLong.seconds, bare.seconds]);
    scaling.push([ofLong.seconds, ofShort.seconds]);
    memory.push([JSON.parse(ofLong.value.stderr).megabytes, 512]);
  }
  return [
    ratio('judging 10 million events / parsing them', parsing, 's', 'at most 2', (r) => r <= 2),
    ratio('its peak memory / the limit', memory, 'MB', 'under 1', (r) => r < 1),
    ratio('judging 10 million events / 1 million', scaling, 's', 'at most 11', (r) => r <= 11),
  ];
}
