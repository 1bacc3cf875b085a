import { buffer } from 'node:stream/consumers';
import { UsageError } from '../../../base/errors.js';
import { listed } from '../../../base/formatting.js';
import type { SourceText } from '../../../base/read/text.js';
import { decodeText, readText } from '../../../base/text-file.js';
import { EXIT } from '../../../cli/exit.js';
import { PROGRAM, print, printJson, styleOf } from '../../../cli/output.js';
import { type Audited, auditDefinitions, type Question } from '../../../definitions/audit.js';
import { readClusterFiles, readClusters } from '../../../definitions/read/cluster-files.js';
import { MAX_CONF_MEGABYTES, MAX_FILE_MEGABYTES } from '../../../definitions/read/parts.js';
import { parseWaivers } from '../../../definitions/read/waivers.js';
import type { Severity } from '../../../definitions/rules/catalogue.js';
import { toMarkdown, toTerminal } from '../../../report/document.js';
import { MAX_YAML_MEGABYTES } from '../../../scenario/yaml.js';
import { overall } from '../overall.js';
import { auditsPage } from '../report/audit.js';

export interface InputFlags {
  readonly conf?: string;
  readonly pick?: string;
  readonly waivers?: string;
  readonly rabbitmq?: string;
  readonly upgradeTo?: string;
  readonly nodes?: number;
  readonly failOn?: Severity | 'never';
  readonly json?: true;
  readonly markdown?: true;
}

const MOST_NAMED = 3;

/** The files, as a heading names them. */
export function inputName(files: string | readonly string[]): string {
  const names = [files].flat().map((file) => (file === '-' ? 'standard input' : file));
  return names.length > MOST_NAMED ? `${names[0]} and ${names.length - 1} more files` : listed(names);
}

async function* upTo(megabytes: number, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let total = 0;
  for await (const chunk of chunks) {
    total += chunk.length;
    if (total > megabytes * 1e6) throw new UsageError(`standard input is larger than the limit of ${megabytes} MB`);
    yield chunk;
  }
}

async function read(file: string, megabytes: number): Promise<SourceText> {
  if (file !== '-') return { file, text: readText(file, megabytes) };
  if (process.stdin.isTTY) throw new UsageError('"-" is standard input, which is a terminal here: pipe the file in');
  return { file: inputName(file), text: decodeText(await buffer(upTo(megabytes, process.stdin)), inputName(file)) };
}

async function readInputs(
  files: readonly string[],
  flags: InputFlags,
): Promise<{ inputs: (string | SourceText)[]; asked: Omit<Question, 'definitions'> }> {
  const { conf, waivers } = flags;
  if ([...files, conf, waivers].filter((each) => each === '-').length > 1)
    throw new UsageError('only one file can come from standard input');
  const inputs = await Promise.all(files.map((file) => (file === '-' ? read(file, MAX_FILE_MEGABYTES) : file)));
  if (conf !== undefined) inputs.push({ ...(await read(conf, MAX_CONF_MEGABYTES)), isConf: true });
  const waived = waivers === undefined ? undefined : await read(waivers, MAX_YAML_MEGABYTES);
  const { rabbitmq, upgradeTo, nodes, failOn } = flags;
  return {
    inputs,
    asked: { rabbitmq, upgradeTo, nodes, failOn, waivers: waived && parseWaivers(waived.text, waived.file) },
  };
}

/** About the one cluster that the files describe, or the one that is picked. */
export async function readQuestion(files: readonly string[], flags: InputFlags): Promise<Question> {
  const { inputs, asked } = await readInputs(files, flags);
  return { ...asked, ...readClusterFiles(inputs, flags.pick) };
}

interface AuditFlags extends InputFlags {
  readonly all?: true;
  readonly plan?: string;
}

export async function audit(files: readonly string[], flags: AuditFlags): Promise<number> {
  if (flags.plan !== undefined && flags.upgradeTo === undefined)
    throw new UsageError('--plan needs the version to upgrade to: add --upgrade-to, such as --upgrade-to 4.3');
  const { inputs, asked } = await readInputs(files, flags);
  const clusters = flags.plan === undefined ? readClusters(inputs, flags.pick) : [readClusterFiles(inputs, flags.pick)];
  const all = clusters.map((cluster) => auditDefinitions({ ...asked, ...cluster }));
  const audits = overall(all.map((each) => each.audit));
  if (flags.json) printJson(audits);
  else {
    const page = auditsPage(audits, { file: inputName(files), program: PROGRAM, all: flags.all });
    print(flags.markdown ? toMarkdown(page) : toTerminal(page, styleOf(process.stdout)));
  }
  if (flags.plan !== undefined) (await import('./migration.js')).writePlan(all[0] as Audited, flags.plan, flags);
  return EXIT[audits.verdict];
}
