import { isDeepStrictEqual } from 'node:util';
import { counted, figure, listed } from '../../base/formatting.js';
import type { Defined, ExpectationOf } from '../../scenario/expectations.js';
import { fail, pass } from '../verdict.js';
import type { Assessment } from './assessment.js';
import type { Context } from './context.js';
import { byDeadline } from './deadline.js';

const MOST_NAMED = 5;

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
    if (wrong.length > 0) {
      const more = wrong.length > MOST_NAMED ? [`${figure(wrong.length - MOST_NAMED)} more`] : [];
      return fail(`In the broker's definitions, ${listed([...wrong.slice(0, MOST_NAMED), ...more])}.`, { wrong });
    }
    const { queues, bindings, policies: rules } = wanted;
    const counts = [
      ...(queues ? [counted(queues.length, 'queue')] : []),
      ...(bindings ? [counted(bindings.length, 'binding')] : []),
      ...(rules ? [counted(rules.length, 'policy', 'policies')] : []),
    ];
    return pass(`The broker has ${listed(counts)}, defined as expected.`);
  });
}
