// `available`, `unavailable` and `shutOut` go by what publishers get since the latest fault or change.
import type { Problem } from './problems.js';
import { nodeNames, type Scenario } from './schema.js';
import { isFaultStep, type Step, type StepOf, stepsOf } from './steps.js';

const KINDS = ['available', 'unavailable', 'shutOut'] as const;
type Kind = (typeof KINDS)[number];

interface Asking {
  readonly kind: Kind;
  readonly key: string;
  readonly via: unknown;
  readonly earlier: readonly Step[];
  readonly nodes: readonly string[];
}

/** What is missing, and how to give it. */
function lackOf({ kind, key, via, earlier, nodes }: Asking): string | undefined {
  const publishers = earlier.filter(
    (step): step is StepOf<'publish'> => step.verb === 'publish' && step.args.to.includes(key),
  );
  if (publishers.length === 0) return `a publisher to "${key}": put a "publish" with a "rate" before this step`;

  const asking = publishers.filter(({ args }) => args.confirms || kind === 'shutOut');
  if (asking.length === 0) return `confirms, and no publisher to "${key}" asks for them: remove "confirms: false"`;

  const cause = earlier.findLast((step) => isFaultStep(step) || step.isChange);
  const since = cause?.number ?? earlier.length + 1;
  const lastStepOf = ({ args, as, number }: StepOf<'publish'>): number =>
    args.rate === undefined
      ? number
      : (earlier.find((step) => step.verb === 'end' && step.args === as)?.number ?? Number.POSITIVE_INFINITY);
  const atWork = asking.filter((step) =>
    kind === 'shutOut' ? step.number < since && lastStepOf(step) > earlier.length : lastStepOf(step) > since,
  );
  if (atWork.length === 0) {
    const when = cause ? `${kind === 'shutOut' ? 'before and after' : 'after'} step ${since}` : 'during this step';
    return `a publisher to "${key}" that is at work ${when}: give one a "rate" in place of a "count", and no "end" before`;
  }

  // Any other target is known only in the run.
  const isNodes = (target: unknown): target is string[] =>
    Array.isArray(target) && target.every((each) => nodes.includes(each));
  if (!isNodes(via) || atWork.some(({ args }) => !isNodes(args.via) || args.via.some((node) => via.includes(node))))
    return undefined;
  return `a publisher to "${key}" through ${via.join(' or ')}: change the "via" of one of the two steps`;
}

/**
 * The expectations that no run could meet, since no publisher could be at work for them. A stored run may have one, so
 * this is asked only of a scenario that is being written or changed.
 */
export function unaskedExpectations(scenario: Scenario): Problem[] {
  const steps = stepsOf(scenario);
  const nodes = nodeNames(scenario.cluster.nodes);
  return steps.flatMap((step, index) => {
    if (step.verb !== 'expect') return [];
    const it = step.args as Partial<Record<Kind, string[]>> & { via?: unknown };
    return KINDS.flatMap((kind) =>
      (it[kind] ?? []).flatMap((key, at) => {
        const lack = lackOf({ kind, key, via: it.via, earlier: steps.slice(0, index), nodes });
        return lack ? [{ path: ['steps', index, 'expect', kind, at], message: `"${kind}" needs ${lack}` }] : [];
      }),
    );
  });
}
