// The end of a decision record: the configuration to apply.

import { counted, escapedInQuotes, listed } from '../../../base/formatting.js';
import { fenced, plain } from '../../../report/markdown.js';
import { type Configuration, configurationOf, SAMPLE_QUEUE } from '../configuration.js';
import type { Decision } from '../decision.js';
import { releaseOf } from '../design.js';
import type { Option, Requirements } from '../requirements-schema.js';

function demandsOf(configuration: Configuration): string[] {
  const { rabbitmq, nodes, zones, metadataStore, disabledFeatureFlags, plugins, members, persistent } = configuration;
  const placed = Object.entries(zones ?? {}).map(([zone, held]) => `${held.length} in ${zone} (${held.join(', ')})`);
  return [
    `Run RabbitMQ ${rabbitmq} on ${counted(nodes, 'node')}${zones ? `: ${placed.join(', ')}` : ''}.`,
    metadataStore && `Use ${{ khepri: 'Khepri', mnesia: 'Mnesia' }[metadataStore]} as the metadata store.`,
    disabledFeatureFlags.length > 0 && `Leave these feature flags disabled: ${disabledFeatureFlags.join(', ')}.`,
    plugins.length > 0 && `Enable these plugins: ${plugins.join(', ')}.`,
    members &&
      `Keep each queue's members on ${listed(members)}. The broker chooses them itself, so you must move them after the queue is declared.`,
    `Publish ${persistent ? 'persistent' : 'transient'} messages, and wait for the confirm of each.`,
  ].filter((each) => typeof each === 'string');
}

function changesFrom(file: Requirements, key: string, chosen: Option): string[] {
  const [name, current] = Object.entries(file.options).find(([, each]) => each.current) ?? [];
  if (!current) return [];
  if (name === key) return ['This is the current option, so nothing has to change.'];
  const [from, to] = [releaseOf(file, current), releaseOf(file, chosen)];
  const changes = [
    from !== to && `the version changes from ${from} to ${to}`,
    current.nodes !== chosen.nodes && `the number of nodes changes from ${current.nodes} to ${chosen.nodes}`,
    current.type !== chosen.type && `the type of the queues changes from ${current.type} to ${chosen.type}`,
  ].filter((each) => each !== false);
  return [
    changes.length > 0 && `Compared with "${name}", ${listed(changes)}.`,
    current.type !== chosen.type &&
      'A queue cannot change its type, so each must be declared anew and have its messages moved.',
    'The change itself was not measured.',
    current.own &&
      from !== to &&
      `"quorum-lab audit --upgrade-to ${to} --plan DIR" writes a runbook for your files, and corrects what that version refuses.`,
  ].filter((each) => typeof each === 'string');
}

export function configurationText(file: Requirements, { chosen }: Decision): string {
  const heading = '## Configuration to apply';
  if (chosen === null) return `${heading}\n\nThere is none, because no option was chosen.`;
  const configuration = configurationOf(file, chosen);
  const settings = Object.entries(configuration.config).map(([key, value]) => `${key} = ${value}`);
  return [
    heading,
    plain(
      [`This is "${chosen}" as it was measured.`, ...changesFrom(file, chosen, file.options[chosen] as Option)].join(
        ' ',
      ),
    ),
    demandsOf(configuration)
      .map((each) => `- ${plain(each)}`)
      .join('\n'),
    ...(settings.length > 0
      ? ['Set these in `rabbitmq.conf` on every node:', fenced(settings.join('\n'), 'ini')]
      : ['It needs no setting in `rabbitmq.conf`.']),
    `Declare each queue like \`${SAMPLE_QUEUE}\` below, once every node has joined. \`rabbitmqctl import_definitions\` takes this file:`,
    fenced(escapedInQuotes(JSON.stringify(configuration.definitions, null, 2)), 'json'),
  ].join('\n\n');
}
