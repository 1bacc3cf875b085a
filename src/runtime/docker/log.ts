import { createInterface } from 'node:readline';
import { PassThrough, type Readable } from 'node:stream';
import type Docker from 'dockerode';
import type { LogStream } from '../runtime.js';
import { dockerCall } from './engine.js';

export async function readLog(
  container: Docker.Container,
  { since, follow }: { since: number | 'now'; follow: boolean },
  onLine: (line: string) => void,
): Promise<LogStream> {
  const options = {
    stdout: true,
    stderr: true,
    ...(since === 'now' ? { tail: 0 } : { since: Math.max(0, since - 1) / 1000 }),
  };
  const source = follow
    ? ((await dockerCall('read a log', container.logs({ ...options, follow: true }))) as Readable)
    : new PassThrough().end(await dockerCall('read a log', container.logs({ ...options, follow: false })));
  const merged = new PassThrough();
  container.modem.demuxStream(source, merged, merged);
  source.on('error', () => {}).on('close', () => merged.end());
  const lines = createInterface({ input: merged }).on('line', onLine);
  return { ended: new Promise((resolve) => lines.on('close', resolve)), stop: () => source.destroy() };
}
