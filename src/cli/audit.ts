import { buffer } from 'node:stream/consumers';
import { type Audited, auditDefinitions } from '../audit/audit.js';
import { parseDefinitions } from '../audit/read/definitions.js';
import { parseWaivers } from '../audit/read/waivers.js';
import type { Severity } from '../audit/rules/catalogue.js';
import { parseConf } from '../conf.js';
import { UsageError } from '../errors.js';
import { auditPage } from '../report/audit.js';
import { toMarkdown, toTerminal } from '../report/document.js';
import { MAX_YAML_MEGABYTES } from '../scenario/yaml.js';
import { decodeText, readText } from '../text-file.js';
import { EXIT } from './exit.js';
import { PROGRAM, print, printJson, styleOf } from './output.js';

const MAX_DEFINITIONS_MEGABYTES = 200;
const MAX_CONF_MEGABYTES = 2;

export interface InputFlags {
  readonly conf?: string;
  readonly waivers?: string;
  readonly rabbitmq?: string;
  readonly upgradeTo?: string;
  readonly nodes?: number;
  readonly failOn?: Severity | 'never';
  readonly json?: true;
  readonly markdown?: true;
}

export function inputName(file: string): string {
  return file === '-' ? 'standard input' : file;
}

async function* upTo(megabytes: number, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let total = 0;
  for await (const chunk of chunks) {
    total += chunk.length;
    if (total > megabytes * 1e6) throw new UsageError(`standard input is larger than the limit of ${megabytes} MB`);
    yield chunk;
  }
}

async function read<T>(file: string, megabytes: number, parse: (text: string, file: string) => T): Promise<T> {
  if (file !== '-') return parse(readText(file, megabytes), file);
  if (process.stdin.isTTY) throw new UsageError('"-" is standard input, which is a terminal here: pipe the file in');
  return parse(decodeText(await buffer(upTo(megabytes, process.stdin)), inputName(file)), inputName(file));
}

export async function auditFiles(file: string, flags: InputFlags): Promise<Audited> {
  const { conf, waivers } = flags;
  if ([file, conf, waivers].filter((each) => each === '-').length > 1)
    throw new UsageError('only one file can come from standard input');
  return auditDefinitions({
    ...flags,
    definitions: await read(file, MAX_DEFINITIONS_MEGABYTES, parseDefinitions),
    conf: conf === undefined ? undefined : await read(conf, MAX_CONF_MEGABYTES, parseConf),
    waivers: waivers === undefined ? undefined : await read(waivers, MAX_YAML_MEGABYTES, parseWaivers),
  });
}

export async function audit(file: string, flags: InputFlags & { readonly all?: true }): Promise<number> {
  const { audit } = await auditFiles(file, flags);
  if (flags.json) printJson(audit);
  else {
    const page = auditPage(audit, { file: inputName(file), program: PROGRAM, all: flags.all });
    print(flags.markdown ? toMarkdown(page) : toTerminal(page, styleOf(process.stdout)));
  }
  return EXIT[audit.verdict];
}
