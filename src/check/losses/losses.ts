import { figure } from '../../base/formatting.js';
import { onlyReads } from '../../scenario/ctl.js';
import type { PublishLog } from '../publish-log.js';
import type { RunRecord } from '../record.js';
import type { Loss, LossCause } from '../result.js';
import { Deletions, type Fate } from './deletions.js';
import { type LossGroup, shareOut } from './quotas.js';
import { type LostCopy, type Reason, UNEXPLAINED } from './reason.js';
import { Reasons } from './reasons.js';
import { type Excuse, type Trail, Trails } from './trails.js';

const MOST_SENTENCES = 3;

/** One publisher's account in one queue. */
interface Owner {
  readonly queue: string;
  readonly publishLog: PublishLog;
}

interface Tally {
  /** How many copies each reason took. */
  readonly whys: Map<string, number>;
  readonly steps: Set<number>;
  first: string;
  from: number;
  to: number;
}

/**
 * The faults that lasted while these messages were sent, the changes made during those, the last thing that was done
 * before the first of them, and the next thing after the last. A `ctl` step that only reads has done nothing.
 */
function stepsAround({ timeline, steps }: RunRecord, { from, to }: Tally): number[] {
  const causes = timeline.causes.filter(({ step }) => {
    const written = steps[(step ?? 0) - 1];
    return written?.verb !== 'ctl' || !onlyReads(written.args.run);
  });
  const lasting = causes.filter((cause) => cause.kind === 'harm' && cause.begin <= to && timeline.endOf(cause) >= from);
  const since = Math.min(from, ...lasting.map(({ begin }) => begin));
  const changes = causes.filter(({ kind, begin }) => kind === 'change' && since <= begin && begin <= to);
  const last = causes.findLast(({ begin }) => begin <= from);
  const next = causes.find(({ begin, step }) => begin > to && step !== null);
  return [...lasting, ...changes, last, next].flatMap((cause) => cause?.step ?? []);
}

/** Lost copies of one publisher in one queue, of which the same is known. */
interface Group extends LossGroup {
  readonly entry: Owner;
  readonly excuses: readonly Excuse[];
  readonly mayBeDeadLettered: boolean;
  /** The other queues that they may have come to. */
  readonly reached: readonly string[];
  /** Once for each copy. */
  readonly seqs: number[];
  count: number;
}

export interface SomeCopies {
  readonly count: number;
  /** What they have in common, in a few words. */
  readonly why: string;
}

/** The missing copies that went with their queue, and those that may have. */
export interface DeletedCopies {
  readonly surely: number;
  readonly maybe: SomeCopies | undefined;
}

const countOf = (groups: readonly Group[]): number => groups.reduce((sum, { count }) => sum + count, 0);

function missingIn(groups: readonly Group[]): SomeCopies | undefined {
  return groups[0] && { count: countOf(groups), why: `went missing in ${groups[0].queue}` };
}

/** A quick test for copies that could not leave their queue. Those that it misses still find their group by its key. */
function isAlike(group: Group, { stops, excuses, mayBeDeadLettered }: Trail, reasons: readonly Reason[]): boolean {
  return (
    group.reached.length === 0 &&
    stops.length === 1 &&
    group.mayBeDeadLettered === mayBeDeadLettered &&
    areEqual(group.excuses, excuses, (a, b) => a.why === b.why) &&
    areEqual(group.reasons, reasons, (a, b) => a.why === b.why && areEqual(a.steps, b.steps, Object.is))
  );
}

function areEqual<Each>(
  some: readonly Each[],
  others: readonly Each[],
  isEqual: (a: Each, b: Each) => boolean,
): boolean {
  return some.length === others.length && some.every((each, index) => isEqual(each, others[index] as Each));
}

/** Follows each lost copy once, and answers from that both what a verdict asks and what its cause was. */
export class Losses {
  readonly #trails: Trails;
  readonly #reasons: Reasons;
  readonly #groups = new Map<Owner, Map<string, Group>>();
  readonly #deletions = new Map<string, Deletions>();
  readonly #deleted = new Map<Owner, { surely: number; maybe: number; doubt: string | undefined }>();
  /** That of the latest copy. The next one mostly fared the same. */
  #last: Group | undefined;
  #tallies: Map<string, Map<LossCause, Tally>> | undefined;

  constructor(private readonly record: RunRecord) {
    this.#trails = new Trails(record);
    this.#reasons = new Reasons(record);
  }

  /** `count` is more than one where several copies of the message came to the queue. Returns whether it has an excuse. */
  add(entry: Owner, copy: LostCopy, count: number): boolean {
    const trail = this.#trails.of(copy);
    const fate = this.#noteFate(entry, copy, count);
    const reasons = this.#reasons.of(copy, trail, fate);
    const last = this.#last;
    const group = last?.entry === entry && isAlike(last, trail, reasons) ? last : this.#groupOf(entry, trail, reasons);
    this.#last = group;
    group.count += count;
    for (let added = 0; added < count; added++) group.seqs.push(copy.seq);
    return trail.excuses.length > 0 || (fate !== undefined && this.record.outcomeOf(entry.queue).mayBeDeleted === true);
  }

  #noteFate(entry: Owner, copy: LostCopy, count: number): Fate | undefined {
    const deletions = this.#deletions.get(entry.queue) ?? new Deletions(this.record, entry.queue);
    this.#deletions.set(entry.queue, deletions);
    const fate = deletions.fateOf(copy);
    if (!fate) return undefined;
    const deleted = this.#deleted.get(entry) ?? { surely: 0, maybe: 0, doubt: undefined };
    deleted[fate.doubt === undefined ? 'surely' : 'maybe'] += count;
    deleted.doubt ??= fate.doubt;
    this.#deleted.set(entry, deleted);
    return fate;
  }

  deleted(entries: readonly Owner[]): DeletedCopies {
    const all = entries.flatMap((entry) => this.#deleted.get(entry) ?? []);
    const sum = (kind: 'surely' | 'maybe'): number => all.reduce((total, each) => total + each[kind], 0);
    const why = all.find(({ doubt }) => doubt !== undefined)?.doubt;
    return { surely: sum('surely'), maybe: why === undefined ? undefined : { count: sum('maybe'), why } };
  }

  #groupOf(entry: Owner, { stops, excuses, mayBeDeadLettered }: Trail, reasons: Reason[]): Group {
    const later = stops.slice(1);
    const reached = later.map(({ queue }) => queue);
    const mayHaveUsed = later.flatMap(({ limits }) => limits.flatMap(({ counted }) => counted?.key ?? []));
    const key = [
      mayBeDeadLettered,
      ...reached,
      ...mayHaveUsed,
      ...excuses.map(({ why }) => why),
      ...reasons.map(({ why, steps }) => `${why} ${steps}`),
    ].join('\n');
    const groups = this.#groups.get(entry) ?? new Map<string, Group>();
    const group = groups.get(key) ?? {
      entry,
      queue: entry.queue,
      reasons,
      excuses,
      mayBeDeadLettered,
      reached,
      mayHaveUsed,
      seqs: [],
      count: 0,
    };
    this.#groups.set(entry, groups.set(key, group));
    return group;
  }

  #groupsOf(entries: Iterable<Owner>): Group[] {
    return [...entries].flatMap((entry) => [...(this.#groups.get(entry)?.values() ?? [])]);
  }

  /** The most of these entries' missing copies that can be no loss, as when a limit dropped them by design. */
  excused(entries: readonly Owner[]): SomeCopies | undefined {
    const groups = this.#groupsOf(entries).filter(({ excuses }) => excuses.length > 0);
    const capped = groups.filter(({ excuses }) => excuses.every(({ counted }) => counted?.isComplete));
    const counts = new Map(
      capped.flatMap(({ excuses }) => excuses.map(({ counted }) => [counted?.key, counted?.most ?? 0])),
    );
    const drops = [...counts.values()].reduce((sum, each) => sum + each, 0);
    const why = groups[0]?.excuses[0]?.why;
    return why === undefined ? undefined : { count: countOf(groups) - Math.max(0, countOf(capped) - drops), why };
  }

  /** Those of these entries' missing copies that may have been dead-lettered first. */
  mayHaveLeft(entries: readonly Owner[]): SomeCopies | undefined {
    return missingIn(this.#groupsOf(entries).filter(({ mayBeDeadLettered }) => mayBeDeadLettered));
  }

  /** The missing copies of other queues that may have come to this one. */
  mayHaveReached(queue: string, isMeant: (publishLog: PublishLog) => boolean): SomeCopies | undefined {
    if (!this.record.routes.isFed(queue)) return undefined;
    const groups = this.#groupsOf([...this.#groups.keys()].filter(({ publishLog }) => isMeant(publishLog)));
    return missingIn(groups.filter(({ reached }) => reached.includes(queue)));
  }

  #tally(): Map<string, Map<LossCause, Tally>> {
    const byQueue = new Map<string, Map<LossCause, Tally>>();
    for (const [{ entry, seqs }, shares] of shareOut(this.#groupsOf(this.#groups.keys()))) {
      const { queue, publishLog } = entry;
      const tallies = byQueue.get(queue) ?? new Map<LossCause, Tally>();
      byQueue.set(queue, tallies);
      let taken = 0;
      for (const [{ cause, why, steps }, count] of shares) {
        const tally = tallies.get(cause) ?? { whys: new Map(), steps: new Set(), first: '', from: Infinity, to: 0 };
        tallies.set(cause, tally);
        tally.whys.set(why, (tally.whys.get(why) ?? 0) + count);
        for (const step of steps) tally.steps.add(step);
        for (const seq of seqs.slice(taken, taken + count)) {
          const t = publishLog.sentAt(seq);
          if (t < tally.from) [tally.first, tally.from] = [publishLog.idOf(seq), t];
          tally.to = Math.max(tally.to, t);
        }
        taken += count;
      }
    }
    return byQueue;
  }

  /** The largest first. Call it once every copy has been added. */
  of(queue: string): Loss[] {
    this.#tallies ??= this.#tally();
    const losses = [...(this.#tallies.get(queue) ?? [])].map(([cause, tally]): Loss => {
      const whys = [...tally.whys].sort((a, b) => b[1] - a[1]);
      const sum = (some: typeof whys): number => some.reduce((all, [, count]) => all + count, 0);
      const sentences = whys.slice(0, MOST_SENTENCES).map(([why, count]) => `${figure(count)} ${why}.`);
      if (whys.length > MOST_SENTENCES)
        sentences.push(`${figure(sum(whys.slice(MOST_SENTENCES)))} more went in the same way.`);
      if (cause === 'not-crossed') sentences.push(this.#reasons.crossings.recoveryPoint(tally.from));
      const steps = UNEXPLAINED.includes(cause) ? stepsAround(this.record, tally) : tally.steps;
      const { first, from, to } = tally;
      return {
        cause,
        count: sum(whys),
        detail: sentences.join(' '),
        steps: [...new Set(steps)].sort((a, b) => a - b),
        first,
        from,
        to,
      };
    });
    return losses.sort((a, b) => b.count - a.count);
  }
}
