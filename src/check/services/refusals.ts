// What a broker's version refuses a service, and what to change. It all comes from the wire.
import { grouped } from '../../base/grouped.js';
import { isFrameworksExchange } from '../../definitions/model/frameworks.js';
import type { EventOf } from '../../history/events.js';
import type { RefusedCall, WireEventOf } from '../../history/wire.js';
import { BREAKING, remedyFor } from '../../rabbitmq/breaking.js';
import { isFrom, LEAST_FRAME, NEWEST_SERIES } from '../../rabbitmq/versions.js';
import type { RunRecord } from '../record.js';
import type { ServiceFinding } from '../result.js';

const MOST_KEPT = 1000;

type Refused = Pick<WireEventOf<'refused'>, 'reason' | 'call'>;

/** No fault causes these errors, and none passes by itself. */
function fixFor({ reason, call }: Refused, version: string): string | undefined {
  const { method, subject = '' } = call ?? {};
  if (method === 'connection.tune-ok' && isFrom(version, LEAST_FRAME.since)) return BREAKING.frameSize.fix;
  if (reason.includes('transient_nonexcl_queues')) {
    const fix = isFrameworksExchange(subject)
      ? "In Celery's settings, from 5.6 on, write control_queue_exclusive = True and event_queue_exclusive = True. Before 5.6, write worker_enable_remote_control = False, and start the worker with --without-gossip and --without-mingle."
      : BREAKING.transientQueues.fix;
    return remedyFor({ ...BREAKING.transientQueues, fix });
  }
  if (/queue.master.locator/.test(reason)) return remedyFor(BREAKING.masterLocator);
  const [, argument] = /invalid arg '([^']+)'/.exec(reason) ?? [];
  if (argument) return `Leave ${argument} out of that call, or give it a value that this type of queue takes.`;
  if (reason.includes('does not support global qos')) return BREAKING.globalPrefetch.fix;
  if (/message size \d+ is larger than/.test(reason)) return BREAKING.messageSize.fix;
  return undefined;
}

function callText({ method, subject, settings }: RefusedCall): string {
  const of = subject === undefined ? '' : ` of ${JSON.stringify(subject)}`;
  return `${method}${of}${settings.length > 0 ? ` (${settings.join(', ')})` : ''}`;
}

function findingOf({ reason, call }: Refused, version: string, fix: string): ServiceFinding {
  const said = reason.split('\n')[0]?.replace(/\.$/, '');
  return { id: 'refused', detail: `RabbitMQ ${version} refused its ${call ? callText(call) : 'call'}: ${said}.`, fix };
}

/** Undefined unless the error is known to last. */
export function knownRefusal(refused: Refused, version: string): ServiceFinding | undefined {
  const fix = fixFor(refused, version);
  return fix === undefined ? undefined : findingOf(refused, version, fix);
}

/** The errors that blame the call. A fault gives others, such as NOT_FOUND or CONNECTION_FORCED. */
const BLAMES_CALL = /^(ACCESS_REFUSED|PRECONDITION_FAILED|NOT_ALLOWED|NOT_IMPLEMENTED|COMMAND_INVALID)|is deprecated/;

export class Refusals {
  readonly #all = new Map<string, Refused & { firstAt: number; lastAt: number }>();
  /** The first call that used each deprecated feature. */
  readonly #deprecated = new Map<string, RefusedCall>();
  readonly #failedBoots: ServiceFinding[] = [];

  constructor(private readonly record: RunRecord) {}

  used({ feature, call }: WireEventOf<'deprecated'>): void {
    if (!this.#deprecated.has(feature)) this.#deprecated.set(feature, call);
  }

  /** An upgraded node gives up its boot if a feature that it denies is in use. */
  crashed({ node, reason, t }: EventOf<'crashed'>): void {
    if (!reason.includes('failed_to_deny_deprecated_features')) return;
    const version = this.#versionAt(t);
    for (const [feature, call] of this.#deprecated) {
      const fix = reason.includes(feature) && fixFor({ reason: feature, call }, version);
      const detail = `${node} does not boot on RabbitMQ ${version}, which denies ${feature}, because of its ${callText(call)}.`;
      if (fix) this.#failedBoots.push({ id: 'refused', detail, fix });
    }
  }

  take({ reason, call, t }: Refused & { t: number }): void {
    if (!BLAMES_CALL.test(reason) && !fixFor({ reason, ...(call && { call }) }, LEAST_FRAME.since)) return;
    const key = JSON.stringify([reason, call]);
    const { firstAt = t } = this.#all.get(key) ?? {};
    if (this.#all.has(key) || this.#all.size < MOST_KEPT)
      this.#all.set(key, { reason, ...(call && { call }), firstAt, lastAt: t });
  }

  /** The newest version that a node ran at that time. */
  #versionAt(t: number): string {
    const { timeline, steps, scenario } = this.record;
    const { step } = timeline.faults.findLast(({ fault, begin }) => fault === 'upgrade' && begin < t) ?? {};
    const upgrade = steps.find(({ number }) => number === step);
    return upgrade?.verb === 'upgrade' ? upgrade.args.to : (scenario.cluster.rabbitmq ?? NEWEST_SERIES);
  }

  /** One for each fix. An error that the lab does not know counts if it came after an upgrade, and never before. */
  get findings(): ServiceFinding[] {
    const upgrades = this.record.timeline.faults.filter(({ fault }) => fault === 'upgrade');
    const [began = 0, ended] = [upgrades[0]?.begin, upgrades.at(-1)?.effect ?? Number.POSITIVE_INFINITY];
    const all = [...this.#all.values()];
    const kindOf = ({ reason, call }: Refused): string => `${call?.method} ${reason.replace(/'[^']*'|\d+/g, '')}`;
    const earlier = new Set(all.filter(({ firstAt }) => firstAt < began).map(kindOf));
    const found = all.flatMap((each) => {
      const [first, last] = [this.#versionAt(each.firstAt), this.#versionAt(each.lastAt)];
      const version = fixFor(each, first) ? first : last;
      const isNew = each.call !== undefined && each.lastAt > ended && !earlier.has(kindOf(each));
      const fix = fixFor(each, version) ?? (isNew && `Change that ${each.call?.method} as the error says.`);
      return fix ? [findingOf(each, version, fix)] : [];
    });
    return [...grouped([...this.#failedBoots, ...found], ({ fix }) => fix).values()].map(
      ([first]) => first as ServiceFinding,
    );
  }
}
