// Load this after set-up.js, which compiles the lab.
import { crc32 } from 'node:zlib';
import { sealOf } from '../dist/history/seal.js';

/** The folders of a path that may be on the machine that recorded the run. */
const LOCAL_FOLDERS = /(?<![\w./-])(file:\/\/)?\/(home|Users|root|tmp|work|private)\/([\w.@+-]+\/)*/g;

/** The same history without this machine's folders, and so with a new checksum. */
export function portable(text) {
  const lines = text.replaceAll(LOCAL_FOLDERS, '/lab/').trimEnd().split('\n');
  const end = JSON.parse(lines.at(-1));
  if (end.type !== 'end') return `${lines.join('\n')}\n`;
  const before = `${lines.slice(0, -1).join('\n')}\n`;
  return `${before}${JSON.stringify({ ...end, sum: sealOf(crc32(before), end) })}\n`;
}
