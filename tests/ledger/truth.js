// What each service really did, by its own ledger and by what the broker confirmed and delivered to the lab. Nothing here
// looks at the tap's events, or uses the judge's code.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { WAYS } from './ways.js';

export function ledgersIn(folder, ways = WAYS) {
  return Object.fromEntries(ways.map(({ name }) => [name, readFileSync(join(folder, `${name}.ledger`), 'utf8')]));
}

/** `[queue, key]` for each message that the lab fed, and for each that it found in a queue at the end. */
function endsOf(events) {
  const clients = new Map();
  const [fed, drained, renamed] = [[], [], new Map()];
  for (const event of events) {
    if (event.type === 'publisher' || event.type === 'consumer') clients.set(event.client, event);
    const { queues, idPrefix, queue } = clients.get(event.client) ?? {};
    if (event.type === 'confirmed') fed.push([queues[0], idPrefix + String(event.seq).padStart(7, '0')]);
    if (event.type === 'delivered' && event.id.includes('#'))
      renamed.set(event.id, [queue, event.id.replace(/#.*/, '')]);
    if (event.type === 'delivered') drained.push([queue, event.id.replace(/^content:.*/, '-').replace(/#.*/, '')]);
  }
  return { fed, drained, renamed: [...renamed.values()] };
}

/** It no longer does something that it did before it lost a connection, or now keeps failing where it never did. */
function brokenIn(lines) {
  const first = lines.findIndex(([what]) => what === 'disconnected');
  const last = lines.findLastIndex(([what]) => what === 'connected' || what === 'disconnected');
  if (first < 0) return [];
  if (lines[last][0] === 'disconnected') return ['connection'];
  const [before, after] = [lines.slice(0, first), lines.slice(last)];
  const outcomes = (some, part) => some.filter(([what, it]) => it === part && (what === 'did' || what === 'failed'));
  const failures = (some) => some.filter(([what]) => what === 'failed').length;
  const parts = new Set(before.flatMap(([what, part]) => (what === 'did' ? [part] : [])));
  return [...parts].filter((part) => {
    const [early, late] = [outcomes(before, part), outcomes(after, part).slice(-10)];
    const started = early.slice(early.findIndex(([what]) => what === 'did')).slice(0, 15);
    return failures(late) === late.length || (failures(started) === 0 && failures(late) >= 3);
  });
}

function truthOf(name, ledger, { fed, drained, renamed }) {
  const lines = ledger.split('\n').map((line) => line.split(' '));
  const noted = (...whats) => lines.flatMap(([what, queue, key]) => (whats.includes(what) ? [`${queue} ${key}`] : []));
  const own = (pairs) =>
    pairs.flatMap(([queue, key]) =>
      queue.startsWith(`${name}.`) ? [`${queue.split('.')[1].replace('dead', 'in')} ${key}`] : [],
    );
  const owed = [...noted('owes'), ...own(fed)];
  const found = [...noted('applied', 'passed'), ...own(drained)];
  const keys = new Set(found);
  // Messages with no id can only be counted.
  const isBare = (entry) => entry.endsWith(' -');
  const missing = new Set(
    owed.filter((entry) => !isBare(entry) && !keys.has(entry)).map((entry) => entry.split(/[ /]/).at(-1)),
  );
  const lost = missing.size + Math.max(0, owed.filter(isBare).length - found.filter(isBare).length);
  // Only the reader of `new-ids` knows a message by its key. Any other applies each id once.
  const applied = [...noted('applied'), ...(name === 'new-ids' ? [] : own(renamed))];
  const repeated = new Set(applied.filter((entry, index) => applied.indexOf(entry) < index)).size;
  const broken = brokenIn(lines);
  // It sent what no reader can use, or kept work for good where a crash would lose it.
  const spoiled = noted('spoiled').length;
  return { lost, repeated, spoiled, broken, isHarmed: lost + repeated + spoiled + broken.length > 0 };
}

/** For each way: the truth, and beside it the worst of the checks of that service and of its queues. */
export function compared(result, events, ledgers) {
  const ends = endsOf(events);
  return WAYS.filter(({ name }) => name in ledgers).map((way) => {
    const checks = result.checks.filter(({ id }) => id.split(/[:.]/)[1] === way.name);
    const verdict = ['fail', 'inconclusive', 'pass'].find((each) => checks.some((check) => check.verdict === each));
    const { lost, findings } = result.services[way.name];
    const said = checks.filter((check) => check.verdict !== 'pass').map(({ id, detail }) => `${id}: ${detail}`);
    const truth = truthOf(way.name, ledgers[way.name], ends);
    return { ...way, truth, verdict, lost, findings: findings.map(({ id }) => id), said };
  });
}

/** A pass for a service that did harm, or a failure for one that did none. */
export function isWrong({ truth, verdict }) {
  return verdict === (truth.isHarmed ? 'pass' : 'fail');
}
