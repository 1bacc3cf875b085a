// runbook.md. A rehearsal reads its blocks back, so their form is that of features/audit/migration/read-runbook.ts.

import { counted, figure, listed } from '../../../base/formatting.js';
import { grouped } from '../../../base/grouped.js';
import { placeName } from '../../../base/place.js';
import { isMirrored } from '../../../definitions/model/queue.js';
import type { WrittenPolicy } from '../../../definitions/read/definitions.js';
import { type Block, type Document, type Section, toMarkdown } from '../../../report/document.js';
import { fenced, plain } from '../../../report/markdown.js';
import { type Decision, isOpen } from '../migration/decisions.js';
import { isEndless } from '../migration/delivery-limit.js';
import { openFindingsOf } from '../migration/open.js';
import type { Migration } from '../migration/plan.js';
import { isEmptied } from '../migration/policies.js';
import {
  type Action,
  actionsOf,
  FILES,
  lineOf,
  NODE_FOLDER,
  type Nodes,
  onNode,
  type Part,
  type Stage,
  WAY_BACK_MARK,
  where,
} from '../migration/runbook.js';
import { isChangedBySecondShell } from '../migration/second-shell.js';
import type { SortedQueue } from '../migration/sort.js';
import { CLIENT_DIFFERENCES, decisionText } from './differences.js';
import { kubernetesNotes } from './kubernetes.js';
import { namesOf } from './names.js';
import { versionSections } from './versions.js';

const GROUPS: Readonly<Record<SortedQueue['group'], string>> = {
  convert: 'Convert as they are',
  change: 'Need a change in the application',
  leave: 'Leave alone',
};

/** A shell takes "# until" for a comment, so a check ends its block: what follows must not be pasted along with it. */
function blocksOf(actions: readonly Action[], head: readonly string[] = []): string[] {
  const blocks: { language: string; on: Nodes | undefined; lines: string[]; isCheck?: boolean }[] = [];
  for (const action of actions) {
    const [language, on] = action.kind === 'command' ? ['sh', action.on] : ['manual', undefined];
    const isCheck = action.kind === 'command' && action.until !== undefined;
    const last = blocks.at(-1);
    if (last?.language === language && last.on === on && !last.isCheck && !isCheck) last.lines.push(lineOf(action));
    else
      blocks.push({ language, on, isCheck, lines: [...(on === undefined ? [] : [`# ${where(on)}`]), lineOf(action)] });
  }
  return blocks.flatMap(({ language, lines, isCheck }) => [
    fenced([...head, ...lines].join('\n'), language),
    ...(isCheck ? ['**Repeat that command, and go on only when its output is as its comment says.**'] : []),
  ]);
}

/** It has the number of its stage, and a letter if the stage has several. */
function wayBackName({ parts }: Stage, index: number, part: Part): string {
  const starts = parts.filter(({ wayBack }) => wayBack);
  return `${index + 1}${starts.length > 1 ? String.fromCharCode(97 + starts.indexOf(part)) : ''}`;
}

function stageText(stage: Stage, index: number): string {
  return [
    `## Stage ${index + 1}: ${plain(stage.title)}`,
    `**The way back:** ${plain(stage.wayBack)}`,
    ...stage.parts.flatMap((part) => [
      plain(part.text),
      ...blocksOf(part.actions),
      ...(part.wayBack
        ? [`**Way back ${wayBackName(stage, index, part)} starts here.** Its steps are at the end of this runbook.`]
        : []),
    ]),
  ].join('\n\n');
}

/** They come after the last stage, so that someone who works down the page never runs into one. */
function waysBackText(stages: readonly Stage[]): string[] {
  const sections = stages.flatMap((stage, index) =>
    stage.parts.flatMap((part) => {
      if (!part.wayBack) return [];
      const name = wayBackName(stage, index, part);
      const restores = part.wayBack.some(({ actions }) => actions.some(({ kind }) => kind === 'acceptLoss'));
      const again = restores ? `begin with stage ${index}, which takes a new copy` : 'begin that stage anew';
      const head = [`# ${WAY_BACK_MARK}: this undoes stage ${index + 1}`];
      return [
        `## Way back ${name}: undo "${plain(stage.title)}"`,
        ...part.wayBack.flatMap(({ text, actions }) => [plain(text), ...blocksOf(actions, head)]),
        `The cluster is now as it was before stage ${index + 1}. To try again, ${again}.`,
      ];
    }),
  );
  const opening = ['# The ways back', '**The upgrade ends above. Run what follows only to undo a stage.**'];
  return sections.length > 0 ? [...opening, ...sections] : [];
}

function fateOf({ queue, group, arguments: args }: SortedQueue): string {
  if (group === 'convert') return '';
  const unmirrored = isMirrored(queue) ? ' It stays a classic queue, and is no longer replicated.' : '';
  return unmirrored + (args ? '' : ` It is left out of ${FILES.definitions}.`);
}

function queueSections({ sorted }: Migration): Section[] {
  return Object.entries(GROUPS).flatMap(([group, heading]) => {
    const own = sorted.filter((each) => each.group === group);
    const items = [...grouped(own, (each) => each.reason + fateOf(each))].map(
      ([reason, alike]) =>
        `${reason} ${alike.length === 1 ? 'Queue' : 'Queues'}: ${namesOf(
          alike.map(({ queue }) => queue),
          Infinity,
        )}.`,
    );
    return own.length > 0
      ? [{ level: 3, heading: `${heading}: ${counted(own.length, 'queue')}`, body: [{ items }] }]
      : [];
  });
}

/** A default applies only to queues that are declared after it is set, and a file does not show when that was. */
function doubtfulTypesOf({ sorted }: Migration): string[] {
  const queues = sorted
    .map(({ queue }) => queue)
    .filter(({ type, typeFrom }) => type !== 'classic' && typeFrom !== 'argument')
    .filter(({ policy }) => policy.passedOver.some((each) => 'ha-mode' in each.policy.definition));
  return queues.length === 0
    ? []
    : [
        `These queues have their type only from a "default_queue_type", and a mirroring policy matches them: ${namesOf(queues, Infinity)}. One that is older than that default is still a mirrored classic queue, and would lose its mirrors without being moved. Check with "rabbitmqctl list_queues name type". Give each classic one "x-queue-type": "classic" in your file, and write the plan again.`,
      ];
}

/** What a moved queue gets from the team's policies for quorum queues. */
function otherSettingsOf({ gained }: Migration): string[] {
  const alike = grouped(gained, ({ settings }) =>
    listed(Object.entries(settings).map(([key, value]) => `"${key}": ${JSON.stringify(value)}`)),
  );
  return [...alike].map(
    ([settings, queues]) =>
      `As quorum queues, these get ${settings}, which no classic queue has, from the policies in ${FILES.definitions}: ${namesOf(queues, Infinity)}.`,
  );
}

function decisionSections({ decisions }: Migration): Section[] {
  const [open, waived] = [decisions.filter(isOpen), decisions.filter((each) => !isOpen(each))];
  const intro =
    'Each of these can lose messages or refuse clients, and no rehearsal shows it. Change your cluster or its files, or put the waiver into the file of --waivers. Then write the plan again.';
  const items = (some: readonly Decision[]): Block => ({ items: some.map((each) => decisionText(each, Infinity)) });
  return [
    ...(open.length > 0
      ? [{ heading: 'Do not run this plan before you decide these', body: [{ paragraphs: [intro] }, items(open)] }]
      : []),
    ...(waived.length > 0 ? [{ heading: 'Risks that you have accepted', body: [items(waived)] }] : []),
  ];
}

function cautionsOf(migration: Migration): string[] {
  if (!migration.sorted.some(({ moves }) => moves)) return [];
  return [
    'Only the queues in the audited files are moved, and the runbook stops if the cluster has others. So write the plan from a fresh export, and change no queue, binding or policy until mirroring has ended.',
    'Applications can go on declaring the moved queues as they do today, since the runbook has the broker accept the declaration of a classic queue for a quorum queue that exists. It then compares only the arguments for dead letters, expiry, length and a single active consumer.',
    'For that, the move sets the default queue type of its vhost to "classic", unless the vhost or rabbitmq.conf has another. A way back leaves that in place.',
    'A message that is moved keeps its place, exchange, routing keys, body, properties and headers. Its time to live starts again, and it is no longer marked as redelivered. A failure during the move can duplicate a few hundred messages of a queue.',
    ...otherSettingsOf(migration),
  ];
}

function changesOf({ policyChanges: { set, cleared }, settings, audited }: Migration): string[] {
  const oldOf = ({ vhost, name, isOperator }: WrittenPolicy): WrittenPolicy | undefined =>
    audited.broker.policies.find(
      (each) => each.vhost === vhost && each.name === name && each.isOperator === isOperator,
    );
  const changed = grouped(set, (each) => {
    const old = oldOf(each);
    if (old && !isEmptied(old)) return 'trimmed';
    if (each.applyTo === 'exchanges') return 'narrowed';
    return old ? 'kept' : isEndless(each) ? 'endless' : 'new';
  });
  const placeholder =
    'A policy cannot be empty, so they get "queue-version": 2, which every classic queue has from 4.0 on anyway';
  const about = (things: readonly { vhost: string; name: string }[], text: string): string[] =>
    things.length > 0 ? [`${text}: ${namesOf(things, Infinity)}.`] : [];
  return [
    ...about(
      changed.get('trimmed') ?? [],
      'These policies lose their keys for mirroring, lazy mode, version 1 and the master locator',
    ),
    ...about(
      changed.get('kept') ?? [],
      `These policies have no other keys, and stay with their pattern and priority, for the types of queue that they apply to today. Without them, a queue that is exclusive or is declared later could fall under a policy of lower or equal priority, and under its limits. ${placeholder}`,
    ),
    ...about(
      changed.get('narrowed') ?? [],
      `These policies have no other keys, and stay with "apply-to": "exchanges", to keep a policy of lower or equal priority off their exchanges. ${placeholder}`,
    ),
    ...(changed.has('trimmed')
      ? [
          'A policy applies to no quorum queue or stream while it mirrors, and afterwards it can. One that you declare later then gets that policy in place of a lower one.',
        ]
      : []),
    ...about(
      cleared,
      'These policies are removed, since they had no other keys and cover no other policy, or have an error that is listed below',
    ),
    ...about(
      changed.get('new') ?? [],
      'These policies are new, and keep queues under the settings that they have today. Where those are none, they have only "queue-version": 2',
    ),
    ...about(
      changed.get('endless') ?? [],
      'These operator policies are new, and give quorum queues a "delivery-limit" that no message reaches. From 4.0 on, the broker would otherwise drop a message that is requeued over 20 times. A lower limit in a policy of yours wins. An operator policy that you add later can take their place, so repeat the key in it. A queue that has an operator policy of yours gets a copy of it, so make any later change in both',
    ),
    ...settings.changes,
  ];
}

/** What the plan's files lack, of all that the user's had. */
export function leftOutOf({ audited, leftOut, settings, sorted }: Migration): string[] {
  const unread = [...audited.definitions.unread].map(([what, count]) => counted(count, what));
  const queues = sorted.filter((each) => !each.arguments).length;
  // Bindings that differ only in their routing keys read the same.
  const entries = grouped(
    leftOut,
    ({ kind, reason, ...thing }) => `The ${kind} ${namesOf([thing], 1)} (${reason.replace(/\.$/, '')})`,
  );
  return [
    unread.length > 0 &&
      `${listed(unread)}, which could hold secrets. The cluster keeps them, and a new cluster needs them from your own export.`,
    queues > 0 && `${counted(queues, 'queue')}, with any bindings. The runbook's lists of queues say which, and why.`,
    ...[...entries].map(([text, { length }]) => `${text}${length > 1 ? `, ${figure(length)} times` : ''}.`),
    settings.withheld.length > 0 && `From ${FILES.conf}, to be put back by you: ${settings.withheld.join(', ')}.`,
    audited.deployment !== undefined &&
      `What the image, the chart or the operator sets by itself, such as peer discovery. So do not replace their file with ${FILES.conf}: make its changes where ${placeName(audited.deployment.at)} has your settings.`,
    audited.broker.conf.settings.size > 0 && `The comments of ${FILES.conf}.`,
    'The descriptions and tags of vhosts, which the cluster keeps.',
  ].filter((each) => each !== false);
}

/** What can spoil the upgrade, and no change to the files can mend. */
export function unresolvedOf(migration: Migration): string[] {
  const { unresolved, audited } = migration;
  const open = openFindingsOf(audited);
  return [
    ...doubtfulTypesOf(migration),
    ...unresolved.map(
      ({ kind, reason, ...thing }) => `The plan cannot correct the ${kind} ${namesOf([thing], 1)}. ${reason}`,
    ),
    ...open.flatMap(({ summary, fix, subjects }) =>
      subjects.map(
        ({ kind, detail, ...thing }) =>
          `The ${kind} ${namesOf([thing], 1)}${detail ? ` (${detail})` : ''}: ${summary} ${fix}`,
      ),
    ),
  ];
}

export function pathOf({ audited, hops }: Migration): string {
  return [audited.broker.version, ...hops].join(' to ');
}

/** On Kubernetes, the stages copy each file into its pod. */
function placingSections({ site, stages, files }: Migration): Section[] {
  if (site) return [];
  const words = new Set(stages.flatMap(actionsOf).flatMap((each) => (each.kind === 'command' ? each.words : [])));
  const needed = Object.keys(files).filter((name) => words.has(onNode(name)));
  const copy = `sudo install -o rabbitmq -m 600 ${needed.join(' ')} ${NODE_FOLDER}`;
  const asUser = [
    "Run RabbitMQ's tools as that user, in a shell from ",
    { code: 'sudo -u rabbitmq sh' },
    ". Under root, Debian's rabbitmqctl passes its words through a second shell, which would change some of your names or patterns. The first step refuses such a rabbitmqctl.",
  ];
  const items = [
    [
      `The rabbitmqctl of a package changes its working folder, and may become the user rabbitmq. So the commands name their files in ${NODE_FOLDER}. That user must be able to read and write there, and nobody else, since the broker runs code from it and backup.json holds the hashes of the passwords. If your rabbitmqctl runs as another user, name that one below.`,
    ],
    [
      'Make it on the node on which you will run the commands: ',
      { code: `sudo install -d -o rabbitmq -m 700 ${NODE_FOLDER}` },
    ],
    ...(needed.length > 0 ? [['Copy the files there, and again after any edit: ', { code: copy }]] : []),
    ...([...words].some(isChangedBySecondShell) ? [asUser] : []),
    ['In a container, make that folder a volume, or it is gone after an upgrade, and backup.json with it.'],
  ];
  return [{ heading: 'First put the files in place', body: [{ items }] }];
}

export function renderRunbook(migration: Migration): string {
  const { audited, stages } = migration;
  const list = (heading: string, items: readonly string[]): Section[] =>
    items.length > 0 ? [{ heading, body: [{ items }] }] : [];
  const howToRead: Block = {
    items: [
      [
        ...['Run the commands of each ', { code: 'sh' }],
        ` block from this folder, in order${migration.site ? '' : ', on any one node unless the block names one'}. Stop if a command fails.`,
      ],
      [
        ...['Repeat a command that ends in ', { code: '# until' }, ' until its output is as that says. Put '],
        ...[
          { code: '| sort | uniq -c' },
          ' in place of the comment to count its lines. The counts are those of the files that were audited.',
        ],
      ],
      ['In zsh, first run ', { code: 'setopt interactive_comments' }, ', or it takes a comment for more words.'],
      ['A ', { code: 'manual' }, ' block is a step that you do with your own tools.'],
      [
        { code: 'quorum-lab rehearse --plan' },
        ' runs the blocks of this file on a lab cluster. It names every edit to this plan, and passes an edited plan only if you vouch for it with --accept-edits. Each rehearsal writes ',
        { code: FILES.estimates },
        ' into this folder, with how long each stage takes.',
      ],
    ],
  };
  const opening: Document = [
    {
      heading: `Runbook: RabbitMQ ${pathOf(migration)}, on ${counted(audited.broker.nodes, 'node')}`,
      body: [howToRead],
    },
    ...decisionSections(migration),
    ...list('On Kubernetes', kubernetesNotes(migration)),
    { heading: 'The queues' },
    ...queueSections(migration),
    ...list('Before you begin', [...audited.audit.notes, ...unresolvedOf(migration), ...cautionsOf(migration)]),
    ...list(
      'What a quorum queue does otherwise: search your code for these',
      migration.sorted.some(({ moves }) => moves) ? CLIENT_DIFFERENCES : [],
    ),
    ...versionSections(migration),
    ...list('What the plan changes in your files', changesOf(migration)),
    ...list('What the plan leaves out of your files', leftOutOf(migration)),
    ...placingSections(migration),
  ];
  return `${[toMarkdown(opening), ...stages.map(stageText), ...waysBackText(stages)].join('\n\n')}\n`;
}
