import { stripVTControlCharacters } from 'node:util';
import { hidden, knownIn, UNMISTAKABLE } from '../base/secrets/hide.js';
import { UserProgram, variablesOf } from './program.js';

/**
 * Every line that begins with the verb is a claim, whatever follows. One that was passed over for its form would be a
 * message whose loss nobody looks for.
 */
export function claimIn(line: string, verb: 'sent' | 'processed'): { id: string; receipt?: string } | undefined {
  const [, said, rest] = /^(\S+)\s+(.+)$/s.exec(stripVTControlCharacters(line).trim()) ?? [];
  if (said !== verb || rest === undefined) return undefined;
  const [, id, receipt] = (verb === 'processed' && /^(\S+)\s+(\S+)$/.exec(rest)) || [];
  return id !== undefined && receipt !== undefined ? { id, receipt } : { id: rest };
}

/** A user's publisher or consumer, which prints the id of each message that it has sent or processed. */
export class ClientProgram extends UserProgram<'client'> {
  async run(): Promise<void> {
    const { client, step } = this;
    const { history } = this.context;
    let hasBadId = false;
    const takes = (line: string, isWhole: boolean): boolean => {
      this.isDone ||= line === 'done';
      const claim = isWhole && claimIn(line, step.args.to ? 'sent' : 'processed');
      if (!claim) return false;
      if (knownIn(line, UNMISTAKABLE).length === 0) {
        history.record({ type: 'claim', client, ...claim });
        return true;
      }
      // Such an id can be neither recorded nor changed, and without it a loss could go unseen.
      const reason = `its program said "${hidden(line).slice(0, 300)}", and a message's id cannot hold a secret`;
      if (!hasBadId) history.record({ type: 'abandoned', step: step.number, reason });
      hasBadId = true;
      return false;
    };
    await this.supervise([this.asProcess((start) => this.withGiven(variablesOf(this.setUp, start)))], { takes });
    this.recordStart();
  }
}
