// Reads Prometheus rule files and PrometheusRule resources.
import { extname, resolve } from 'node:path';
import type { z } from 'zod';
import { UsageError } from '../../base/errors.js';
import { listed, unknownName } from '../../base/formatting.js';
import { placeName } from '../../base/place.js';
import { filesUnder } from '../../base/read/folders.js';
import { type Field, parseDocuments } from '../../base/read/yaml.js';
import { readText, statOf } from '../../base/text-file.js';
import { explain } from '../problems.js';
import type { Scenario } from '../schema.js';
import { stepsOf } from '../steps.js';
import { mistakeIn } from './promql.js';
import { alertRulesOf, alertsSchema, type Group, groupSchema, type Rule, ruleSchema } from './schema.js';

const MAX_MEGABYTES = 5;

function checked<T>(schema: z.ZodType<T>, value: unknown, field: Field): T {
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  const [{ path = [], message = '' } = {}] = explain(parsed.error.issues);
  throw new UsageError(`${placeName(field.get(...path.map(String)).at)}: ${message}`);
}

/** Prometheus takes a number or `true` where it wants text. */
function texts(field: Field, leftOut: readonly string[] = []): Record<string, string> {
  field.table();
  const given = field.entries().filter(([key, each]) => each.value !== undefined && !leftOut.includes(key));
  return Object.fromEntries(given.map(([key, each]) => [key, each.text() ?? '']));
}

function ruleOf(field: Field, group: Field): Rule {
  const labels = { ...texts(group.get('labels')), ...texts(field.get('labels')) };
  const written = { ...texts(field, ['labels', 'annotations']), ...(Object.keys(labels).length > 0 && { labels }) };
  const rule = checked(ruleSchema, written, field);
  const at = mistakeIn(rule.expr);
  if (at === undefined) return rule;
  const place = at >= rule.expr.trimEnd().length ? 'it ends too soon' : `see character ${at + 1}`;
  throw new UsageError(`${placeName(field.get('expr').at)}: this is not valid PromQL: ${place}`);
}

function groupOf(field: Field): Group {
  field.table();
  if (!/^0\w*$/.test(field.get('query_offset').text() ?? '0'))
    throw field.get('query_offset').refusal("is not known to the lab's Prometheus: remove it");
  if (!field.has('rules')) throw field.refusal('has a group with no "rules"');
  const [interval, limit] = [field.get('interval').text(), field.get('limit').count(1e9)];
  const written = { name: field.get('name').text(), ...(interval && { interval }), ...(limit && { limit }), rules: [] };
  return {
    ...checked(groupSchema, written, field),
    rules: field
      .get('rules')
      .items()
      .map((rule) => ruleOf(rule, field)),
  };
}

/** Any other document is passed over, since rules often share a file with other resources. */
function groupsIn(document: Field): Group[] {
  if (document.has('kind', 'apiVersion') && Array.isArray(document.get('items').value))
    return document.get('items').items().flatMap(groupsIn);
  const isResource = document.get('kind').value === 'PrometheusRule';
  return (isResource ? document.get('spec', 'groups') : document.get('groups')).items().map(groupOf);
}

function groupsInFile(file: string, isNamed: boolean): Group[] {
  const text = readText(file, MAX_MEGABYTES);
  if (!isNamed && !/\bgroups"?\s*:/.test(text)) return [];
  const documents = parseDocuments({ file, text }, true);
  if ('template' in documents) {
    throw new UsageError(
      `${placeName(documents.template)}: this is a template, or is not valid YAML. Give what "helm template" prints`,
    );
  }
  return documents.flatMap(groupsIn);
}

/** The rules in these files, and in the YAML and JSON files under these folders. */
export function readRules(paths: readonly string[]): Group[] {
  const groups = paths.flatMap((path) => {
    const found = statOf(path)?.isDirectory()
      ? filesUnder(path)
          .filter((file) => /^\.(ya?ml|json)$/i.test(extname(file)))
          .flatMap((file) => groupsInFile(file, false))
      : groupsInFile(path, true);
    if (found.some(({ rules }) => rules.length > 0)) return found;
    throw new UsageError(`${path} holds no rule: give a Prometheus rule file with "groups", or a PrometheusRule`);
  });
  if (alertRulesOf({ groups }).length === 0) throw new UsageError(`there is no alerting rule in ${listed(paths)}`);
  const [issue] = alertsSchema.safeParse({ groups }).error?.issues ?? [];
  if (issue) throw new UsageError(`${listed(paths)}: ${issue.message}`);
  return groups;
}

/** Takes in the rules of the scenario's files, so that its copy in a run's folder needs no other. */
export function withRules(scenario: Scenario, folder = '.'): Scenario {
  if (!scenario.alerts?.files) return scenario;
  const { files, groups = [], ...settings } = scenario.alerts;
  const read = readRules(files.map((file) => resolve(folder, file)));
  return { ...scenario, alerts: { ...settings, groups: [...groups, ...read] } };
}

/** Refuses a scenario that expects an alert which no rule defines. */
export function requireRules(scenario: Scenario, source: string): void {
  const known = [...new Set(alertRulesOf(scenario.alerts ?? {}).map(({ alert }) => alert))];
  if (scenario.alerts && known.length === 0)
    throw new UsageError(`${source}: "alerts" has no rule: name its "files", or give them with --alerts`);
  for (const step of stepsOf(scenario)) {
    if (step.verb !== 'expect' || !('alert' in step.args) || known.includes(step.args.alert)) continue;
    const cause = scenario.alerts
      ? unknownName('alert', step.args.alert, known)
      : 'it expects an alert: give the rules with --alerts';
    throw new UsageError(`${source}: step ${step.number}: ${cause}`);
  }
}
