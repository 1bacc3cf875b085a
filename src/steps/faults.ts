import { EnvironmentError } from '../base/errors.js';
import type { Injection } from '../faults/handler.js';
import { FAULT_NAMES, type Fault } from '../scenario/faults.js';
import type { StepHandler, StepHandlers } from './context.js';

const inject: StepHandler<Fault> = async ({ injector, injections }, { verb: fault, args, number, as, bootFails }) => {
  if (fault === 'heal' && typeof args === 'string') {
    if (await injector.undo(injections.get(args) as Injection, number)) return undefined;
    throw new EnvironmentError(`nothing is left of the fault "${args}"`);
  }
  const injection = await injector.inject({ fault, args, step: number, bootFails: bootFails !== undefined });
  if (as !== undefined) injections.set(as, injection);
  return injection.nodes;
};

export const faults = Object.fromEntries(FAULT_NAMES.map((fault) => [fault, inject])) as StepHandlers<Fault>;
