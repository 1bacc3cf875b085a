// A plan deletes what production has and declares it again. So it writes what the files hold, or it is not written.
import { UsageError } from '../../../base/errors.js';
import { figure, printable } from '../../../base/formatting.js';
import { placeName } from '../../../base/place.js';
import type { Audited } from '../../../definitions/audit.js';
import { type Altered, bindingName } from '../../../definitions/read/definitions.js';
import { idOf } from '../../../rabbitmq/resources.js';
import { type CorrectedDefinitions, isSecretIn } from './definitions.js';

const MOST_NAMED = 10;

/** What a value has that may not be what its file says, whichever parser read it. */
function doubtIn(value: unknown): string | undefined {
  if (typeof value === 'number')
    return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? undefined : 'a number beyond 2^53, which would be rounded';
  if (typeof value === 'string') return /\p{Surrogate}/u.test(value) ? 'a text that is not valid Unicode' : undefined;
  if (typeof value !== 'object' || value === null) return undefined;
  if (!Array.isArray(value) && Object.getPrototypeOf(value) !== Object.prototype)
    return 'a value that JSON does not have, such as a date without quotes';
  return Object.entries(value).flat().map(doubtIn).find(Boolean);
}

/** No refusal shows a value, which could be a secret. */
export function requireExact({ broker, definitions }: Audited, { topology, sorted }: CorrectedDefinitions): void {
  const queues = new Set(topology.queues.map(idOf));
  const isKept = (vhost: string, name: string): boolean => queues.has(idOf({ vhost, name }));
  const isWritten = ({ kind, vhost, name, queue }: Altered): boolean => {
    if (kind === 'shovel') return sorted.some(({ moves }) => moves);
    // The name of a queue that is left out can still be in the pattern of a new policy.
    if (kind === 'queue') return isKept(vhost, name) || name.includes('redacted');
    return queue === undefined || isKept(vhost, queue);
  };
  const found = definitions.altered.filter(isWritten);
  const note = (kind: Altered['kind'], thing: Omit<Altered, 'kind' | 'detail'>, detail: string | undefined): unknown =>
    detail !== undefined && found.push({ ...thing, kind, detail });

  for (const { name } of topology.vhosts) note('vhost', { vhost: name, name }, doubtIn(name));
  // A number that overflows makes the queue look refused, so those that are left out count too.
  for (const each of broker.queues.values()) note('queue', each, doubtIn([each.name, each.arguments]));
  for (const each of topology.exchanges) note('exchange', each, doubtIn(each));
  for (const each of topology.policies)
    note('policy', each, doubtIn([each.name, each.pattern, each.priority, each.definition]));
  for (const each of broker.bindings.filter(
    ({ to, vhost, destination }) => to !== 'queue' || isKept(vhost, destination),
  )) {
    // Unlike a queue, a binding does not work the same without an argument.
    const key = Object.keys(each.arguments).find(isSecretIn(each.arguments));
    const secret = key && `the argument "${key}", which could be a secret`;
    note('binding', { ...each, name: bindingName(each) }, secret ?? doubtIn(each));
  }
  if (found.length === 0) return;

  const lines = found
    .slice(0, MOST_NAMED)
    .map(({ at, kind, name, detail }) =>
      printable(`${at ? `${placeName(at)}: ` : ''}the ${kind} ${name} has ${detail}`),
    );
  throw new UsageError(
    [
      'no plan was written, since it could not declare these exactly as your files do:',
      ...lines,
      ...(found.length > MOST_NAMED ? [`and ${figure(found.length - MOST_NAMED)} more`] : []),
      'Change them on the broker and export again. Or move their queues by hand first, and leave those out of the files.',
    ].join('\n'),
  );
}
