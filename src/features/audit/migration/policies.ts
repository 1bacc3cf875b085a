// Takes mirroring out of the policies, and changes nothing else that any queue gets from them.
import { isDeepStrictEqual } from 'node:util';
import type { FieldTable } from '../../../base/field-table.js';
import { grouped } from '../../../base/grouped.js';
import type { Broker } from '../../../definitions/model/broker.js';
import { isMirroring, keyOf } from '../../../definitions/model/keys.js';
import { type ActivePolicy, type Match, match, reaches, without } from '../../../definitions/model/policies.js';
import type { ResolvedQueue } from '../../../definitions/model/queue.js';
import type { WrittenPolicy } from '../../../definitions/read/definitions.js';
import { isFrom } from '../../../rabbitmq/versions.js';
import { patternsFor } from '../rehearsal/policies.js';
import { type Command, command, operands } from './runbook.js';
import { canBeWritten, type SortedQueue } from './sort.js';

/** A policy cannot be empty. This key suits every type of queue, and says what is so anyway from 4.0 on. */
export const NEUTRAL: FieldTable = { 'queue-version': 2 };

export interface PolicyChanges {
  /** All that there are afterwards. */
  readonly policies: readonly WrittenPolicy[];
  /** The new ones come first, so that no queue is ever under a policy that is not meant for it. */
  readonly set: readonly WrittenPolicy[];
  readonly cleared: readonly WrittenPolicy[];
}

/** Each of these is gone or ignored in 4.x, and would keep the whole policy from applying to a quorum queue. */
function modernised(definition: FieldTable): FieldTable {
  const isOutdated = (key: string): boolean =>
    isMirroring(key) ||
    ['queue-mode', 'queue-master-locator'].includes(key) ||
    (key === 'queue-version' && definition[key] === 1);
  return without(definition, isOutdated);
}

function isForQueues(policy: WrittenPolicy): boolean {
  return (['classic', 'quorum', 'stream'] as const).some((type) => reaches(policy, type));
}

/** Whether the correction leaves none of its keys. */
export function isEmptied({ definition }: WrittenPolicy): boolean {
  return Object.keys(modernised(definition)).length === 0;
}

export function freeName(wanted: string, isTaken: (name: string) => boolean): string {
  let name = wanted;
  for (let count = 2; isTaken(name); count++) name = `${wanted}-${count}`;
  return name;
}

/**
 * Whether the key gives way to the classic queue's argument, and would beat it on a quorum queue. That is so for
 * "overflow", and for "expires" before 4.0. Both types resolve every other key alike.
 */
function isOverruled(key: string, value: unknown, { arguments: args }: ResolvedQueue): boolean {
  const argument = args[`x-${key}`];
  if (argument === undefined) return false;
  return key === 'overflow' ? value !== argument : key === 'expires' && Number(value) > Number(argument);
}

/** The policies that the broker may take in place of the one that matched, since they have its priority. */
export function tiedWith({ policy, losers }: Match): ActivePolicy[] {
  return losers.filter(({ priority }) => priority === policy?.priority);
}

/**
 * Only one policy applies to a queue, so changing or clearing one can put the queue under another. So can a new type,
 * or a new version. `versions` are the first and the last on which the corrected policies are in force.
 */
function pinsFor(
  rivals: readonly ActivePolicy[],
  kept: readonly ActivePolicy[],
  queues: readonly SortedQueue[],
  versions: readonly [string, string],
): WrittenPolicy[] {
  const { vhost, isOperator, priority } = rivals[0] as ActivePolicy;
  const [, version] = versions;
  const displaced = queues.flatMap(({ queue, moves }) => {
    const today = isOperator ? queue.operatorPolicy : queue.policy;
    const type = moves ? 'quorum' : queue.type;
    const had = without(
      modernised(today.policy?.definition ?? {}),
      (key) =>
        !keyOf(key, version)?.policy?.includes(type) ||
        (moves && isOverruled(key, today.policy?.definition[key], queue)),
    );
    const mayGet = versions.flatMap((each) => {
      const after = match(kept, queue.name, type, each);
      const newlyTied = tiedWith(after).filter(({ name }) => !tiedWith(today).some((old) => old.name === name));
      return [after.policy, ...newlyTied].map((policy) => policy?.definition ?? {});
    });
    // What a team has set for its quorum queues alone is meant for the new ones too, and the runbook names it.
    const bearing = (table: FieldTable): FieldTable =>
      without(table, (key) => key in NEUTRAL || !keyOf(key, version)?.policy?.includes(queue.type));
    const gains = (table: FieldTable): FieldTable => without(table, (key) => key in bearing(table) || key in NEUTRAL);
    const isSame = mayGet.every(
      (gets) =>
        isDeepStrictEqual(bearing(had), bearing(gets)) && isDeepStrictEqual(gains(gets), gains(mayGet[0] ?? {})),
    );
    return isSame || !canBeWritten(queue.name) ? [] : [{ name: queue.name, had }];
  });
  const taken = new Set(rivals.map(({ name }) => name));
  return [...grouped(displaced, ({ had }) => JSON.stringify(had)).values()].flatMap((alike) => {
    const had = alike[0]?.had ?? {};
    const names = alike.map(({ name }) => name);
    return patternsFor(names, version).map((pattern) => {
      const name = freeName('as-before-migration', (each) => taken.has(each));
      taken.add(name);
      const definition = Object.keys(had).length > 0 ? had : NEUTRAL;
      return { vhost, name, isOperator, pattern, applyTo: 'queues', priority: priority + 1, definition };
    });
  });
}

/** A policy that is not `isFit` is cleared by the caller, so no queue can keep its settings through it. */
export function correctPolicies(
  from: Broker,
  sorted: readonly SortedQueue[],
  version: string,
  isFit: (policy: WrittenPolicy) => boolean,
): PolicyChanges {
  const first = isFrom(from.version, '3.13') ? from.version : '3.13';
  const queuesIn = grouped(sorted, ({ queue }) => queue.vhost);
  const changes = [...grouped(from.policies, ({ vhost, isOperator }) => `${isOperator}${vhost}`).values()].map(
    (rivals): PolicyChanges => {
      const kept = rivals.flatMap((policy): ActivePolicy[] => {
        const definition = modernised(policy.definition);
        if (isDeepStrictEqual(definition, policy.definition)) return [policy];
        if (Object.keys(definition).length > 0) return [{ ...policy, definition }];
        // No export has the exclusive queues or those of tomorrow, so the names that match today decide nothing.
        const covered = rivals.filter((each) => each.priority <= policy.priority && !isEmptied(each));
        const hasUnread = from.hits.some(({ id, vhost }) => id === 'not-audited' && vhost === policy.vhost);
        // Such a key has kept it off quorum queues and streams, so the placeholder must stay off them too.
        const isClassicOnly = Object.keys(policy.definition).some((key) => key !== 'queue-version');
        const reachesQueues = isClassicOnly ? (each: WrittenPolicy): boolean => reaches(each, 'classic') : isForQueues;
        const hidesQueues = reachesQueues(policy) && (hasUnread || covered.some(reachesQueues));
        if (hidesQueues && !isClassicOnly) return [{ ...policy, definition: NEUTRAL }];
        const isForExchanges = (each: ActivePolicy): boolean =>
          reaches(each, 'exchange') && Object.keys(each.definition).some((key) => /^(alternate|federation)-/.test(key));
        const hidesExchanges =
          !policy.isOperator && reaches(policy, 'exchange') && (hasUnread || covered.some(isForExchanges));
        const second = freeName(`${policy.name}-exchanges`, (name) => rivals.some((each) => each.name === name));
        return [...(hidesQueues ? ['classic_queues'] : []), ...(hidesExchanges ? ['exchanges'] : [])]
          .map((applyTo, index) => ({
            ...policy,
            name: index === 0 ? policy.name : second,
            applyTo,
            definition: NEUTRAL,
          }))
          .reverse();
      });
      const pins = pinsFor(rivals, kept.filter(isFit), queuesIn.get(rivals[0]?.vhost ?? '') ?? [], [first, version]);
      return {
        policies: [...pins, ...kept],
        set: [...pins, ...kept.filter((policy) => !rivals.includes(policy))],
        cleared: rivals.filter(({ name }) => !kept.some((each) => each.name === name)),
      };
    },
  );
  return {
    policies: changes.flatMap(({ policies }) => policies),
    set: changes.flatMap(({ set }) => set),
    cleared: changes.flatMap(({ cleared }) => cleared),
  };
}

export function policyCommands({ set, cleared }: Pick<PolicyChanges, 'set' | 'cleared'>): Command[] {
  const verb = (what: string, isOperator: boolean): string => `${what}_${isOperator ? 'operator_' : ''}policy`;
  return [
    ...set.map(({ vhost, name, isOperator, pattern = '', applyTo, priority, definition }) =>
      command([
        ...['rabbitmqctl', verb('set', isOperator), `--vhost=${vhost}`, `--priority=${priority}`],
        ...[`--apply-to=${applyTo}`, ...operands(name, pattern, JSON.stringify(definition))],
      ]),
    ),
    ...cleared.map(({ vhost, name, isOperator }) =>
      command(['rabbitmqctl', verb('clear', isOperator), `--vhost=${vhost}`, ...operands(name)]),
    ),
  ];
}
