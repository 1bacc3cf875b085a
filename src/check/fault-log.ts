import type { EventOf } from '../history/events.js';
import { FAULTS } from '../scenario/faults.js';
import type { FaultRecord } from './result.js';

/** The faults and repairs of a run or a game day, each with the times at which it began, took effect and was over. */
export class FaultLog {
  readonly all: FaultRecord[] = [];
  /** The repair that each node has yet to come back from. */
  readonly #unready = new Map<string, FaultRecord>();

  begin({ step, fault, nodes, of, t }: EventOf<'begin'>): FaultRecord {
    const record = {
      step,
      fault,
      nodes,
      ...(of !== undefined && { of }),
      begin: t,
      effect: null,
      proof: null,
      ready: null,
    };
    this.all.push(record);
    return record;
  }

  /** Returns undefined if it is not the fault that began last. */
  effect({ step, fault, nodes, t, proof }: EventOf<'effect'>): FaultRecord | undefined {
    const record = this.all.at(-1);
    if (record?.fault !== fault || record.step !== step) return undefined;
    record.effect = t;
    record.proof = proof;
    if (FAULTS[fault].repairs) for (const node of nodes) this.#unready.set(node, record);
    return record;
  }

  ready({ node, t }: EventOf<'ready'>): void {
    const record = this.#unready.get(node);
    this.#unready.delete(node);
    if (record && !record.nodes.some((other) => this.#unready.has(other))) record.ready = t;
  }
}
