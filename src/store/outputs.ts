// Reports have fixed names in a folder that the user chose, so a report replaces only a file that the lab wrote.
import { closeSync, lstatSync, openSync, readSync } from 'node:fs';
import { atPath, UsageError } from '../base/errors.js';
import { listed } from '../base/formatting.js';
import { replaceFile } from '../base/text-file.js';

export const REPORTS = { html: 'report.html', junit: 'junit.xml', summary: 'summary.md' } as const;

/** How each kind begins. The files of earlier releases must go on matching. */
const SIGNATURES = [
  /^<!doctype html>\n<html lang="en"><head>(?:<meta [^>]*>)*<title>[^<]* \(quorum-lab\)<\/title>/,
  /^<\?xml [^>]*>\s*<testsuites [^>]*name="quorum-lab"/,
  /^# \S+ quorum-lab: (?:pass|fail|inconclusive)\n/,
  /^date,night,scenario,rabbitmq,topic,subject,runs,verdict,/,
  /^# "quorum-lab report" wrote this file/,
  /^# Estimates from the rehearsal \(quorum-lab\)\n/,
  // A decision record whose status somebody has changed is theirs.
  /^---\nstatus: proposed\n.*\bquorum-lab decide /s,
];
const HEAD_BYTES = 1 << 20;

function headOf(file: string): string {
  const descriptor = openSync(file, 'r');
  try {
    const head = Buffer.allocUnsafe(HEAD_BYTES);
    return head.toString('utf8', 0, readSync(descriptor, head));
  } finally {
    closeSync(descriptor);
  }
}

/** The lab makes no links, so a link is somebody else's. An empty file, as from `mktemp`, has nothing to lose. */
function isForeign(file: string): boolean {
  const found = lstatSync(file, { throwIfNoEntry: false });
  if (!found?.isFile()) return found !== undefined;
  const head = headOf(file)
    .replace(/^\ufeff/, '')
    .replaceAll('\r\n', '\n');
  return head !== '' && !SIGNATURES.some((signature) => signature.test(head));
}

/** For a command to call before it starts anything. `flag` is the one that chooses another place. */
export function requireReplaceable(files: readonly string[], flag = '--out'): void {
  const foreign = files.filter((file) => atPath(file, () => isForeign(file)));
  if (foreign.length === 0) return;
  const them = foreign.length > 1 ? 'them' : 'it';
  throw new UsageError(
    `${listed(foreign)} would be replaced, and quorum-lab did not write ${them}: move ${them}, or choose another place with ${flag}`,
  );
}

/** Writes each text to its path, or none of them if one would replace somebody else's file. */
export function writeOutputs(texts: Readonly<Record<string, string>>, flag?: string): void {
  requireReplaceable(Object.keys(texts), flag);
  for (const [file, text] of Object.entries(texts)) replaceFile(file, text);
}
