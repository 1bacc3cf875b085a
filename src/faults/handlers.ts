import type { Fault } from '../scenario/faults.js';
import { brokerFaults } from './broker.js';
import { fileFaults } from './files.js';
import type { FaultHandlers } from './handler.js';
import { machineFaults } from './machine.js';
import { memoryFaults } from './memory.js';
import { networkFaults } from './network.js';
import { podFaults } from './pods.js';
import { processFaults } from './processes.js';
import { resourceFaults } from './resources.js';

/** `heal` and `relieve` have none: the injector does them with the other faults' `undo`. */
export const HANDLERS: FaultHandlers<Exclude<Fault, 'heal' | 'relieve'>> = {
  ...machineFaults,
  ...memoryFaults,
  ...processFaults,
  ...fileFaults,
  ...podFaults,
  ...networkFaults,
  ...resourceFaults,
  ...brokerFaults,
};
