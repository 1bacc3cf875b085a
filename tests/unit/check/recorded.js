// Histories that were recorded on real brokers, each beside what the judge must make of it.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { brotliDecompressSync } from 'node:zlib';

const FOLDER = fileURLToPath(new URL('../../fixtures/histories', import.meta.url));
const PACKED = '.jsonl.br';

export const packedFile = (name) => join(FOLDER, `${name}${PACKED}`);
export const expectedFile = (name) => join(FOLDER, `${name}.json`);

export function recordedNames() {
  return readdirSync(FOLDER)
    .filter((file) => file.endsWith(PACKED))
    .map((file) => file.slice(0, -PACKED.length))
    .sort();
}

/** Makes a run folder of `dir`. */
export function unpack(name, dir) {
  writeFileSync(join(dir, 'history.jsonl'), brotliDecompressSync(readFileSync(packedFile(name))));
  return dir;
}

const mapValues = (object, map) => Object.fromEntries(Object.entries(object).map(([key, each]) => [key, map(each)]));

/** What a result says, without its prose, so that rewording a message changes nothing here. */
export function factsOf({ verdict, checks, queues, stalls, elections, services, alerts }) {
  return {
    verdict,
    checks: checks.map((check) => `${check.id}: ${check.verdict}`),
    queues: mapValues(queues, ({ losses, ...account }) => ({
      ...account,
      losses: losses.map(({ cause, count }) => `${cause}: ${count}`),
    })),
    stalls: stalls.map(
      ({ step, queue, via, ms, ended }) => `step ${step}, ${queue} via ${via ?? 'any'}: ${ended ? '' : '>'}${ms} ms`,
    ),
    elections: elections.map(({ queue, from, to, toTerm }) => `${queue}: ${from} to ${to} in term ${toTerm}`),
    ...(services && {
      services: mapValues(services, ({ findings, ...figures }) => ({
        ...figures,
        findings: findings.map(({ id }) => id),
      })),
    }),
    ...(alerts && {
      alerts: alerts.faults.map(({ step, seen, alerts }) => ({ step, seen, alerts: alerts.map(({ name }) => name) })),
    }),
  };
}
