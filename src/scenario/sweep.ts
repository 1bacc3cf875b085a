import { unknownName } from '../base/formatting.js';
import { unaskedExpectations } from './askers.js';
import { inconsistencies } from './consistency.js';
import { explain, type Problem } from './problems.js';
import { type Scenario, scenarioSchema } from './schema.js';

const MAX_VARIANTS = 200;
/** Mappings whose keys are the broker's own, and so may have dots. They need not be in the file yet. */
const OPEN_MAPPINGS = ['config', 'arguments'];

/** A value for each path, such as `{ "cluster.nodes": 5 }`. */
export type Settings = Readonly<Record<string, unknown>>;

/** Follows as much of the path as names what is there, and sets the rest. Lists count from 1, as steps do. */
function assign(parent: object, path: string, value: unknown, isOpen = false): void {
  const isList = Array.isArray(parent);
  const fields = parent as Record<string, unknown>;
  const names = Object.keys(parent).map((key) => (isList ? String(Number(key) + 1) : key));
  const keyOf = (name: string): string => (isList ? String(Number(name) - 1) : name);
  const [head = '', ...rest] = path.split('.');
  if (names.includes(path) || (!isList && (isOpen || rest.length === 0) && path !== '__proto__')) {
    fields[keyOf(path)] = value;
    return;
  }
  const [name = OPEN_MAPPINGS.includes(head) ? head : undefined] = names
    .filter((each) => path.startsWith(`${each}.`))
    .sort((a, b) => b.length - a.length);
  if (name === undefined) throw new Error(unknownName(isList ? 'position' : 'key', head, names));
  fields[keyOf(name)] ??= {};
  const child = fields[keyOf(name)];
  if (typeof child !== 'object' || child === null)
    throw new Error(`"${name}" is a single value, with no keys under it`);
  assign(child, path.slice(name.length + 1), value, OPEN_MAPPINGS.includes(name));
}

/** The scenario with these settings and no `sweep`. It throws if that is not a valid scenario. */
export function withSettings({ sweep: _, ...scenario }: Scenario, settings: Settings): Scenario {
  // JSON also parts what YAML's aliases had shared.
  const changed = JSON.parse(JSON.stringify(scenario)) as object;
  for (const [path, value] of Object.entries(settings)) assign(changed, path, structuredClone(value));
  const parsed = scenarioSchema.safeParse(changed, { reportInput: true });
  const [problem] = parsed.success ? inconsistencies(parsed.data as Scenario) : explain(parsed.error.issues);
  if (problem) throw new Error(problem.message);
  // The scenario of a stored run may have had one before.
  const [unasked] = unaskedExpectations(parsed.data as Scenario);
  if (unasked && unaskedExpectations(scenario).length === 0) throw new Error(unasked.message);
  if (parsed.data?.sweep) throw new Error('a sweep belongs in the file');
  return parsed.data as Scenario;
}

/** Every combination of the swept values. A path that is in `pinned` has that value alone. */
export function variantsOf({ sweep = {} }: Scenario, pinned: Settings = {}): Settings[] {
  return Object.entries(sweep).reduce<Settings[]>(
    (variants, [path, values]) =>
      variants.flatMap((variant) =>
        (Object.hasOwn(pinned, path) ? [pinned[path]] : values).map((value) => ({ ...variant, [path]: value })),
      ),
    [{}],
  );
}

/** `cluster.nodes=5`, which `--set` reads back as the same value. */
export function describeSetting([path, value]: [string, unknown]): string {
  const isWord = typeof value === 'string' && /^(?!(true|false|null)$)[A-Za-z][\w-]*$|^\d+(ms|s|m|h)$/i.test(value);
  return `${path}=${isWord ? value : JSON.stringify(value)}`;
}

export function sweepProblems(scenario: Scenario): Problem[] {
  const swept = Object.entries(scenario.sweep ?? {});
  if (swept.length === 0) return [];
  if (swept.reduce((count, [, values]) => count * values.length, 1) > MAX_VARIANTS) {
    return [{ path: ['sweep'], message: `this makes too many runs: the limit is ${MAX_VARIANTS}`, atKey: true }];
  }
  for (const variant of variantsOf(scenario)) {
    try {
      withSettings(scenario, variant);
    } catch (error) {
      const message = `with ${Object.entries(variant).map(describeSetting).join(', ')}: ${(error as Error).message}`;
      return [{ path: ['sweep'], message }];
    }
  }
  return [];
}
