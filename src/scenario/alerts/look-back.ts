// How much of the past each rule reads. A Prometheus that began with the run has little of it.
import { parser } from '@prometheus-io/lezer-promql';
import { mistakeIn } from './promql.js';
import { alertRulesOf, EVALUATION_MS, type Group, prometheusMs, type Rule } from './schema.js';

type SyntaxNode = ReturnType<typeof parser.parse>['topNode'];

const UNBOUNDED = Number.POSITIVE_INFINITY;
/** However long their range, these read only its last samples. */
const OF_LAST_SAMPLES = /^(irate|idelta|last_over_time)$/;

function childrenOf(node: SyntaxNode): SyntaxNode[] {
  const children: SyntaxNode[] = [];
  for (let child = node.firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

/** Whether the selector's matchers on this label admit the value. One that cannot be read may. */
function admits(selector: string, label: string, value: string): boolean {
  const matchers = selector.matchAll(new RegExp(`\\b${label}\\s*(=~|!~|!=|=)\\s*(["'\`])(.*?)\\2`, 'g'));
  return [...matchers].every(([, operator = '', , pattern = '']) => {
    try {
      const isMatch = operator.endsWith('~') ? new RegExp(`^(?:${pattern})$`).test(value) : pattern === value;
      return pattern.includes('\\') || isMatch !== operator.startsWith('!');
    } catch {
      return true;
    }
  });
}

function isMadeBy(selector: string, { record, alert = '' }: Rule): boolean {
  const name = /^[\w:]+/.exec(selector)?.[0];
  const selects = (series: string): boolean => (name ? name === series : admits(selector, '__name__', series));
  if (record !== undefined) return selects(record);
  return (selects('ALERTS') || selects('ALERTS_FOR_STATE')) && admits(selector, 'alertname', alert);
}

/** `ofSelector` says how far back the series of a selector themselves look. */
function lookBackIn(expr: string, ofSelector: (selector: string) => number): number {
  const textOf = (node: SyntaxNode | null): string => (node ? expr.slice(node.from, node.to).trim() : '');
  const msOf = (node: SyntaxNode | null): number =>
    textOf(node).startsWith('-') ? 0 : (prometheusMs(textOf(node)) ?? UNBOUNDED);
  const reach = (node: SyntaxNode, offset: number, isRangeRead = true): number => {
    const children = childrenOf(node);
    const [first, last] = [children[0] as SyntaxNode, children.at(-1) as SyntaxNode];
    switch (node.name) {
      case 'VectorSelector':
        return offset + ofSelector(textOf(node));
      case 'MatrixSelector':
        return reach(first, offset + (isRangeRead ? msOf(node.getChild('DurationExpr')) : 0));
      case 'SubqueryExpr':
        return reach(first, offset) + msOf(node.getChild('DurationExpr'));
      case 'OffsetExpr':
        return reach(first, offset + msOf(node.getChild('OffsetDurationExpr')), isRangeRead);
      case 'StepInvariantExpr':
        return node.getChild('AtModifierPreprocessors') ? reach(first, offset, isRangeRead) : UNBOUNDED;
      // The grammar puts an offset around the whole of `a + b offset 1h`, and Prometheus applies it to `b`.
      case 'BinaryExpr':
        return Math.max(reach(first, 0), reach(last, offset));
      case 'FunctionCall': {
        const given = childrenOf(last).map((each) => reach(each, offset, !OF_LAST_SAMPLES.test(textOf(first))));
        return Math.max(0, ...given);
      }
      default:
        return Math.max(0, ...children.map((each) => reach(each, offset)));
    }
  };
  return mistakeIn(expr) === undefined ? reach(parser.parse(expr).topNode, 0) : UNBOUNDED;
}

/**
 * For each alerting rule, in milliseconds: its ranges, offsets and subqueries, with those of the rules whose series it
 * reads. It is infinite for a fixed time, and for a recorded series that is made from its own past.
 */
export function lookBacksOf(groups: readonly Group[]): number[] {
  const rules = groups.flatMap((group) => group.rules);
  const known = new Map<Rule, number>();
  const ofSource = (rule: Rule): number =>
    ofRule(rule) + (prometheusMs(rule.for ?? '0') ?? 0) + (prometheusMs(rule.keep_firing_for ?? '0') ?? 0);
  const ofRule = (rule: Rule): number => {
    if (!known.has(rule)) {
      // A rule that depends on itself reads this value.
      known.set(rule, rule.record === undefined ? 0 : UNBOUNDED);
      const ofSelector = (selector: string): number =>
        Math.max(0, ...rules.filter((each) => isMadeBy(selector, each)).map(ofSource));
      known.set(rule, lookBackIn(rule.expr, ofSelector));
    }
    return known.get(rule) as number;
  };
  return alertRulesOf({ groups: [...groups] }).map(ofRule);
}

/**
 * For each alerting rule, in milliseconds: the longest interval of its group, and of the groups whose series it reads.
 * It is 0 if they are all evaluated as often as the lab's default.
 */
export function intervalsOf(groups: readonly Group[]): number[] {
  const intervals = new Map(
    groups.flatMap(({ rules, interval = '0' }) => rules.map((rule) => [rule, prometheusMs(interval) ?? 0] as const)),
  );
  const sources = new Map(
    [...intervals.keys()].map((rule) => {
      const read: Rule[] = [];
      lookBackIn(rule.expr, (selector) =>
        read.push(...[...intervals.keys()].filter((each) => isMadeBy(selector, each))),
      );
      return [rule, read];
    }),
  );
  return alertRulesOf({ groups: [...groups] }).map((alert) => {
    const reached = new Set<Rule>([alert]);
    for (const rule of reached) for (const source of sources.get(rule) ?? []) reached.add(source);
    const longest = Math.max(...[...reached].map((rule) => intervals.get(rule) ?? 0));
    return longest > EVALUATION_MS ? longest : 0;
  });
}
