// What stayed broken and how to repair it, for a run, a game day and the audit.
import { counted, listed } from '../base/formatting.js';
import { grouped } from '../base/grouped.js';
import type { HealthFinding, Incident } from '../check/health/findings.js';
import type { Section } from './document.js';

const MOST_SHOWN = 10;
const MOST_ALIKE = 3;
const MOST_INCIDENTS = 5;
const ONE_AT_A_TIME =
  'Do only the first repair, and then examine the cluster again, because it may mend or change the others.';

export interface ShownFinding extends HealthFinding {
  readonly heading: string;
  /** Says which others it stands for. */
  readonly others?: string;
}

/** Findings that one repair mends are shown once, and so are those that many queues have alike. */
export function shownFindings(findings: readonly HealthFinding[]): { shown: ShownFinding[]; rest: string | undefined } {
  const all = [...grouped(findings, ({ id, node, isExpected }) => `${id} ${node} ${isExpected}`).values()].flatMap(
    (alike) => {
      const ofQueues = alike.toSorted((a, b) => Number(a.queue === null) - Number(b.queue === null));
      const sets =
        alike.length > MOST_ALIKE ? [ofQueues] : [...grouped(ofQueues, ({ repair }) => String(repair)).values()];
      return sets.map(([first, ...others]): ShownFinding => {
        const { id, queue, node, isExpected, repair } = first as HealthFinding;
        const heading = `${id}${queue === null ? '' : ` of ${queue}`}${node === null ? '' : ` on ${node}`}${isExpected ? ', as expected' : ''}`;
        if (others.length === 0) return { ...(first as HealthFinding), heading };
        const names = others.flatMap((each) => each.queue ?? []);
        const unnamed = others.filter((each) => each.queue === null).map(({ detail }) => detail.replace(/\. .*/s, '.'));
        const isOneRepair = others.every((each) => String(each.repair) === String(repair));
        const sentences = [
          ...(names.length > 0 ? [`The same holds for ${listed(names)}.`] : []),
          ...unnamed.slice(0, MOST_ALIKE),
          ...(isOneRepair ? [] : ['The JSON has the repair for each.']),
        ];
        return { ...(first as HealthFinding), heading, others: sentences.join(' ') };
      });
    },
  );
  const more = all.length - MOST_SHOWN;
  const rest = [
    ...(more > 0 ? [`The JSON has ${counted(more, 'more finding')}.`] : []),
    ...(new Set(findings.map(({ repair }) => String(repair))).size > 1 ? [ONE_AT_A_TIME] : []),
  ];
  return { shown: all.slice(0, MOST_SHOWN), rest: rest.join(' ') || undefined };
}

export function healthSections(findings: readonly HealthFinding[]): Section[] {
  const { shown, rest } = shownFindings(findings);
  return shown.map(({ heading, detail, others, log, repair, isExpected }, index) => ({
    level: 3,
    mark: ['BROKEN', isExpected ? 'yellow' : 'red'],
    heading,
    body: [
      { paragraphs: [detail, ...(others ? [others] : [])] },
      ...(log.length > 0 ? [{ paragraphs: ['The log says:'] }, { lines: log }] : []),
      { paragraphs: ['To repair it:'] },
      { lines: repair },
      { paragraphs: rest && index === shown.length - 1 ? [rest] : [] },
    ],
  }));
}

/** A sentence for each of the first few. */
export function incidentLines(incidents: readonly Incident[] = []): string[] {
  const ofClients = incidents.filter(({ kind }) => kind !== 'crash');
  const ordered = [...ofClients, ...incidents.filter((each) => !ofClients.includes(each))];
  const more = ordered.length - MOST_INCIDENTS;
  const lines = ordered
    .slice(0, MOST_INCIDENTS)
    .map(({ detail }) => `Seen on the way: ${detail.replace(/^(The|A) /, (word) => word.toLowerCase())}`);
  return more > 0 ? [...lines, `The JSON has ${counted(more, 'more incident')}.`] : lines;
}
