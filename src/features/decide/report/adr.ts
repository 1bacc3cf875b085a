import { basename } from 'node:path';
import { byteSize, counted, figure, listed, timeSpan } from '../../../base/formatting.js';
import { concealed } from '../../../base/secrets/conceal.js';
import type { Result } from '../../../check/result.js';
import { type Document, type Section, type Text, toMarkdown } from '../../../report/document.js';
import { groundOf } from '../../../report/findings.js';
import { latency } from '../../../report/tables.js';
import { milliseconds } from '../../../scenario/duration.js';
import { hadSeparateMachines, machineOf } from '../../../stats/measures.js';
import { boundAfterNone } from '../../../stats/samples.js';
import type { Candidate, Decision, RequirementResult } from '../decision.js';
import { hasMirrorPolicy, memberPlacement, releaseOf } from '../design.js';
import { loadOf } from '../load.js';
import type { Compliance, Measurement } from '../measurement.js';
import type { Option, Requirement, Requirements } from '../requirements-schema.js';
import { FAULT_SPECS } from '../trials.js';
import { configurationText } from './configuration.js';
import { FEWEST_RUNS, measuredIn, stallText } from './decision.js';
import { bugSections, bugWarnings } from './known-bugs.js';
import { ownFileLimitsOf, unmeasuredOf } from './own-files.js';

const MARKS: Readonly<Record<Compliance, string>> = {
  met: '✅ met',
  'not met': '❌ not met',
  'too thin': '⚠️ too thin',
};

const ABOUT_FOLDERS: Text = [
  "Each run's folder holds its ",
  { code: 'scenario.yaml' },
  ', which ',
  { code: 'quorum-lab run' },
  ' repeats, and its history, which ',
  { code: 'quorum-lab check' },
  ' judges again.',
];

function hazardOf({ survive, to }: Requirement): string {
  return `${FAULT_SPECS[survive].words}${to === undefined ? '' : ` to ${to}`}`;
}

function demandOf(requirement: Requirement): string {
  const { maxLost, maxStall } = requirement;
  const loss = maxLost === 0 ? 'no confirmed message lost' : `at most ${counted(maxLost, 'confirmed message')} lost`;
  return `${hazardOf(requirement)}, with ${loss}${maxStall === undefined ? '' : ` and a stall of at most ${maxStall}`}`;
}

function designOf(file: Requirements, option: Option): string {
  const { members } = memberPlacement(option);
  const queue =
    option.type === 'classic'
      ? `A durable classic queue${hasMirrorPolicy(option) ? `, mirrored to ${counted(members.length, 'copy', 'copies')},` : ''}`
      : `A ${option.type === 'quorum' ? 'quorum queue' : 'stream'} of ${counted(members.length, 'member')}`;
  const zones =
    option.zones &&
    ` in ${counted(Object.keys(option.zones).length, 'zone')} (${Object.values(option.zones)
      .map(({ length }) => length)
      .join('-')})`;
  const { config, arguments: queueArguments } = concealed(option);
  const { definition } = concealed({ definition: option.policy });
  const extras = Object.entries({ ...config, ...queueArguments, ...definition }).map(
    ([key, value]) => `${key} = ${JSON.stringify(value)}`,
  );
  const rest = [
    `RabbitMQ ${releaseOf(file, option)}`,
    ...(option.metadataStore ? [{ khepri: 'Khepri', mnesia: 'Mnesia' }[option.metadataStore]] : []),
    ...(option.persistent ? [] : ['transient messages']),
    ...(option.plugins ?? []),
    ...extras,
  ];
  const place = Array.isArray(option.members) ? ` (${members.toSorted().join(', ')})` : '';
  return `${queue}${place} on ${counted(option.nodes, 'node')}${zones ?? ''}, with ${listed(rest)}.`;
}

/** What the decision means for the design that runs today. */
function changeOf({ candidates, chosen }: Decision): string[] {
  const current = candidates.find((each) => each.current);
  if (!current) return [];
  const subject = `The current option, "${current.name}",`;
  const broken = current.cells.filter(({ standing }) => standing === 'not met');
  if (current.name === chosen) return [`${subject} can stay as it is.`];
  return {
    met: [`${subject} meets every requirement too, so a change would only save nodes or copies.`],
    'not met': [
      `${subject} does not survive ${listed(
        broken.map(({ requirement }) => hazardOf(requirement)),
        'or',
      )}.`,
    ],
    'too thin': [`${subject} is not yet shown to meet or to break the requirements.`],
  }[current.standing];
}

function outcomeOf(file: Requirements, { candidates, chosen, outcome }: Decision): Text[] {
  const named = (wanted: Compliance): string[] =>
    candidates.filter(({ standing }) => standing === wanted).map(({ name }) => `"${name}"`);
  const [qualified, thin] = [named('met'), named('too thin')];
  const verdict = {
    decided: `Chosen option: "${chosen}", because it ${qualified.length === 1 ? 'is the only one that met every requirement' : 'met every requirement with the fewest nodes, and then the fewest copies'}.`,
    'none qualifies': [
      { strong: 'No option qualifies.' },
      ' Each broke at least one requirement, so change the requirements or the designs.',
    ],
    open: [{ strong: 'The evidence is too thin to decide.' }],
  }[outcome];
  const discounted = candidates
    .find(({ name }) => name === chosen)
    ?.cells.flatMap(({ measurements }) => measurements.filter(({ flaw }) => flaw !== undefined)).length;
  const narrow = candidates.flatMap(({ name, standing, cells }) =>
    cells
      .filter(
        ({ requirement: { maxStall }, measurements }) =>
          standing === 'met' &&
          maxStall !== undefined &&
          measurements.some(({ stall }) => (stall?.ms ?? 0) > 0.8 * milliseconds(maxStall)),
      )
      .map(
        ({ requirement }) =>
          `The margin is narrow: after ${hazardOf(requirement)}, "${name}" used over 80 % of the stall allowed.`,
      ),
  );
  return [
    verdict,
    ...changeOf({ candidates, chosen, outcome }),
    ...unmeasuredOf(file),
    ...(qualified.length > 0 ? [`Options that qualify: ${listed(qualified)}.`] : []),
    ...(thin.length > 0
      ? [`Too few runs count to say whether ${listed(thin, 'or')} qualifies: each requirement takes ${file.runs}.`]
      : []),
    ...(qualified.length > 0 && file.runs < FEWEST_RUNS
      ? [
          [
            { strong: 'The evidence is thin:' },
            ` each requirement was met in as few as ${counted(file.runs, 'run')}, and stalls vary severalfold between runs.`,
          ],
        ]
      : []),
    ...(discounted
      ? [
          `${counted(discounted, 'run')} of the chosen option did not count. Read why under "The runs" before you accept this.`,
        ]
      : []),
    ...narrow,
    ...bugWarnings(file, { candidates, chosen, outcome }),
  ];
}

function priceRow({ name, nodes, copies, price: { run } }: Candidate, cite: (run: Result) => string): Text[] {
  const traffic = (wanted: string): Result['traffic'][number] | undefined =>
    run?.traffic.find((each) => each.name === wanted);
  const [burst, footprint] = [traffic('flat-out'), run?.footprints[0]];
  const measured =
    run && burst && footprint
      ? [
          latency(traffic('steady')?.latencyMs?.p50),
          figure(burst.confirmedPerSecond ?? 0),
          byteSize(Math.round(footprint.diskBytes / Math.max(1, burst.account.claimed))),
          cite(run),
        ]
      : ['-', '-', '-', 'not measured'];
  return [name, figure(nodes), figure(copies), ...measured.map((verbatim) => [{ verbatim }])];
}

function prosAndCons({ name, cells }: Candidate): Section {
  const items = cells.map((cell) => {
    const opening = {
      met: 'Good, because it survived',
      'not met': 'Bad, because it did not survive',
      'too thin': 'Neutral, because it is not shown to survive',
    }[cell.standing];
    return `${opening} ${hazardOf(cell.requirement)}: ${measuredIn(cell)}.`;
  });
  return { level: 3, heading: name, body: [{ items }] };
}

function loadLimitsOf({ workload }: Requirements): string[] {
  const { rate, size, consumers, backlog } = workload;
  const { others, watchedRate, otherRate } = loadOf(workload);
  const queues = others > 0 ? counted(others + 1, 'queue') : 'one queue with no consumer';
  return [
    `The lab's own publishers sent ${figure(rate)} messages of ${byteSize(size)} a second with confirms, through the nodes that were not hit, to ${queues}. The stall is that of the worst-served node. A client that does not wait for confirms can lose more.`,
    others > 0 &&
      `All queues were declared on the node that was hit. One had no consumer, and got ${figure(watchedRate)} messages a second. Each of the others had ${counted(consumers, 'consumer')}, and got a message every ${timeSpan(1000 / otherRate)}, so its stall is overstated by up to twice that. The prices are those of one queue.`,
    backlog > 0 && `A backlog of ${counted(backlog, 'message')} lay in one queue, and was read only at the end.`,
  ].filter((each) => each !== false);
}

const HAZARD_LIMITS: Partial<Record<Requirement['survive'], string>> = {
  machineLossDuringMaintenance:
    "For maintenance, a node with a copy of the queue was stopped gracefully, and stayed down while the leader's machine was lost.",
  rollingUpgrade:
    'An upgrade stopped each node in turn without draining it, the leader first, and enabled the feature flags before and after. No policy or setting was changed for it. Options on different versions took different upgrades, which the table names. The time in which its own node was down does not count as the stall of a client, unless there is no other node.',
};

const ONE_MACHINE = [
  'All nodes shared one machine, its CPUs, its disk and its clock, with no delay between zones. The stalls show how the designs compare, and are not those of production.',
  'Throughput on one shared disk informs, and disqualifies nothing: every copy was written to the same device.',
];

function limitsOf(file: Requirements, { candidates }: Decision): string[] {
  const { runs, requirements } = file;
  const isSplit = candidates.some(({ cells }) => cells.some(({ trial }) => trial.cutOff));
  const measured = candidates.flatMap(({ cells }) =>
    cells.flatMap(({ measurements }) => measurements.map(({ run }) => run)),
  );
  return [
    ...(hadSeparateMachines(measured) ? [] : ONE_MACHINE),
    ...(measured.some(({ environment }) => environment.runtime)
      ? [
          "The clients reached the brokers through Kubernetes' API server, which slows every confirm and limits throughput.",
        ]
      : []),
    `${counted(runs, 'clean run')} cannot show that a requirement always holds. At 95 % confidence, up to ${Math.ceil(boundAfterNone(runs) * 100)} % of such faults could still break it.`,
    `Each fault hit the queue's leader or home and, where it took a zone, the zone with most members. It stayed in place until the queue served again, or for longer than the stall allowed. Only a restart, an upgrade and a power cut of every node were repaired at once.`,
    ...new Set(requirements.flatMap(({ survive }) => HAZARD_LIMITS[survive] ?? [])),
    ...(isSplit
      ? [
          'The cut-off leader of a mirrored queue had a publisher too, whose losses count and whose stall does not. That node was restarted to end the split.',
        ]
      : []),
    ...loadLimitsOf(file),
    ...ownFileLimitsOf(file),
    'A lost machine comes back with its disk, so a message that waited there is late and not lost.',
  ];
}

/** An architecture decision record in MADR's form. `command` makes it again. */
export function renderAdr(file: Requirements, decision: Decision, command: string): string {
  const { candidates } = decision;
  const runs = [
    ...new Set(
      candidates.flatMap(({ cells, price }) => [
        ...cells.flatMap(({ measurements }) => measurements.map(({ run }) => run)),
        ...(price.run ? [price.run] : []),
      ]),
    ),
  ];
  const cite = (run: Result): string => `R${runs.indexOf(run) + 1}`;
  const cited = ({ measurements }: RequirementResult): string =>
    measurements
      .filter(({ flaw }) => flaw === undefined)
      .map(({ run }) => cite(run))
      .join(', ');
  const measurementOf = (run: Result): Measurement | undefined =>
    candidates
      .flatMap(({ cells }) => cells.flatMap(({ measurements }) => measurements))
      .find((each) => each.run === run);
  const evidence = runs.map((run) => {
    const { lost, confirmed, stall, blocked, flaw } = measurementOf(run) ?? {};
    const found =
      confirmed === undefined
        ? 'price'
        : `${lost === null ? '?' : figure(lost ?? 0)} of ${figure(confirmed)} lost, stall ${stallText(stall ?? null)}`;
    return [
      cite(run),
      basename(run.dir),
      String(run.seed),
      flaw === undefined ? (blocked ?? found) : `does not count: ${flaw}`,
    ];
  });
  const date = runs
    .flatMap((run) => run.date?.slice(0, 10) ?? [])
    .sort()
    .at(-1);
  const chosen = candidates.find(({ name }) => name === decision.chosen);
  const context = file.context ?? 'Which design survives the faults that matter to us, and at what price?';
  const options = Object.entries(file.options).map(
    ([name, option]): Text => [
      { strong: name },
      `${option.current ? ' (current)' : ''}: ${designOf(file, option)} ${option.description ?? ''}`,
    ],
  );
  const standings = [
    ['Requirement', ...candidates.map(({ name }) => name)],
    ...file.requirements.map((requirement, index) => [
      `Survive ${demandOf(requirement)}`,
      ...candidates
        .map(({ cells }) => cells[index] as RequirementResult)
        .map((cell) => `${MARKS[cell.standing]}: ${measuredIn(cell)}${cited(cell) && ` (${cited(cell)})`}`),
    ]),
  ];
  const takes = chosen
    ? `"${chosen.name}" takes ${counted(chosen.nodes, 'node')}, and keeps ${counted(chosen.copies, 'copy', 'copies')} of each message. `
    : '';
  const prices = [
    [
      'Option',
      'Nodes',
      'Copies',
      `Median confirm at ${figure(file.workload.rate)}/s`,
      'Confirms a second, flat out',
      'Disk for a message, all nodes',
      'Run',
    ],
    ...candidates.map((candidate) => priceRow(candidate, cite)),
  ];
  const grounds = [...new Set(runs.map((run) => groundOf(run).replace(/, \d+ nodes?$/, '')))];
  const document: Document = [
    { heading: file.title },
    { heading: 'Context and Problem Statement', body: [{ paragraphs: context.trim().split(/\n\s*\n/) }] },
    {
      heading: 'Decision Drivers',
      body: [{ items: file.requirements.map((requirement) => `It must survive ${demandOf(requirement)}.`) }],
    },
    { heading: 'Considered Options', body: [{ items: options }] },
    { heading: 'Decision Outcome', body: [{ paragraphs: outcomeOf(file, decision) }, { table: standings }] },
    {
      level: 3,
      heading: 'Consequences',
      body: [{ paragraphs: [`${takes}The price of each option:`] }, { table: prices }],
    },
    {
      level: 3,
      heading: 'Confirmation',
      body: [
        {
          paragraphs: [
            'This command runs what is missing, reuses the runs that it finds, and writes this record again:',
          ],
        },
        { command },
        { paragraphs: [ABOUT_FOLDERS] },
      ],
    },
    { heading: 'Pros and Cons of the Options' },
    ...candidates.map(prosAndCons),
    { heading: 'More Information' },
    ...bugSections(file, decision),
    { level: 3, heading: 'Limits of this evidence', body: [{ items: limitsOf(file, decision) }] },
    {
      level: 3,
      heading: 'The runs',
      body:
        runs.length === 0
          ? [{ paragraphs: ['There are none yet.'] }]
          : [
              { paragraphs: [`Measured on ${listed([...new Set(runs.map(machineOf))])}. The clusters began with:`] },
              { items: grounds },
              { table: [['Run', 'Folder', 'Seed', 'Measured'], ...evidence] },
            ],
    },
  ];
  const frontMatter = `---\nstatus: proposed${/^[\d-]+$/.test(date ?? '') ? `\ndate: ${date}` : ''}\n---`;
  return `${frontMatter}\n\n${toMarkdown(document, { isProse: true })}\n\n${configurationText(file, decision)}\n`;
}
