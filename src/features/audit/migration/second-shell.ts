// Under root, Debian's rabbitmqctl puts each word in double quotes, escapes only the quotes in it, and hands the line to
// "su -c". So a runbook that has a word which that shell would change or run first tries a harmless word of the same kind.
import { actionsOf, type Command, command, type Paragraph, type Stage } from './runbook.js';

/** In double quotes, a dollar sign means nothing before a bar, a closing bracket or the end, as patterns have it. */
const CHANGED = /`|\\([\\$"]|$)|\$(?![|)]|$)/;

export function isChangedBySecondShell(word: string): boolean {
  return CHANGED.test(word);
}

/** The second shell makes one backslash of these two. */
export const SHELL_CHECK: Command = command([
  ...['rabbitmqctl', 'eval'],
  'byte_size(_1) =:= 2 orelse exit(<<"This rabbitmqctl passes its words through a second shell, which would change your names. Run the runbook as the user rabbitmq.">>).',
  '\\\\',
]);

const CHECK: Paragraph = {
  text: 'Check that rabbitmqctl gets its words as they are written, since a second shell would change a name or a pattern of yours, or run a part of it. If this fails, go on in a shell of the user rabbitmq. Repeat it in each new shell.',
  actions: [SHELL_CHECK],
};

function needsCheck(actions: Paragraph['actions']): boolean {
  return actions.some((each) => each.kind === 'command' && each.words.some(isChangedBySecondShell));
}

function checked<T extends Paragraph>(paragraphs: readonly T[], isNeeded = false): readonly (T | Paragraph)[] {
  return isNeeded || needsCheck(paragraphs.flatMap(({ actions }) => actions)) ? [CHECK, ...paragraphs] : paragraphs;
}

/** The check comes before anything changes. A stage or a way back may be run on another night, so it has its own. */
export function withShellChecks(stages: readonly Stage[]): Stage[] {
  return stages.map((stage, index) => ({
    ...stage,
    parts: checked(
      stage.parts.map((part) => (part.wayBack ? { ...part, wayBack: checked(part.wayBack) } : part)),
      index === 0 && needsCheck(stages.flatMap(actionsOf)),
    ),
  }));
}
