import { z } from 'zod';
import { milliseconds } from '../duration.js';
import { duration, line, mapping, oneOrMore } from '../values.js';

/** Rules reach Prometheus in one word of a command, which Linux limits to 128 KiB. */
export const MAX_KILOBYTES = 100;
export const MAX_INTERVAL_MS = 300_000;

const UNITS = Object.entries({ y: 31_536e6, w: 6048e5, d: 864e5, h: 36e5, m: 6e4, s: 1e3, ms: 1 });
const PROMETHEUS_DURATION = new RegExp(`^(?=.)(?:0|${UNITS.map(([unit]) => `(?:(\\d{1,9})${unit})?`).join('')})$`);

/** Reads a duration as Prometheus writes it. Undefined if it is not one. */
export function prometheusMs(text: string): number | undefined {
  const counts = PROMETHEUS_DURATION.exec(text)?.slice(1);
  return counts && UNITS.reduce((sum, [, ms], index) => sum + ms * Number(counts[index] ?? 0), 0);
}

const wait = z.string().refine((text) => prometheusMs(text) !== undefined, 'expected a duration such as 30s or 1h30m');
const labels = z.record(z.string().regex(/^[a-zA-Z_]\w*$/, "expected a label's name, such as job"), z.string());

/** As in Prometheus's own files. Annotations decide nothing, and have no place here. */
export const ruleSchema = mapping({
  alert: z.string().min(1).optional(),
  record: z
    .string()
    .regex(/^[a-zA-Z_:][\w:]*$/, "expected a metric's name")
    .optional(),
  expr: z.string().min(1),
  for: wait.optional(),
  keep_firing_for: wait.optional(),
  labels: labels.optional(),
}).refine((rule) => (rule.alert === undefined) !== (rule.record === undefined), 'give either "alert" or "record"');
export type Rule = z.output<typeof ruleSchema>;

export const groupSchema = mapping({
  name: z.string(),
  interval: wait
    .refine((text) => (prometheusMs(text) ?? 0) <= MAX_INTERVAL_MS, 'this is too long: the limit is 5m')
    .optional(),
  limit: z.int().min(0).optional(),
  rules: z.array(ruleSchema),
});
export type Group = z.output<typeof groupSchema>;

export const alertsSchema = z.preprocess(
  (given) => (typeof given === 'string' || Array.isArray(given) ? { files: given } : given),
  mapping({
    files: oneOrMore(line).optional(),
    /** What the files held. A run's own copy of the scenario has these in their place. */
    groups: z
      .array(groupSchema)
      .refine(
        (groups) => Buffer.byteLength(JSON.stringify(groups)) <= MAX_KILOBYTES * 1000,
        `there are too many rules: the limit is ${MAX_KILOBYTES} kB without their annotations`,
      )
      .optional(),
    scrapeInterval: duration
      .refine((text) => milliseconds(text) >= 1000 && milliseconds(text) <= MAX_INTERVAL_MS, 'expected 1s to 5m')
      .default('5s'),
    /** The longest that the first fault waits for the data that the rules look back on. */
    warmUp: duration.optional(),
    /** For every series, as the team's own Prometheus would add them. */
    labels: labels.default({}),
  }),
);
export type AlertSettings = z.output<typeof alertsSchema>;

/** The alerting rules, in the order by which a history numbers them. */
export function alertRulesOf({ groups = [] }: Pick<AlertSettings, 'groups'>): (Rule & { alert: string })[] {
  return groups.flatMap(({ rules }) =>
    rules.filter((rule): rule is Rule & { alert: string } => rule.alert !== undefined),
  );
}

export const DEFAULT_WARM_UP = '1m';

/** A group without an interval of its own is evaluated this often. */
export const EVALUATION_MS = 1000;

/** The longest that Prometheus can take to see a change: a scrape that times out, the next one, and an evaluation. */
export function reactionMsOf({ groups = [], scrapeInterval }: AlertSettings): number {
  const intervals = groups.map(({ interval = '0' }) => prometheusMs(interval) ?? 0);
  return 2 * milliseconds(scrapeInterval) + Math.max(EVALUATION_MS, ...intervals);
}
