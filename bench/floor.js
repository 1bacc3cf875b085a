// The time that a run would take if the lab itself took none.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { milliseconds } from '../dist/scenario/duration.js';
import { nodeNames } from '../dist/scenario/schema.js';
import { eventsOf } from './measure.js';

const sum = (values) => values.reduce((all, value) => all + value, 0);

/** The waits that the scenario itself asks for, in seconds. */
function holdsIn({ steps }) {
  return sum(steps.flatMap((step) => step.sleep ?? step.expect?.for ?? []).map(milliseconds)) / 1000;
}

/** From each `start` until the last of its nodes serves, in seconds. */
function rebootsIn(events) {
  const starts = events.filter(({ type, fault }) => type === 'begin' && fault === 'start');
  const readyAfter = (t, name) => events.find((each) => each.type === 'ready' && each.node === name && each.t > t).t;
  return sum(starts.map(({ t, nodes }) => Math.max(...nodes.map((name) => readyAfter(t, name))) - t)) / 1000;
}

/** The slowest node's first boot, its second and so on, each by the broker's own stopwatch, in seconds. */
function loggedBoots(dir, nodes) {
  const logs = nodeNames(nodes).map((node) => readFileSync(join(dir, `${node}.log`), 'utf8'));
  const times = logs.map((log) => [...log.matchAll(/Time to start RabbitMQ: (\d+) ms/g)].map(([, ms]) => ms / 1000));
  const longest = times.toSorted((a, b) => b.length - a.length)[0];
  if (longest.length === 0) throw new Error(`no log in ${dir} says how long its broker took to start`);
  return sum(longest.map((_, boot) => Math.max(...times.map((each) => each[boot] ?? 0))));
}

/**
 * `byEvents` counts a boot from asking for the containers until the nodes serve. `byLogs` counts only what the brokers
 * timed, so it leaves Docker's and Compose's share to the lab.
 */
export function floorOf(result, formingSeconds) {
  const events = eventsOf(result);
  const { scenario } = events[0];
  return {
    byEvents: formingSeconds + rebootsIn(events) + holdsIn(scenario),
    byLogs: loggedBoots(result.dir, scenario.cluster.nodes) + holdsIn(scenario),
  };
}
