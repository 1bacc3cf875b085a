import { figure, listed } from '../base/formatting.js';
import type { NotJudged } from './result.js';

const MOST_NAMED = 5;

/** One entry for all the things that go unjudged for one reason, or none if there are none. */
export function notJudgedFor(what: string, things: readonly string[], why: string): NotJudged[] {
  const names = [...new Set(things)];
  const more = names.length > MOST_NAMED ? [`${figure(names.length - MOST_NAMED)} more`] : [];
  return names.length > 0 ? [{ what: `${what} ${listed([...names.slice(0, MOST_NAMED), ...more])}`, why }] : [];
}
