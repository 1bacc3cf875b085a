// Reads the stages and actions out of a runbook that its user may have edited. No shell ever sees it.
import { UsageError } from '../../../base/errors.js';
import { VERSION } from '../../../scenario/values.js';
import { type Action, type Command, FILES, type Manual, type Nodes, PLAIN_STEPS, WAY_BACK_MARK } from './runbook.js';

export type ReadAction = Action & { readonly line: number };

export interface ReadWayBack {
  readonly name: string;
  /** Of the sentence that says where it starts. */
  readonly line: number;
  /** How many actions of its stage come before that. */
  readonly after: number;
  readonly actions: ReadAction[];
}

export interface ReadStage {
  readonly title: string;
  readonly actions: ReadAction[];
  readonly waysBack: ReadWayBack[];
}

type Refuse = (cause: string) => never;

const MOST_STAGES = 200;
const SHELLS = ['sh', 'bash', 'shell'];
const MANUAL_STEPS =
  [...Object.values(PLAIN_STEPS), 'start every node on VERSION'].map((step) => `"${step}", `).join('') +
  '"stop the applications of vhost NAME", "start the [changed] applications of vhost NAME", "install rabbitmq.conf on node N", "install definitions.json on node N", "restart node N" or "upgrade node N to VERSION"';

const WAY_BACK_STARTS = /^\W*Way back (\w+) starts here\b/i;
const WAY_BACK_HEADING = /^Way back (\w+)(?::|$)/i;

/** A line of prose that begins with a command or a fence, also after the marks of a list, a quotation or a prompt. */
const STRAY =
  /^([\s>*+$-]|\d+[.)]|\[[ x]\])*(`?(sudo )?rabbitmq(ctl|-(diagnostics|plugins|queues|streams|upgrade)) |`{3}|~{3})/;

/** A piece of a word that means in a POSIX shell just what it says: quoted, escaped or plain. */
const PIECE = /'([^']*)'|"((?:[^"\\$`]|\\["\\$`]|\\(?=[^"\\$`]))*)"|\\(.)|([^\s'"\\$`|&;<>()*?[\]{}~]+)/y;

function wordsOf(text: string, refuse: Refuse): { words: string[]; comment: string } {
  const words: string[] = [];
  let at = text.search(/\S|$/);
  while (at < text.length && text[at] !== '#') {
    let word = '';
    while (/\S/.test(text[at] ?? '')) {
      PIECE.lastIndex = at;
      const [, single, double, escaped, plain] =
        PIECE.exec(text) ??
        refuse(
          `${JSON.stringify(text[at])} needs a shell, or a quote is not closed. A rehearsal runs one plain command a line: put a word with such a sign in single quotes`,
        );
      word += single ?? double?.replace(/\\(["\\$`])/g, '$1') ?? escaped ?? plain;
      at = PIECE.lastIndex;
    }
    words.push(word);
    at += text.slice(at).search(/\S|$/);
  }
  return { words, comment: text.slice(at + 1).trim() };
}

function nodesIn(text: string): Nodes | undefined {
  const [all, number] = /^on (?:every node|node ([1-9]\d?))$/.exec(text) ?? [];
  return all === undefined ? undefined : number === undefined ? 'every' : Number(number);
}

/** A word of a check's text that is in quotes, because an interactive zsh reads a comment as more of the command. */
const QUOTED = /(?<=^| )'((?:[^']|'\\'')*)'(?= |$)/g;

function untilIn(comment: string, refuse: Refuse): Command['until'] {
  if (!/^until\b/i.test(comment)) return undefined;
  const [, count, are = ''] =
    /^until (\d{1,6}|no) lines? (?:is|are): (\S.*)$/.exec(comment) ??
    refuse('write a check as "# until 3 lines are: TEXT" or "# until no line is: TEXT"');
  return {
    lines: count === 'no' ? 0 : Number(count),
    are: are.replace(QUOTED, (_, word: string) => word.replaceAll(`'\\''`, "'")),
  };
}

function manualStep(words: readonly string[], refuse: Refuse): Manual {
  const [verb, object] = words;
  const text = words.join(' ');
  const [plain] = Object.entries(PLAIN_STEPS).find(([, step]) => step === text) ?? [];
  if (plain) return { kind: plain as keyof typeof PLAIN_STEPS };
  const [starts, version] = /^start every node(?: on (\d\S*))?$/.exec(text) ?? [];
  if (starts && (version === undefined || VERSION.test(version))) return { kind: 'startNodes', on: version };
  if ((verb === 'stop' || verb === 'start') && words.slice(1, -1).join(' ') === 'the applications of vhost')
    return { kind: verb, vhost: words.at(-1) as string };
  if (words.slice(0, -1).join(' ') === 'start the changed applications of vhost')
    return { kind: 'start', vhost: words.at(-1) as string, isChanged: true };
  const on = nodesIn(words.slice(2).join(' '));
  if (verb === 'install' && on && (object === FILES.conf || object === FILES.definitions))
    return { kind: verb, file: object, on };
  if (/^restart node [1-9]\d?$/.test(text)) return { kind: 'restart', node: Number(words[2]) };
  const [, node, to = ''] = /^upgrade node ([1-9]\d?) to (\d\S*)$/.exec(text) ?? [];
  return VERSION.test(to)
    ? { kind: 'upgrade', node: Number(node), to }
    : refuse(`a rehearsal cannot play this step. It knows ${MANUAL_STEPS}`);
}

interface Block {
  readonly fence: string;
  readonly language: string;
  readonly line: number;
  readonly isWayBack: boolean;
  on?: Nodes;
}

function actionIn(text: string, block: Block, refuse: Refuse): Action | undefined {
  const { words, comment } = wordsOf(text, refuse);
  if (words.length === 0) {
    if (comment.startsWith(WAY_BACK_MARK) && !block.isWayBack)
      refuse('this block is part of a way back, so put it under a heading such as "## Way back 2"');
    if (/^until\b/i.test(comment)) refuse('put the check on the line of its command');
    if (/^on (node|every|all|each)\b/i.test(comment))
      block.on = nodesIn(comment) ?? refuse('write "# on node 2" or "# on every node"');
    return undefined;
  }
  if (/^on (node|every|all|each)\b/i.test(comment)) refuse('put the node on a line of its own, above the command');
  if (block.language === 'manual') return manualStep(words, refuse);
  return { kind: 'command', words, on: block.on, until: untilIn(comment, refuse) };
}

/** Each `##` heading begins a stage or a way back. What a reader of the page takes for a step is run or refused, and never skipped. */
export function readRunbook(text: string, file: string): { stages: ReadStage[]; notRun: number[] } {
  const stages: ReadStage[] = [{ title: 'Before the first heading', actions: [], waysBack: [] }];
  const waysBack = new Map<string, ReadWayBack>();
  /** The stage or way back under whose heading the line is. */
  let section: ReadStage | ReadWayBack = stages[0] as ReadStage;
  let block: Block | undefined;
  let commentLine: number | undefined;
  const notRun: number[] = [];
  for (const [index, written] of text.split('\n').entries()) {
    const line = index + 1;
    const refuse: Refuse = (cause) => {
      throw new UsageError(`${file}:${line}: ${cause}`);
    };
    const [, fence, language = ''] = /^\s*(`{3,}(?!.*`)|~{3,})\s*(\S*)/.exec(written) ?? [];
    if (block && fence?.startsWith(block.fence) && language === '') block = undefined;
    else if (block) {
      const action = block.language === 'text' ? undefined : actionIn(written, block, refuse);
      if (action) section.actions.push({ ...action, line });
    } else if (commentLine !== undefined || written.trimStart().startsWith('<!--')) {
      commentLine = written.includes('-->') ? undefined : (commentLine ?? line);
    } else if (fence !== undefined) {
      if (![...SHELLS, 'manual', 'text'].includes(language.toLowerCase()))
        refuse('mark this block as "sh" for commands, "manual" for manual steps, or "text" for what is not to be run');
      block = { fence, language: language.toLowerCase(), line, isWayBack: 'after' in section };
      if (block.language === 'text') notRun.push(line);
    } else if (STRAY.test(written))
      refuse('put this command in a block that begins with ```sh on a line of its own, outside any quotation');
    else if (/^ {0,3}##\s/.test(written)) {
      const title = written
        .trim()
        .slice(3)
        .trim()
        .replace(/\\(\p{P}|\p{S})/gu, '$1');
      const [, name] = WAY_BACK_HEADING.exec(title) ?? [];
      section =
        name === undefined
          ? { title, actions: [], waysBack: [] }
          : (waysBack.get(name) ?? refuse(`no stage above has a line that begins "Way back ${name} starts here"`));
      if ('waysBack' in section) stages.push(section);
    } else if (!written.trimStart().startsWith('#')) {
      const [, name] = WAY_BACK_STARTS.exec(written) ?? [];
      if (name === undefined) continue;
      if (waysBack.has(name)) refuse(`way back ${name} already starts on line ${waysBack.get(name)?.line}`);
      if (!('waysBack' in section) || section.actions.length === 0)
        return refuse('a way back starts after a step of a stage');
      const wayBack = { name, line, after: section.actions.length, actions: [] };
      waysBack.set(name, wayBack);
      section.waysBack.push(wayBack);
    }
  }
  if (block) throw new UsageError(`${file}:${block.line}: this block is never closed: end it with ${block.fence}`);
  if (commentLine !== undefined)
    throw new UsageError(`${file}:${commentLine}: this comment is never closed: end it with -->`);
  const empty = [...waysBack.values()].find(({ actions }) => actions.length === 0);
  if (empty)
    throw new UsageError(
      `${file}:${empty.line}: way back ${empty.name} has no steps: put them under "## Way back ${empty.name}", or remove this line`,
    );
  if (waysBack.size > MOST_STAGES)
    throw new UsageError(`${file}: it has ${waysBack.size} ways back: the limit is ${MOST_STAGES}`);
  const filled = stages.filter(({ actions }) => actions.length > 0);
  if (filled.length === 0)
    throw new UsageError(`${file}: it has no commands, which go in blocks that begin with \`\`\`sh`);
  if (filled.length > MOST_STAGES)
    throw new UsageError(`${file}: it has ${filled.length} stages: the limit is ${MOST_STAGES}`);
  return { stages: filled, notRun };
}
