import { basename } from 'node:path';
import junit, { type Builder } from 'junit-report-builder';
import { printable } from '../base/formatting.js';
import { type Results, titleOf } from '../check/result.js';
import { versionOf } from '../stats/measures.js';
import { toTerminal } from './document.js';
import { notJudgedLines } from './findings.js';
import { healthSections } from './health.js';

/** XML 1.0 cannot hold these at all, escaped or not. */
function legal(text: string): string {
  return printable(text).replace(/[\p{Cs}\ufffe\uffff]/gu, '\ufffd');
}

/** For an element's body. The builder escapes only the first end of a CDATA section, so a second would close it. */
function body(text: string): string {
  return legal(text).replaceAll(']]>', ']] >');
}

/** A suite for each run and a case for each check. An inconclusive check is an error, so no CI shows it as green. */
export function renderJunit({ runs, skipped, error }: Results): string {
  // The package's types describe an ES module, and it is CommonJS.
  const builder = (junit as unknown as Builder).newBuilder().name('quorum-lab');
  const counts = new Map<string, number>();
  for (const run of runs) {
    const subject = legal(`${titleOf(run)} on ${versionOf(run)}`);
    const count = (counts.get(subject) ?? 0) + 1;
    counts.set(subject, count);
    // GitLab keeps only the first of the cases that have one name and class.
    const name = count > 1 ? `${subject}, run ${count}` : subject;
    const suite = builder
      .testSuite()
      .name(name)
      .property('folder', legal(basename(run.dir)));
    if (run.date !== null) suite.timestamp(legal(run.date.slice(0, 19)));
    if (run.environment.command) suite.property('command', legal(run.environment.command));
    for (const { id, verdict, detail, evidence } of run.checks) {
      const test = suite.testCase().className(name).name(legal(id));
      const repairs =
        id === 'health' ? toTerminal(healthSections(run.health ?? []), { width: 120, colour: false }) : '';
      const text = body([detail, repairs || (evidence && JSON.stringify(evidence))].filter(Boolean).join('\n'));
      if (verdict === 'fail') test.failure(legal(detail), 'fail').stacktrace(text);
      else if (verdict === 'inconclusive') test.error(legal(detail), 'inconclusive', text);
      else test.standardOutput(body(detail));
    }
    const unjudged = notJudgedLines(run).join('\n');
    if (unjudged) suite.testCase().className(name).name('not judged').skipped().standardOutput(body(unjudged));
  }
  for (const { scenario, rabbitmq, reason } of skipped) {
    const name = legal(`${scenario} on ${rabbitmq}`);
    builder.testSuite().name(name).testCase().className(name).name('run').skipped().standardOutput(body(reason));
  }
  if (error !== undefined || runs.length === 0) {
    const test = builder.testSuite().name('quorum-lab').testCase().className('quorum-lab').name('everything ran');
    test.error(legal(error ?? 'nothing ran'), 'inconclusive');
  }
  return `${builder.build()}\n`;
}
