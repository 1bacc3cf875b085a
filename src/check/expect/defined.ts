import { isDeepStrictEqual } from 'node:util';
import { counted, figure, listed } from '../../base/formatting.js';
import { grouped } from '../../base/grouped.js';
import type { ExportEntry } from '../../history/readings.js';
import { idOf } from '../../rabbitmq/resources.js';
import type { Defined, ExpectationOf } from '../../scenario/expectations.js';
import { fail, inconclusive, pass } from '../verdict.js';
import type { Assessment } from './assessment.js';
import type { Context } from './context.js';
import { byDeadline } from './deadline.js';

const MOST_NAMED = 5;

function named(wrong: readonly string[]): string {
  const more = wrong.length > MOST_NAMED ? [`${figure(wrong.length - MOST_NAMED)} more`] : [];
  return listed([...wrong.slice(0, MOST_NAMED), ...more]);
}

/** Each entry, under the words that name it. */
function entriesOf({ queues = [], bindings = [], policies = [] }: Defined): Map<string, object[]> {
  const all = new Map<string, object[]>();
  const add = (what: string, entry: { vhost: string }): void => {
    const key = `${what} in the vhost ${entry.vhost}`;
    all.set(key, [...(all.get(key) ?? []), entry]);
  };
  for (const each of queues) add(`the queue ${each.name}`, each);
  for (const each of bindings) add(`a binding ${each.exchange} -> ${each.queue}`, each);
  for (const { operator = false, ...each } of policies)
    add(`the ${operator ? 'operator ' : ''}policy ${each.name}`, each);
  return all;
}

/** Applications add queues and bindings, so the broker may have more of those. One more policy can displace another. */
export function defined({ defined: wanted, within: allowed }: ExpectationOf<'defined'>, context: Context): Assessment {
  return byDeadline('definitions', allowed, context, (reading) => {
    const [expected, actual] = [entriesOf(wanted), entriesOf(reading)];
    const lacking = [...expected].flatMap(([what, entries]) => {
      const found = actual.get(what) ?? [];
      if (entries.every((entry) => found.some((each) => isDeepStrictEqual(each, entry)))) return [];
      return `${what} ${found.length === 0 ? 'is missing' : 'differs'}`;
    });
    const policies = wanted.policies ? [...entriesOf({ policies: reading.policies }).keys()] : [];
    const wrong = [...lacking, ...policies.flatMap((what) => (expected.has(what) ? [] : `${what} is one too many`))];
    if (wrong.length > 0) return fail(`In the broker's definitions, ${named(wrong)}.`, { wrong });
    const { queues, bindings, policies: rules } = wanted;
    const counts = [
      ...(queues ? [counted(queues.length, 'queue')] : []),
      ...(bindings ? [counted(bindings.length, 'binding')] : []),
      ...(rules ? [counted(rules.length, 'policy', 'policies')] : []),
    ];
    return pass(`The broker has ${listed(counts)}, defined as expected.`);
  });
}

export function unchanged(
  { unchanged: backup, except = [], within }: ExpectationOf<'unchanged'>,
  context: Context,
): Assessment {
  const earlier = context.exports.get(backup);
  if (!earlier) return inconclusive(`The backup "${backup}" holds no definitions to compare with.`);
  const exempt = new Set(context.record.labels.select(...except).map(idOf));
  const byName = (entries: readonly ExportEntry[]): Map<string, ExportEntry[]> =>
    grouped(
      entries.filter(({ queue }) => !queue || !exempt.has(idOf(queue))),
      ({ what }) => what,
    );
  const before = byName(earlier);
  return byDeadline('export', within, context, ({ entries }) => {
    const after = byName(entries);
    const wrong = [...new Set([...before.keys(), ...after.keys()])].flatMap((what) => {
      const [was, is] = [before.get(what), after.get(what)];
      if (!was || !is) return `${what} is ${was ? 'missing' : 'new'}`;
      const isSame = was.length === is.length && was.every((old) => is.some((each) => isDeepStrictEqual(each, old)));
      return isSame ? [] : `${what} differs`;
    });
    return wrong.length > 0
      ? fail(`The definitions are not those of the backup "${backup}": ${named(wrong)}.`, { wrong })
      : pass(`The definitions are those of the backup "${backup}".`);
  });
}
