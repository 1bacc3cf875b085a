import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { atPath, causeOf, UsageError } from '../base/errors.js';
import { listed } from '../base/formatting.js';

/** `plan` is the same in all the shards of one piece of work. */
const shardSchema = z.object({ index: z.int().min(1), count: z.int().min(1).max(1000), plan: z.string() });
export type Shard = z.output<typeof shardSchema>;

/** Beside the run folders: the runs that were planned, so that one which never happened is missed, and those skipped. */
const indexSchema = z.object({
  format: z.literal(1),
  planned: z.array(z.string()),
  skipped: z.array(z.object({ scenario: z.string(), rabbitmq: z.string(), reason: z.string() })),
  shard: shardSchema.optional(),
});
export type Index = z.output<typeof indexSchema>;

const INDEX_NAME = /^index(-[0-9a-f]+-\d+-of-\d+)?\.json$/;

/** Each shard's has a name of its own, so that shards can be copied into one folder. */
export function indexFileOf(shard: Shard | undefined): string {
  return shard ? `index-${shard.plan}-${shard.index}-of-${shard.count}.json` : 'index.json';
}

/**
 * A folder's indexes, by file name. Other programs write an index.json too, so where `mayBeForeign`, JSON that plans no
 * runs is passed over.
 */
export function readIndexes(folder: string, { mayBeForeign = false } = {}): Map<string, Index> {
  const names = atPath(folder, () => readdirSync(folder)).filter((name) => INDEX_NAME.test(name));
  return new Map(
    names.sort().flatMap((name): [string, Index][] => {
      try {
        const content: unknown = JSON.parse(readFileSync(join(folder, name), 'utf8').replace(/^\ufeff/, ''));
        const isForeign = mayBeForeign && name === indexFileOf(undefined) && !('planned' in Object(content));
        return isForeign ? [] : [[name, indexSchema.parse(content)]];
      } catch (error) {
        const cause = error instanceof z.ZodError ? 'it is not an index of runs in format 1' : causeOf(error);
        throw new UsageError(`${join(folder, name)} cannot be read: ${cause}`);
      }
    }),
  );
}

/** A sentence for each piece of work that lacks some of its shards. */
export function missingShards(shards: readonly Shard[]): string[] {
  const plans = new Map(shards.map((shard) => [`${shard.plan}/${shard.count}`, shard]));
  return [...plans.values()].flatMap(({ plan, count }) => {
    const present = shards.filter((each) => each.plan === plan && each.count === count).map(({ index }) => index);
    const absent = Array.from({ length: count }, (_, index) => index + 1).filter((index) => !present.includes(index));
    const which = plans.size > 1 ? ` of the plan ${plan}` : '';
    const names = listed(absent.map((index) => `${index}/${count}`));
    return absent.length > 0 ? [`${absent.length > 1 ? 'shards' : 'shard'} ${names}${which} did not deliver`] : [];
  });
}
