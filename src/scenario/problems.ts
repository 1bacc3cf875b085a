import type { z } from 'zod';
import { listed, unknownName } from '../base/formatting.js';

export type Path = readonly PropertyKey[];

export interface Problem {
  readonly path: Path;
  readonly message: string;
  /** The fault is in the last key of the path, not in its value. */
  readonly atKey?: boolean;
}

const SHAPES: Readonly<Record<string, string>> = {
  string: 'text',
  number: 'a number',
  boolean: 'true or false',
  object: 'a mapping',
  record: 'a mapping',
  array: 'a list',
  tuple: 'a list',
};

function shown(value: unknown): string {
  if (value === null) return 'nothing';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a mapping';
  return (typeof value === 'string' ? JSON.stringify(value) : String(value)).slice(0, 60);
}

/** Whether this branch of a union failed only because the value is of another kind altogether. */
function isOtherKind(issues: readonly z.core.$ZodIssue[], value: unknown): boolean {
  return issues.some((issue) => {
    if (issue.path.length > 0) return false;
    if (issue.code === 'invalid_union') return issue.errors.every((branch) => isOtherKind(branch, value));
    if (issue.code === 'invalid_value') return typeof value !== 'string';
    if (issue.code === 'custom') return issue.params?.atKey === true;
    return issue.code === 'invalid_type' && issue.expected !== 'int';
  });
}

function quotingHint({ expected, input }: z.core.$ZodIssueInvalidType, isPlainText: boolean): string {
  if (expected === 'string') return isPlainText && typeof input !== 'object' ? ' (put it in quotes)' : '';
  const wouldFit = expected === 'number' ? /^\d+(\.\d+)?$/ : /^(true|false)$/;
  return typeof input === 'string' && wouldFit.test(input) ? ' (remove the quotes)' : '';
}

/** Puts the schema's complaints in the words of someone who is editing the file. */
export function explain(issues: readonly z.core.$ZodIssue[], parent: Path = []): Problem[] {
  return issues.flatMap((issue): Problem[] => {
    const path = [...parent, ...issue.path];
    const key = String(path.findLast((part) => typeof part === 'string') ?? 'scenario');
    const isAboutValue = ['invalid_type', 'invalid_union', 'invalid_value'].includes(issue.code);
    if (isAboutValue && issue.input === undefined) return [{ path, message: `"${key}" is missing: add it here` }];
    switch (issue.code) {
      case 'unrecognized_keys':
        return [{ path: [...path, issue.keys[0] ?? ''], message: issue.message, atKey: true }];
      case 'invalid_key':
        return [{ path, message: issue.issues[0]?.message ?? issue.message, atKey: true }];
      case 'invalid_union': {
        const [branch] = issue.errors.filter((errors) => !isOtherKind(errors, issue.input));
        return branch ? explain(branch, path) : [{ path, message: `${issue.message}, not ${shown(issue.input)}` }];
      }
      case 'invalid_value': {
        const choices = issue.values.map(String);
        if (typeof issue.input === 'string') return [{ path, message: unknownName('value', issue.input, choices) }];
        return [{ path, message: `expected ${listed(choices, 'or')}, not ${shown(issue.input)}` }];
      }
      case 'invalid_type': {
        const isStock = issue.message.startsWith('Invalid input');
        const expected = isStock ? `"${key}" takes ${SHAPES[issue.expected] ?? issue.expected}` : issue.message;
        return [{ path, message: `${expected}, not ${shown(issue.input)}${quotingHint(issue, isStock)}` }];
      }
      default:
        return [{ path, message: issue.message, atKey: issue.code === 'custom' && issue.params?.atKey === true }];
    }
  });
}
