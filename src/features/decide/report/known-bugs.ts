// What a decision record says of the broker's own bugs.
import { counted } from '../../../base/formatting.js';
import type { Result } from '../../../check/result.js';
import { type KnownBug, knownBugs, type Presence, presenceOf } from '../../../load/known-bugs.js';
import type { Section, Text } from '../../../report/document.js';
import type { Candidate, Decision } from '../decision.js';
import type { Requirements } from '../requirements-schema.js';

const HEADING = 'Known bugs of the versions measured';
const WORDS: Readonly<Record<Presence, string>> = { seen: 'yes', untried: 'not tried', absent: 'no' };

/** An option on one of the versions that its runs began on. */
interface Measured {
  readonly name: string;
  readonly rabbitmq: string;
  presenceOf(bug: KnownBug): Presence;
}

function measuredOf(file: Requirements, { name, cells, price }: Candidate): Measured[] {
  const runs = [...cells.flatMap(({ measurements }) => measurements.map(({ run }) => run)), price.run];
  const started = runs.filter((run): run is Result => run?.environment.metadataStore !== undefined);
  const byVersion = new Map(started.map(({ environment }) => [environment.rabbitmq ?? '', environment.metadataStore]));
  const type = file.options[name]?.type;
  return [...byVersion].map(([rabbitmq, store]) => ({
    name,
    rabbitmq,
    presenceOf: (each) => ((each.bug.queueType ?? type) === type ? presenceOf(each, rabbitmq, store) : 'absent'),
  }));
}

/** For the outcome, so that nobody accepts the record without having seen the table. */
export function bugWarnings(file: Requirements, { candidates, chosen }: Decision): string[] {
  const measured = candidates.filter(({ name }) => name === chosen).flatMap((each) => measuredOf(file, each));
  const count = knownBugs().filter((bug) => measured.some((each) => each.presenceOf(bug) !== 'absent')).length;
  return count > 0
    ? [
        `${counted(count, 'known bug')} of RabbitMQ may hit "${chosen}" on a version that was measured. Read "${HEADING}".`,
      ]
    : [];
}

export function bugSections(file: Requirements, { candidates }: Decision): Section[] {
  const measured = candidates.flatMap((each) => measuredOf(file, each));
  if (measured.length === 0) return [];
  const rows = knownBugs().flatMap((scenario): Text[][] => {
    const { name, question = name, bug } = scenario;
    const cells = measured.map((each) => each.presenceOf(scenario));
    const link = bug.report === undefined ? [] : [{ verbatim: ` ([report](${bug.report}))` }];
    return cells.every((each) => each === 'absent')
      ? []
      : [[question, [{ code: name }, ...link], ...cells.map((each) => WORDS[each])]];
  });
  const heading = ['Bug', 'Scenario', ...measured.map(({ name, rabbitmq }) => `${name} on ${rabbitmq}`)];
  const limit = "The lab's catalogue has only some of RabbitMQ's bugs, and the runs above did not look for them.";
  const legend: Text = [
    '"yes" was reproduced on that version. "no" is fixed there, or needs another type of queue or metadata store. ',
    { code: 'quorum-lab run SCENARIO' },
    ' reproduces one, and its file says what sets it off.',
  ];
  const body =
    rows.length > 0
      ? [{ table: [heading, ...rows] }, { paragraphs: [legend, limit] }]
      : [{ paragraphs: [`None can hit these options. ${limit}`] }];
  return [{ level: 3, heading: HEADING, body }];
}
