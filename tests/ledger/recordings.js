// A history of each fault, with the services' ledgers. `node scripts/ledger.js` records them again.
import { readFileSync, writeFileSync } from 'node:fs';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';

const fileOf = (name) => new URL(`../fixtures/ledger/${name}.br`, import.meta.url);

/** Fractions of a millisecond and checksums would be most of the file. A checksum only has to equal those that it did. */
export function shortened(history) {
  const [prefixes, sums] = [new Map(), new Map()];
  const shorten = (event) => {
    if (event.type === 'publisher') prefixes.set(event.client, event.idPrefix);
    if (!['sent', 'delivered', 'wire'].includes(event.type) || event.sum === undefined) return event;
    const id = event.id ?? prefixes.get(event.client) + String(event.seq).padStart(7, '0');
    sums.set(id, [...new Set([...(sums.get(id) ?? []), event.sum])]);
    return { ...event, sum: sums.get(id).indexOf(event.sum) };
  };
  const events = history
    .trimEnd()
    .split('\n')
    .map((line) => shorten(JSON.parse(line)));
  return events.map((event) => `${JSON.stringify({ ...event, t: Math.ceil(event.t) })}\n`).join('');
}

export function keep(fault, history, ledgers) {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 };
  writeFileSync(fileOf(`${fault}.history.jsonl`), brotliCompressSync(history, { params }));
  writeFileSync(fileOf(`${fault}.ledgers.json`), brotliCompressSync(JSON.stringify(ledgers), { params }));
}

export function recording(fault) {
  const read = (name) => brotliDecompressSync(readFileSync(fileOf(`${fault}.${name}`))).toString();
  return { history: read('history.jsonl'), ledgers: JSON.parse(read('ledgers.json')) };
}
