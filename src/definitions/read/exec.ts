// Kubernetes hands the words of a probe or a hook to the program as they are, with no shell to split or join them.
import type { Field } from '../../base/read/yaml.js';

const SHELL = /(^|\/)(ba|da|a)?sh$/;
const TOOL = /(^|\/)rabbitmq(ctl|-[a-z]+)$/;
const OPERATOR = /^(&&|\|\|?|;|\d?>.*)$/;

export function wordsOf(handler: Field): string[] {
  return handler
    .get('exec', 'command')
    .items()
    .map((word) => word.text() ?? '');
}

/** Why the command does not do what its words say. */
export function flawOf([program = '', ...words]: readonly string[]): string | undefined {
  if (/\s/.test(program)) return 'its first word has a space, and so names no program';
  if (SHELL.test(program)) {
    const start = words.findIndex((word, index) => !/^[-+]/.test(word) && !/^[-+]\w*o$/.test(words[index - 1] ?? ''));
    const [script = '', ...rest] = start < 0 ? [] : words.slice(start);
    if (!words.slice(0, start).some((word) => /^-[a-z]*c[a-z]*$/.test(word)))
      return /\s/.test(script) ? 'without "-c" the shell takes the script for the name of a file' : undefined;
    return rest.length > 0 && !/\$\{?[\d@*]/.test(script) ? 'the shell runs only the first word after "-c"' : undefined;
  }
  if (!TOOL.test(program)) return undefined;
  if (words.some((word) => OPERATOR.test(word))) return 'only a shell joins or redirects commands';
  return /\s/.test(words.find((word) => !/^(-\S+|\d+)$/.test(word)) ?? '')
    ? 'the tool gets several words as one'
    : undefined;
}
