import { figure } from '../base/formatting.js';
import type { NotJudged } from './result.js';

const MOST_NAMED = 5;

/** One entry for all the things that go unjudged for one reason, or none if there are none. */
export function notJudgedFor(what: string, things: readonly string[], why: string, most = MOST_NAMED): NotJudged[] {
  const names = [...new Set(things)];
  if (names.length === 0) return [];
  const shown = names.length > most ? [...names.slice(0, most), `${figure(names.length - most)} more`] : names;
  const list = shown.length > 1 ? `${shown.slice(0, -1).join(', ')} and ${shown.at(-1)}` : shown[0];
  return [{ what: `${what} ${list}`, why }];
}
