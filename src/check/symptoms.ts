// What went wrong in a run, in words that are the same for every run with that fault, whatever its nodes, queues and steps.
import { shapeOf } from '../rabbitmq/broker-log.js';
import { HEALTH_IDS, type HealthId } from '../rabbitmq/health.js';
import type { QueueType } from '../rabbitmq/queue-type.js';
import type { Execution } from './execution.js';
import type { HealthFinding } from './health/findings.js';
import { parseCheckId, queueKeyOf } from './id.js';
import { type LossCause, labelsByKey, type Result } from './result.js';
import type { Check } from './verdict.js';

const LONGEST_SHAPE = 240;
const QUEUE_NOUNS = { quorum: 'a quorum queue', classic: 'a classic queue', stream: 'a stream' } as const;
/** A cluster that is broken excuses none of these, so each is a failure of its own. */
const OF_MESSAGES = ['lost', 'unexpected', 'order', 'duplicated', 'skipped', 'reread'];

export interface Symptom {
  /** Two symptoms are the same if this is. */
  readonly what: string;
  /** The kind of check, or `exit` for a broker that exited by itself, or `abandoned` for a step that could not go on. */
  readonly kind: string;
  readonly check: Check;
  /** As this run tells it. */
  readonly detail: string;
  readonly queue?: string | undefined;
  readonly queueType?: QueueType | undefined;
  readonly finding?: HealthId;
  readonly cause?: LossCause;
  /** The step in which it showed, which is Infinity for the ending. Or when the lost messages were sent. */
  readonly when?: { readonly step: number } | { readonly from: number; readonly to: number } | undefined;
}

const NAME = /[\w%.-]*\w/g;

/** Ra puts the vhost before a queue's name, and Osiris also a number after it. */
function isNameOf(queue: string, word: string): boolean {
  return word === queue || word.replace(/_\d{10,}$/, '').endsWith(`_${queue}`);
}

/** A text without its nodes, queues, numbers and data. */
function shaped(text: string, queues: readonly string[]): string {
  const words = text
    .replace(/ \(vhost [^)]*\)/g, '')
    .replace(/\b\d[\d,]* ((unacked )?message)s?\b/g, '_ $1s')
    .replace(/\b\d[\d,]* entr(y|ies)\b/g, '_ entries')
    .replace(/\b\d+(,\d{3})+\b/g, '0')
    .replace(/(?<=\w)'s\b/g, '’s')
    .replace(/\b(rabbit@)?n\d+\b((, | and )(rabbit@)?n\d+\b)*/g, '_')
    .replace(NAME, (word) => (queues.some((queue) => isNameOf(queue, word)) ? '_' : word));
  return shapeOf(words, LONGEST_SHAPE);
}

function placed(what: string, queueType: QueueType | undefined): string {
  return queueType ? `${what} in ${QUEUE_NOUNS[queueType]}` : what;
}

/** The error of the crash that a finding quotes. */
function crashIn({ log }: HealthFinding): string | undefined {
  return log.flatMap((line) => /^\S+: +(exception .*)/.exec(line)?.[1] ?? [])[0];
}

class Reader {
  readonly #labels: string[];

  constructor(private readonly result: Result) {
    this.#labels = Object.keys(result.environment.queues);
  }

  #typeOf(label: string | undefined): QueueType | undefined {
    return label !== undefined && this.#labels.includes(label)
      ? this.result.environment.queues[label]?.type
      : undefined;
  }

  /** A queue that no longer exists is known only by the name of its member. */
  #deletedIn(detail: string): string | undefined {
    return this.#labels.find((label) => detail.match(NAME)?.some((word) => word !== label && isNameOf(label, word)));
  }

  /** A finding with a crash says most. The others come in the order in which one leads to the next. */
  #findings(check: Check): Symptom[] {
    const rank = (finding: HealthFinding): number =>
      HEALTH_IDS.indexOf(finding.id) + (crashIn(finding) ? 0 : HEALTH_IDS.length);
    return (this.result.health ?? [])
      .filter(({ isExpected }) => !isExpected)
      .map((finding) => {
        const { id, detail, step = Infinity } = finding;
        const queue = finding.queue ?? (id === 'member-left-over' ? this.#deletedIn(detail) : undefined);
        const [queueType, crash] = [this.#typeOf(queue), crashIn(finding)];
        // One crash gives other findings on a leader than on a follower, so it alone is the symptom.
        const [head, told] = crash ? ['a lasting crash', crash] : [id, detail.replace(/\. [A-Zn].*/s, '')];
        const what = `${placed(head, queueType)}: ${shaped(told, [...this.#labels, queue ?? ''])}`;
        const symptom = { what, kind: 'health', check, detail, queue, queueType, finding: id, when: { step } };
        return { symptom, rank: rank(finding) };
      })
      .sort((a, b) => a.rank - b.rank || a.symptom.what.localeCompare(b.symptom.what))
      .map(({ symptom }) => symptom);
  }

  #losses(check: Check, labels: readonly string[]): Symptom[] {
    return labels.flatMap((queue) =>
      (this.result.queues[queue]?.losses ?? []).map(({ cause, detail, from, to }): Symptom => {
        const queueType = this.#typeOf(queue);
        const what = `${placed('lost', queueType)}, with the cause ${cause}`;
        return {
          what,
          kind: 'lost',
          check,
          detail: `${queue}: ${detail}`,
          queue,
          queueType,
          cause,
          when: { from, to },
        };
      }),
    );
  }

  of(check: Check): Symptom[] {
    const { kind, step } = parseCheckId(check.id);
    const keys = labelsByKey(this.result);
    const labels = keys.get(queueKeyOf(check.id, [...keys.keys()]) ?? '') ?? [];
    const isFailed = check.verdict === 'fail';
    const parts = kind === 'health' ? this.#findings(check) : kind === 'lost' ? this.#losses(check, labels) : [];
    if (isFailed && parts.length > 0) return parts;
    const [queue] = labels;
    const queueType = this.#typeOf(queue);
    const state = kind === 'queue' && queue !== undefined ? this.result.queues[queue]?.state : undefined;
    const outcome = placed(`${kind} ${isFailed ? 'failed' : 'was inconclusive'}`, queueType);
    const reason = state ?? (kind === 'run' ? shaped(check.detail, this.#labels) : undefined);
    const what = reason === undefined ? outcome : `${outcome}: ${reason}`;
    return [{ what, kind, check, detail: check.detail, queue, queueType, when: step ? { step } : undefined }];
  }

  /** An `examine` step ends the run because of a finding, which has its own symptom. */
  breaks(check: Check): Symptom[] {
    const isExamined = (step: number | null): boolean =>
      this.result.health?.some((each) => each.step === step) ?? false;
    return ((check.evidence?.breaks ?? []) as Execution['breaks']).flatMap(({ step, node, reason }): Symptom | [] => {
      const known = { check, when: { step: step ?? Infinity } };
      const shape = shaped(reason, this.#labels);
      if (node !== undefined)
        return { ...known, what: `a broker exited: ${shape}`, kind: 'exit', detail: `${node} exited: ${reason}` };
      if (isExamined(step)) return [];
      const told = this.result.steps[(step ?? 0) - 1] ?? 'the lab';
      const [verb] = /^(rabbitmq\S* \S+|the lab|\S+)/.exec(told) ?? [];
      return { ...known, what: `${verb} could not go on: ${shape}`, kind: 'abandoned', detail: `${told}: ${reason}` };
    });
  }
}

export function isOfMessages({ kind, check }: Symptom): boolean {
  return check.verdict === 'fail' && OF_MESSAGES.includes(kind);
}

/**
 * All that failed or broke, the most telling first: exits, findings, failed checks, and steps that could not go on. The
 * inconclusive checks mostly follow from those, so they count only in a run that has nothing else.
 */
export function symptomsOf(result: Result): Symptom[] {
  const reader = new Reader(result);
  const { checks } = result;
  const breaks = checks.flatMap((check) => reader.breaks(check));
  const failed = checks.filter(({ verdict }) => verdict === 'fail').flatMap((check) => reader.of(check));
  const all = [
    ...breaks.filter(({ kind }) => kind === 'exit'),
    ...failed.filter(({ finding }) => finding !== undefined),
    ...failed.filter(({ finding }) => finding === undefined),
    ...breaks.filter(({ kind }) => kind !== 'exit'),
  ];
  if (all.length > 0) return all;
  const open = checks.filter(({ verdict }) => verdict === 'inconclusive');
  const broken = open.filter(({ id }) => id === 'run');
  return (broken.length > 0 ? broken : open).flatMap((check) => reader.of(check));
}
