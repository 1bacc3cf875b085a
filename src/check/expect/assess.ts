import { type Expectation, type ExpectationKind, type ExpectationOf, kindOf } from '../../scenario/expectations.js';
import { alert } from './alert.js';
import type { Assessment } from './assessment.js';
import { available } from './available.js';
import { closed } from './closed.js';
import { cluster, healthChecks } from './cluster.js';
import type { Context } from './context.js';
import { defined, unchanged } from './defined.js';
import { newLeader, sameLeader } from './leader.js';
import { caughtUp, depth, members, onDisk, presence, redeclare } from './readings.js';
import { shutOut } from './shut-out.js';
import { unavailable } from './unavailable.js';
import { finding } from './whole.js';
import { working } from './working.js';

/** An expectation makes one check for each key of `queues` that it names, or a single one if it names none. */
export interface Subject {
  readonly id: string;
  /** One for each copy of the queue. */
  assess(context: Context): Assessment[];
}

type Assessor<Kind extends ExpectationKind> = (it: ExpectationOf<Kind>) => Subject[];

function perQueue<Kind extends ExpectationKind>(
  kind: Kind,
  judge: (queue: string, it: ExpectationOf<Kind>, context: Context) => Assessment,
): Assessor<Kind> {
  return (it) =>
    [(it as Record<string, unknown>)[kind] as string | string[]].flat().map((key) => ({
      id: `${kind}:${key}`,
      assess: (context) => context.record.labels.select(key).map(({ label }) => judge(label, it, context)),
    }));
}

const ASSESSORS: { [Kind in ExpectationKind]: Assessor<Kind> } = {
  newLeader: perQueue('newLeader', newLeader),
  sameLeader: perQueue('sameLeader', sameLeader),
  available: perQueue('available', available),
  unavailable: perQueue('unavailable', unavailable),
  shutOut: perQueue('shutOut', shutOut),
  depth: perQueue('depth', depth),
  members: perQueue('members', members),
  caughtUp: perQueue('caughtUp', caughtUp),
  onDisk: perQueue('onDisk', onDisk),
  redeclare: perQueue('redeclare', redeclare),
  working: (it) => [{ id: `working:${it.working}`, assess: (context) => [working(it, context)] }],
  closed: (it) => [{ id: `closed:${it.closed}`, assess: (context) => [closed(it, context)] }],
  alert: (it) => [{ id: `alert:${it.alert}`, assess: (context) => [alert(it, context)] }],
  cluster: (it) => [{ id: 'cluster', assess: (context) => [cluster(it, context)] }],
  finding: (it) => [{ id: `finding:${it.finding}`, assess: (context) => [finding(it, context)] }],
  health: (it) => [{ id: 'health', assess: (context) => [healthChecks(it, context)] }],
  defined: (it) => [{ id: 'defined', assess: (context) => [defined(it, context)] }],
  unchanged: (it) => [{ id: 'unchanged', assess: (context) => [unchanged(it, context)] }],
  exists: (it) => [{ id: 'exists', assess: (context) => [presence(it.exists, true, it.within, context)] }],
  absent: (it) => [{ id: 'absent', assess: (context) => [presence(it.absent, false, it.within, context)] }],
};

export function subjectsOf(expectation: Expectation): Subject[] {
  return (ASSESSORS[kindOf(expectation)] as (it: Expectation) => Subject[])(expectation);
}
