import { stringify } from 'yaml';
import { counted, listed } from '../base/formatting.js';
import type { Step, StepOf } from './steps.js';

function inline(value: unknown): string {
  return stringify(value, { collectionStyle: 'flow', flowCollectionPadding: false, lineWidth: 0 })
    .trim()
    .replace(/\s*\n\s*/g, ' ')
    .replace(/\[([^[\],]*)\]/g, '$1')
    .replace(/^\{(.*)\}$/, '$1');
}

/** A step in one line, for progress and for messages. */
export function describeStep(step: Step): string {
  return inFull(step).replace(/^(.{299}).{2,}/u, '$1…') + overlapOf(step);
}

function overlapOf({ background }: Step): string {
  if (!background) return '';
  const { after, every, times } = background;
  return [' in the background', after && `after ${after}`, every && `every ${every}`, times && counted(times, 'time')]
    .filter(Boolean)
    .join(', ');
}

function by({ args: { protocol } }: StepOf<'publish' | 'consume'>): string {
  return protocol === undefined ? '' : ` by ${protocol}`;
}

function inFull(step: Step): string {
  switch (step.verb) {
    case 'publish': {
      const { to, rate, count } = step.args;
      return `publish ${rate === undefined ? count : `${rate}/s`} to ${listed(to)}${by(step)}`;
    }
    case 'consume':
      return `consume from ${listed(step.args.from)}${by(step)}${step.args.reply === 'ack' ? '' : ` (${step.args.reply})`}`;
    case 'trace':
      return 'like' in step.args
        ? `trace like ${step.args.like}`
        : `trace ${counted(step.args.routes.length, 'route')}`;
    case 'heal':
      return step.args === null ? 'heal' : `heal ${step.args}`;
    case 'client':
    case 'service':
    case 'ctl':
      return (step.args.run ?? ['compose', ...('compose' in step.args ? (step.args.compose ?? []) : [])])
        .join(' ')
        .replace(/\s+/g, ' ')
        .trim()
        .replace(/^(.{119}).{2,}/u, '$1…');
    default:
      return `${step.verb} ${inline(step.args)}`;
  }
}
