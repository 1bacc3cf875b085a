// The parts of the manual that the code already says. A page marks each with <!--generated:NAME--> and <!--end-->.
import { RULES } from '../../../src/definitions/rules/catalogue.js';
import { catalogue } from '../../../src/load/catalogue.js';
import { loadScenario } from '../../../src/load/file.js';
import { FAULT_NAMES, FAULTS } from '../../../src/scenario/faults.js';
import { commandsBlock } from './commands.js';
import { keysOf, mappingsAt } from './schema-entries.js';

/** A line of a list: the code gives its beginning, and the page keeps the note that follows. */
type Entry = [id: string, beginning: string];

export const NO_NOTE = 'WRITE A NOTE HERE';

/** A line's id is its first code span. Its note follows a colon, or a question in italics. */
function notesIn(block: string): Map<string, string> {
  const lines = block.matchAll(/^- \[?`(.+?)`(?:\].*?\?\*|.*?:) (.+)$/gm);
  return new Map([...lines].map(([, id, note]) => [id, note]));
}

function list(entries: Entry[], notes: Map<string, string>): string[] {
  return entries.map(([id, beginning]) => `- ${beginning} ${notes.get(id) ?? NO_NOTE}`);
}

/** A key needs no note, and those that have none share a line. */
function keys(path: string[], notes: Map<string, string>): string[] {
  const all = mappingsAt(path).flatMap((mapping) => keysOf(mapping));
  const noted = all.filter(([key]) => notes.has(key)).map(([key, text]): Entry => [key, `${text}:`]);
  const others = all.filter(([key]) => !notes.has(key)).map(([, text]) => text);
  return [...list(noted, notes), ...(others.length > 0 ? [`- It also takes ${others.join(', ')}.`] : [])];
}

function faults(): Entry[] {
  return FAULT_NAMES.map((fault) => {
    const { needs, args } = FAULTS[fault];
    const own = 'shape' in args ? keysOf(mappingsAt(['steps', fault])[0], false).map(([, text]) => text) : [];
    const taken = own.length > 0 ? ` with ${own.join(', ')}` : '';
    return [fault, `\`${fault}\`${taken}${needs ? ` [${needs.join(', ')}]` : ''}:`];
  });
}

function expectations(): Entry[] {
  return mappingsAt(['steps', 'expect']).map((mapping) => {
    const [[name, first], ...others] = keysOf(mapping, false);
    return [name, `${first} with ${others.map(([, text]) => text).join(', ')}:`];
  });
}

function findings(severity: string): Entry[] {
  return Object.entries(RULES)
    .filter(([, rule]) => rule.severity === severity)
    .map(([id, { scenario }]) => [id, `\`${id}\`${scenario === null ? '' : ` (${scenario})`}:`]);
}

function scenarios(suite: string): Entry[] {
  return catalogue()
    .filter((entry) => entry.suite === suite)
    .map(({ name, file }) => [
      name,
      `[\`${name}\`](../../scenarios/${suite}/${name}.yaml) *${loadScenario(file).question}*`,
    ]);
}

function linesOf(name: string, notes: Map<string, string>): string[] {
  const [kind, ...path] = name.split('.');
  if (kind === 'commands') return commandsBlock();
  if (kind === 'keys') return keys(path, notes);
  if (kind === 'faults') return list(faults(), notes);
  if (kind === 'expectations') return list(expectations(), notes);
  if (kind === 'findings') return list(findings(path[0]), notes);
  if (kind === 'suite') return list(scenarios(path[0]), notes);
  return [];
}

/** The page with each of its blocks as the code has it now. */
export function regenerated(page: string): string {
  return page.replace(/^<!--generated:(.+?)-->\n(.*?)^<!--end-->$/gms, (_, name: string, old: string) => {
    const lines = linesOf(name, notesIn(old));
    if (lines.length === 0) throw new Error(`the code has nothing for the block "${name}"`);
    return [`<!--generated:${name}-->`, ...lines, '<!--end-->'].join('\n');
  });
}
