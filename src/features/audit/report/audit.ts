import { counted, figure, listed } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import { placeName } from '../../../base/place.js';
import { type Audit, DEAD_LETTERS_OF } from '../../../definitions/audit.js';
import { commandIn } from '../../../definitions/read/rendering.js';
import { type FindingSubject, SEVERITIES, type Severity } from '../../../definitions/rules/catalogue.js';
import { type AuditFinding, subjectKey } from '../../../definitions/rules/judge.js';
import { type Block, type Document, type Section, toTerminal } from '../../../report/document.js';
import { healthSections, incidentLines } from '../../../report/health.js';
import type { Audits } from '../overall.js';
import { queueSections, queueSummary } from './audit-queues.js';
import { namesOf } from './names.js';

export interface Showing {
  readonly file: string;
  /** What to type for `quorum-lab`. */
  readonly program: string;
  /** Name everything, however much there is. */
  readonly all?: boolean | undefined;
}

const MOST_NAMES = 6;
const MOST_PLACED = 2;
const MOST_LINES = 3;
const COLOURS = { error: 'red', warning: 'yellow', info: 'cyan' } as const;
const VERDICT_COLOURS = { pass: 'green', fail: 'red', inconclusive: 'yellow' } as const;
const MOST_FACTS = 7;
const FACT_NAMES = {
  rabbitmq: 'Version',
  nodes: 'Nodes',
  clustering: 'Clustering',
  storage: 'Storage',
  hostname: 'Host name',
  queues: 'Queues',
} as const;
const PLURALS: Readonly<Record<string, string>> = { policy: 'policies' };

/** Two screens. */
const PAGE = { lines: 80, style: { width: 120, colour: false, program: '' } };

function fits(page: Document): boolean {
  return toTerminal(page, PAGE.style).split('\n').length <= PAGE.lines;
}

/** One for each id. What an upgrade adds to a finding of today is marked in its own line. */
function merged({ findings, rabbitmq }: Audit): AuditFinding[] {
  return [...grouped(findings, ({ id }) => id).values()].map((alike) => {
    const marked = ({ subjects, rabbitmq: on }: AuditFinding): FindingSubject[] =>
      subjects.map((each) =>
        on === rabbitmq ? each : { ...each, detail: [each.detail, `on ${on}`].filter(Boolean).join(', ') },
      );
    const first = alike[0] as AuditFinding;
    return alike.length === 1 ? first : { ...first, subjects: alike.flatMap(marked) };
  });
}

/** As much as fits. The queues become a table first, and then the mildest findings become a line each. */
export function auditPage(audit: Audits, showing: Showing): Document {
  const { rabbitmq, upgradeTo, nodes, queues } = audit;
  const { all = false } = showing;
  const version = `RabbitMQ ${rabbitmq}${upgradeTo === null ? '' : `, upgraded to ${upgradeTo}`}`;
  const title = {
    heading: `Audit of ${showing.file}${audit.cluster === null ? '' : ` (${audit.cluster})`}: ${counted(queues.length, 'queue')} on ${counted(nodes, 'node')} of ${version}`,
    body: [
      { facts: factRows(audit, all) },
      { paragraphs: audit.notes },
      { facts: all && audit.files.length > 1 ? [['Read', audit.files.join(', ')] as const] : [] },
    ],
  };
  const findings = merged(audit).filter(({ id }) => id !== 'not-audited');
  const told = findings.filter(({ id }) => all || id !== 'framework-queues');
  const sections = told.map((finding) => findingSection(finding, audit, showing));
  const pageOf = (count: number, ofQueues: readonly Section[], isShort: boolean): Document => [
    title,
    ...runningSections(audit),
    ...sections.slice(0, count),
    ...listSections([
      {
        heading: 'In brief',
        items: findings.filter((each) => !told.slice(0, count).includes(each)).map((each) => briefly(each, audit)),
      },
    ]),
    ...ofQueues,
    ...notJudgedSections(audit, showing),
    ...waiverSections(audit, all ? Infinity : isShort ? MOST_PLACED : MOST_NAMES, isShort ? MOST_LINES : Infinity),
    {
      ...verdictSection(audit),
      body: [{ paragraphs: isShort ? ['This is the short form. "--all" shows the rest.'] : [] }],
    },
  ];
  const whole = pageOf(told.length, queueSections(audit, all), false);
  if (all || fits(whole)) return whole;
  const summary = queueSummary(audit);
  let count = told.length;
  while (count > 1 && !fits(pageOf(count, summary, true))) count--;
  return pageOf(count, summary, true);
}

/** Each cluster's own page, and then a line for each. */
export function auditsPage({ clusters, ...worst }: Audits, showing: Showing): Document {
  if (!clusters) return auditPage(worst, showing);
  const rows = clusters.map((each) => [each.cluster ?? '', each.verdict, tally(each)]);
  return [
    ...clusters.flatMap((each) => auditPage(each, showing)),
    ...runningSections(worst),
    {
      ...verdictSection(worst),
      heading: `${clusters.length} clusters, each judged by itself. --pick chooses one`,
      body: [{ table: [['Cluster', 'Verdict', 'Findings'], ...rows] }],
    },
  ];
}

function runningSections({ health = [], incidents = [] }: Audits): Section[] {
  if (health.length + incidents.length === 0) return [];
  const heading = health.length > 0 ? 'The running cluster is not whole' : 'In the logs';
  return [{ heading, body: [{ paragraphs: incidentLines(incidents) }] }, ...healthSections(health)];
}

/** The notes say what is assumed. */
function factRows({ facts }: Audit, all: boolean): [string, string][] {
  const known = facts.flatMap((each): [string, string][] => {
    const flag = each.fact === 'rabbitmq' ? '--rabbitmq' : '--nodes';
    const source = each.from === 'file' ? placeName(each.at) : flag;
    return each.from === 'assumed' ? [] : [[FACT_NAMES[each.fact], `${each.value} (${source})`]];
  });
  return all || known.length <= MOST_FACTS + 1
    ? known
    : [...known.slice(0, MOST_FACTS), [FACT_NAMES.queues, `more in ${known.length - MOST_FACTS} other files`]];
}

function notJudgedSections({ notJudged }: Audit, { program, all }: Showing): Section[] {
  if (notJudged.length === 0) return [];
  const alike = [...grouped(notJudged, ({ why }) => why)];
  const shown = all ? alike : alike.slice(0, MOST_NAMES);
  const body = shown.flatMap(([cause, entries]): Block[] => {
    const { why, command } = commandIn(cause);
    const names = namesOf(
      entries.map(({ what }, index) => ({
        vhost: null,
        name: index > 0 && what.startsWith(DEAD_LETTERS_OF) ? what.slice(DEAD_LETTERS_OF.length) : what,
      })),
      all ? Infinity : MOST_PLACED,
    );
    return [
      { items: [`${names}: ${why}${command ? '. Run:' : ''}`] },
      ...(command ? [{ command: `${command} | ${program} audit -` }] : []),
    ];
  });
  const rest = alike.length - shown.length;
  return [
    {
      heading: 'Not judged',
      body: [...body, { items: rest > 0 ? [`and ${figure(rest)} more, which "audit --all" names`] : [] }],
    },
  ];
}

function headingOf({ id, subjects, rabbitmq }: AuditFinding, audit: Audit): string {
  const kinds = [...grouped(subjects, ({ kind }) => kind)].map(([kind, alike]) =>
    counted(kind === 'binding' ? alike.length : new Set(alike.map(subjectKey)).size, kind, PLURALS[kind]),
  );
  return `${id}: ${listed(kinds)}${rabbitmq === audit.rabbitmq ? '' : `, on ${rabbitmq}`}`;
}

function briefly(finding: AuditFinding, audit: Audit): string {
  const { id, severity, subjects } = finding;
  const owners = [...new Set(subjects.map(({ detail = '' }) => detail))];
  const example =
    id === 'framework-queues'
      ? `, temporary on purpose (${listed(owners)})`
      : `${new Set(subjects.map(subjectKey)).size > 1 ? ', such as' : ':'} ${placedNames(subjects.slice(0, 1), 1)}`;
  return `${severity.toUpperCase()} ${headingOf(finding, audit)}${example}`;
}

/** The first `most` of them, each with its file and line. */
function placedNames(subjects: readonly FindingSubject[], most: number): string {
  const placed = ({ kind, name, at }: FindingSubject): string =>
    !at ? name : kind === 'file' || name === `line ${at.line}` ? placeName(at) : `${name} at ${placeName(at)}`;
  return namesOf(
    subjects.map((subject) => ({ vhost: subject.kind === 'vhost' ? null : subject.vhost, name: placed(subject) })),
    most,
  );
}

export function findingSection(finding: AuditFinding, audit: Audit, { program, all }: Showing): Section {
  const { severity, subjects } = finding;
  const byDetail = [...grouped(subjects, ({ detail }) => detail ?? '')].sort(([, a], [, b]) => b.length - a.length);
  // A line that says that there is one more would take that one's room.
  const shown = all || byDetail.length <= MOST_LINES + 1 ? byDetail : byDetail.slice(0, MOST_LINES);
  const items = shown.map(([detail, alike]) => {
    // Bindings that differ only in their keys have one name.
    const distinct = [...new Map(alike.map((each) => [`${each.vhost}\n${each.name}`, each])).values()];
    return `${placedNames(distinct, all ? Infinity : MOST_PLACED)}${detail && `: ${detail}`}`;
  });
  const rest = byDetail.slice(shown.length).reduce((sum, [, { length }]) => sum + length, 0);
  return {
    mark: [severity.toUpperCase(), COLOURS[severity]],
    heading: headingOf(finding, audit),
    body: [
      { paragraphs: [finding.summary] },
      { items: rest > 0 ? [...items, `and ${figure(rest)} more, which "audit --all" names`] : items },
      {
        facts: [
          ['Fix', finding.fix],
          ...(finding.scenario === null ? [] : [['See it', `${program} run ${finding.scenario}`] as const]),
        ],
      },
    ],
  };
}

function waiverSections({ waived, unusedWaivers }: Audit, most: number, lines: number): Section[] {
  const sections = [
    {
      heading: 'Waived',
      items: waived.map(({ id, subjects, reason }) => `${id} for ${namesOf(subjects, most)}: ${reason}`),
    },
    {
      heading: 'Waivers that match nothing, and can go',
      items: unusedWaivers.map(
        ({ finding, name = '*', vhost }) => `${finding} for ${name}${vhost ? ` (in ${vhost})` : ''}`,
      ),
    },
  ];
  const cut = (items: string[]): string[] =>
    items.length > lines + 1 ? [...items.slice(0, lines), `and ${figure(items.length - lines)} more`] : items;
  return listSections(sections.map(({ heading, items }) => ({ heading, items: cut(items) })));
}

/** A section for each list that has anything in it. */
export function listSections(lists: readonly { heading: string; items: readonly string[] }[]): Section[] {
  return lists.filter(({ items }) => items.length > 0).map(({ heading, items }) => ({ heading, body: [{ items }] }));
}

export function tally({ findings }: Pick<Audit, 'findings'>): string {
  const count = (wanted: Severity): number =>
    new Set(findings.flatMap(({ id, severity }) => (severity === wanted && id !== 'not-audited' ? id : []))).size;
  return SEVERITIES.map((each) => counted(count(each), each, each === 'info' ? each : undefined)).join(', ');
}

function verdictSection(audit: Audits): Section {
  const { verdict, failOn, notJudged, health = [] } = audit;
  return {
    mark: [verdict.toUpperCase(), VERDICT_COLOURS[verdict]],
    heading: `${health.length > 0 ? `${figure(health.length)} broken, ` : ''}${tally(audit)}${notJudged.length > 0 ? `, ${figure(notJudged.length)} not judged` : ''} (--fail-on ${failOn})`,
  };
}
