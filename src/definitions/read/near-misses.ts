// Files in a folder that gave nothing, although their names say that they are the broker's.
import { basename, dirname, resolve } from 'node:path';
import type { SourceText } from '../../base/read/text.js';
import type { UnreadablePart } from './parts.js';

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function causeOf({ file, text }: SourceText, isBesideDeployment: boolean, isBesideConf: boolean): string | undefined {
  const name = basename(file);
  const title = `${basename(dirname(resolve(file)))}/${name}`;
  const isBrokers = /rabbit/i.test(title) && !/operator|exporter/i.test(title);
  if (/(definition|rabbit).*\.json/i.test(name) && !isJson(text))
    return 'this is not JSON, so it was passed over: if it holds definitions, name it to see what is wrong';
  if (/values.*\.ya?ml/i.test(name) && (isBesideDeployment || isBesideConf || isBrokers) && /^[^#\s-]/m.test(text))
    return "these values do not show by themselves that they are the broker's: if they are, name each values file, in order";
  if (/compose.*\.ya?ml/i.test(name) && isBesideDeployment && /rabbit|rmq/i.test(text))
    return 'this Compose file was not laid over the other: if you use it, name each, in order';
  return undefined;
}

/** `layers` are the files of Helm values and Compose that were read, and `confs` those of settings. */
export function nearMisses(
  silent: readonly SourceText[],
  layers: readonly string[],
  confs: readonly string[],
): UnreadablePart[] {
  const isBeside = (files: readonly string[], { file }: SourceText): boolean =>
    files.some((each) => dirname(each) === dirname(file));
  return silent.flatMap((text) => {
    const cause = layers.includes(text.file) ? undefined : causeOf(text, isBeside(layers, text), isBeside(confs, text));
    return cause === undefined ? [] : { at: { file: text.file, line: 1 }, cause };
  });
}
