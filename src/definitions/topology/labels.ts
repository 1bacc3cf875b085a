import { grouped } from '../../base/grouped.js';
import type { Named } from '../../rabbitmq/resources.js';
import { name } from '../../scenario/values.js';

/** Gives each thing its name as its label, and tells apart those that share a name. */
export function assignLabels<T extends Named>(things: readonly T[]): Map<T, string> {
  const sharing = grouped(things, (thing) => thing.name);
  const taken = new Set(['__proto__', '<<']);
  return new Map(
    things.map((thing) => {
      const whole = sharing.get(thing.name)?.length === 1 ? thing.name : `${thing.name} in ${thing.vhost}`;
      let label = whole;
      for (let count = 2; taken.has(label) || !name.safeParse(label).success; count++)
        label = `${[...whole].slice(0, 50).join('')} ${count}`;
      taken.add(label);
      return [thing, label];
    }),
  );
}
