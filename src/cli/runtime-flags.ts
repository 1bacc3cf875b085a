// The flags that choose a runtime. They are the same on every command that makes or finds a cluster.

import { type CommandUnknownOpts, InvalidArgumentError, Option } from '@commander-js/extra-typings';
import { commandLine } from '../base/formatting.js';
import type { Consent } from './display.js';
import { file, imageRef } from './flags.js';
import { PROGRAM } from './output.js';

const MAKE = ['run', 'soak', 'decide', 'rehearse', 'shrink', 'try', 'up', 'doctor'];
const FIND = ['fault', 'heal', 'status', 'watch', 'report', 'down'];

function pairs(text: string, earlier: object | undefined): object {
  const found = text.split(',').map((pair) => /^\s*([\w./-]+)=([\w.-]*)\s*$/.exec(pair)?.slice(1));
  if (found.every((pair) => pair !== undefined)) return { ...earlier, ...Object.fromEntries(found) };
  throw new InvalidArgumentError('Give NAME=VALUE, with commas between several.');
}

const FINDING = [
  new Option('--runtime <name>', 'compose (the default) or kubernetes'),
  new Option('--context <name>', 'of your kubeconfig; the current one is never used'),
  new Option('--namespace <name>', 'an empty one to work in (default: a new one for each cluster)'),
];

const MAKING = [
  new Option('--host-image <ref>', 'an image with nftables, for the network faults').argParser(imageRef),
  new Option('--pods-like <file>', "take your RabbitmqCluster's image, storage, resources and placement").argParser(
    file,
  ),
  new Option('--storage-class <name>', "for each broker's claim"),
  new Option('--resources <list>', "each broker's requests and limits, such as cpu=2,memory=4Gi").argParser(pairs),
  new Option('--node-selector <list>', 'labels that the machines must have, such as pool=lab').argParser(pairs),
];

/** A command finds what they come to in its option `kubernetes`. */
export function addRuntimeFlags(program: CommandUnknownOpts): void {
  for (const command of program.commands.filter((each) => [...MAKE, ...FIND].includes(each.name()))) {
    const own = [...FINDING, ...(MAKE.includes(command.name()) ? MAKING : [])];
    for (const option of own) command.addOption(option.helpGroup('On Kubernetes:'));
    command.hook('preAction', async () => {
      const options = command.opts();
      if (own.every((option) => options[option.attributeName()] === undefined)) return;
      const kubernetes = (await import('../run/runtime-choice.js')).kubernetesChoice(options);
      command.setOptionValue('kubernetes', kubernetes);
      if (options.cluster === undefined) command.setOptionValue('image', options.image ?? kubernetes?.pods.image);
    });
  }
}

/** A command to suggest, with the flags that find the same cluster again. */
export function commandFor(words: string, { kubernetes }: Partial<Consent>): string {
  return `${PROGRAM} ${words} ${commandLine(kubernetes?.words.finding ?? [])}`.trimEnd();
}
