// Taps a bare publisher, and prints what it holds after each tenth of the confirms. It needs --expose-gc.
import { execa } from 'execa';
import { Identities } from '../dist/clients/identity.js';
import { Shapes } from '../dist/clients/shapes.js';
import { openTap } from '../dist/clients/tap.js';
import { here } from './measure.js';

const COUNT = 300_000;
const url = new URL(process.argv[2]);
let confirmed = 0;
function hear(_, { kind }) {
  if (kind !== 'answered' || ++confirmed % (COUNT / 10) !== 0) return;
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  console.log((heapUsed + arrayBuffers) / 1e6);
}
const tap = await openTap([{ name: 'n1', host: url.hostname, port: Number(url.port) }], {
  identities: new Identities(),
  shapes: new Shapes(() => {}),
  hear,
});
url.port = String(tap.endpoints[0].port);
await execa(process.execPath, [here('bare-publisher.js'), url.href, String(COUNT)]);
await tap.close();
