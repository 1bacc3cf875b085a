// The text of a rabbitmq.conf, wherever it is held.
import { type Conf, parseConf } from '../../base/conf.js';
import type { SourceText } from '../../base/read/text.js';
import { isKnown } from '../model/setting-names.js';
import { type Part, unreadable } from './parts.js';

const FOLDED =
  'several settings are on one line, so the broker takes them for one value or a comment: give each its own line, in YAML with "|" and not ">"';

function hasSeveralSettings(line: string): boolean {
  const keys = [...line.matchAll(/(?<!\S)([\w.-]{1,100})\s{0,40}=/g)].map(([, key = '']) => key);
  return new Set(keys.filter(isKnown)).size > 1;
}

export function readConf({ text, file, at }: SourceText): { conf: Conf; doubts: Part[] } {
  const doubts = text.split('\n').flatMap((line, index) => {
    // A text with no lines of its own may have been folded, and a comment then swallows the settings after it.
    const written = at ? line : line.replace(/#.*/, '');
    return hasSeveralSettings(written) ? unreadable(at ?? { file, line: index + 1 }, FOLDED) : [];
  });
  return { conf: parseConf(text, file, at), doubts };
}
